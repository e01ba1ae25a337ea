/* Sums the samples of a recording, and puts the sums on an annotation. */
#include <ctype.h>
#include <inttypes.h>

#include "annotate/samples/branch.h"
#include "lib/text.h"

/* A count's key is its place and its event. */
#define EVENT_BITS 12
#define MAX_SUMS (1 << 23)

struct cpu_range {
	uint64_t first, last;
};

struct loader {
	struct samples *samples;
	VEC(struct cpu_range) cpus;
	struct hashmap counters; /* the last value that was read of each */
};

static void loader__cleanup(struct loader *loader)
{
	vec__cleanup(&loader->cpus);
	hashmap__cleanup(&loader->counters);
}

static struct error *loader__parse_cpus(struct loader *loader, const char *list)
{
	for (const char *at = list; isdigit((unsigned char)*at);) {
		struct cpu_range range;
		char *end;

		range.first = range.last = strtoull(at, &end, 10);
		if (*end == '-' && isdigit((unsigned char)end[1]))
			range.last = strtoull(end + 1, &end, 10);
		if (range.first > range.last || range.last >= PERF_NO_CPU || (*end && *end != ','))
			break;
		TRY(vec__push(&loader->cpus, range));
		if (!*end)
			return NULL;
		at = end + 1;
	}
	return error__new(ERR_USAGE, "'%s' is not a list of CPUs, such as 0,2-3", list);
}

static struct error *loader__wants(const struct loader *loader, uint32_t cpu, bool *ret)
{
	*ret = !loader->cpus.len;
	if (loader->cpus.len && cpu == PERF_NO_CPU)
		return error__hint(error__new(ERR_UNSUPPORTED,
					      "%s does not say on which CPU a sample was taken",
					      loader->samples->header->name),
				   "record with --sample-cpu");
	vec__for_each(range, &loader->cpus)
		*ret |= cpu >= range->first && cpu <= range->last;
	return NULL;
}

struct error *samples__new_sum(struct samples *samples, struct hashmap *map, uint64_t key,
			       size_t size, void **ret)
{
	if (++samples->nr_sums > MAX_SUMS)
		return error__new(ERR_LIMIT, "the recording has samples at more than %d places",
				  MAX_SUMS);
	TRY_ALLOC(*ret = arena__alloc(&samples->arena, 1, size));
	return hashmap__set(map, key, *ret);
}

static struct error *add_sample(struct samples *samples, const struct perf_record *record,
				size_t event, uint64_t period)
{
	struct hist_entry amount = { 1, period };
	struct recorded_binary *binary;
	struct place_count *count;
	uint64_t place;

	binary = samples__locate(samples, record->mode, record->pid, record->sample.ip, &place);
	if (place >> (64 - EVENT_BITS)) {
		binary = samples->unknown;
		place = 0;
	}
	count = hashmap__get(&binary->counts, place << EVENT_BITS | event);
	if (!count) {
		TRY(samples__new_sum(samples, &binary->counts, place << EVENT_BITS | event,
				     sizeof(*count), (void **)&count));
		count->place = place;
		count->event = event;
	}
	while (samples->totals.len <= event)
		TRY(vec__push(&samples->totals, (struct hist_entry){}));
	hist_entry__add(&count->sum, amount);
	hist_entry__add(&samples->totals.items[event], amount);
	binary->nr_samples++;
	return NULL;
}

/* With leader sampling, each counter that has moved gets a sample for how far it has. */
static struct error *loader__add_readings(struct loader *loader, const struct perf_record *record,
					  bool is_wanted)
{
	struct samples *samples = loader->samples;

	array__for_each(reading, record->sample.readings, record->sample.nr_readings) {
		bool is_per_thread = samples->header->events.items[reading->event].is_inherited;
		uint64_t counter[] = { reading->id, is_per_thread ? record->tid : 0 };
		uint64_t key = hash_bytes(counter, sizeof(counter));
		uint64_t *last = hashmap__get(&loader->counters, key), period;

		if (!last)
			TRY(samples__new_sum(samples, &loader->counters, key, sizeof(*last),
					     (void **)&last));
		/* A counter starts again in a new thread that has an old one's number. */
		period = reading->value >= *last ? reading->value - *last : reading->value;
		*last = reading->value;
		if (period && is_wanted)
			TRY(add_sample(samples, record, reading->event, period));
	}
	return NULL;
}

static struct error *loader__add(struct loader *loader, const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	bool is_wanted;

	if (record->kind != PERF_SAMPLED)
		return samples__update_maps(loader->samples, record);
	TRY(loader__wants(loader, sample->cpu, &is_wanted));
	if (sample->has_readings)
		TRY(loader__add_readings(loader, record, is_wanted));
	else if (is_wanted)
		TRY(add_sample(loader->samples, record, sample->event, sample->period));
	return is_wanted ? samples__add_branches(loader->samples, record) : NULL;
}

static void note_omissions(const struct samples *samples)
{
	const struct reporter *reporter = &samples->options.reporter;
	const struct perf_header *header = samples->header;

	if (header->nr_lost)
		reporter__note(reporter,
			       "the kernel dropped %" PRIu64 " record%s while %s was made",
			       header->nr_lost, plural(header->nr_lost), header->name);
	if (header->nr_unassigned)
		reporter__note(reporter,
			       "left out %" PRIu64 " sample%s of events that %s does not list",
			       header->nr_unassigned, plural(header->nr_unassigned), header->name);
	if (header->has_hardware_trace)
		reporter__note(reporter,
			       "the hardware trace in %s is not decoded; `perf inject --itrace` "
			       "turns it into samples",
			       header->name);
	if (samples->has_partial_branches)
		reporter__note(reporter,
			       "the branch stacks in %s are not used, since they have only some "
			       "kinds of branch; record with -b",
			       header->name);
	if (samples->hides_kernel_addresses && samples->unknown->nr_samples)
		reporter__note(
			reporter,
			"kernel samples in %s cannot be placed: kernel.kptr_restrict hid the "
			"kernel's address from `perf record`",
			header->name);
}

/* Takes over @data. */
static struct error *load(struct perf_data *data, const struct samples_options *options,
			  struct samples **ret)
{
	SCOPED(perf_data) struct perf_data *owned = data;
	SCOPED(samples) struct samples *samples = calloc(1, sizeof(*samples));
	SCOPED(loader) struct loader loader = { .samples = samples };
	const struct perf_record *record;

	TRY_ALLOC(samples);
	samples->options = *options;
	samples->data = TAKE(owned);
	samples->header = perf_data__header(data);
	if (options->cpus)
		TRY(loader__parse_cpus(&loader, options->cpus));
	TRY(samples__init_maps(samples));
	do {
		TRY(perf_data__next(data, &record));
		if (record)
			TRY(loader__add(&loader, record));
	} while (record);
	TRY(samples__finish_maps(samples));
	samples__free_maps(samples);
	note_omissions(samples);
	*ret = TAKE(samples);
	return NULL;
}

struct error *samples__load(const char *path, const struct samples_options *options,
			    struct samples **ret)
{
	struct perf_data *data;

	TRY(perf_data__open(path, &data));
	return load(data, options, ret);
}

struct error *samples__load_bytes(struct bytes bytes, const struct samples_options *options,
				  struct samples **ret)
{
	struct perf_data *data;

	TRY(perf_data__open_bytes(bytes, &data));
	return load(data, options, ret);
}

void samples__delete(struct samples *samples)
{
	if (!samples)
		return;
	samples__free_maps(samples);
	vec__for_each(binary, &samples->binaries) {
		hashmap__cleanup(&(*binary)->counts);
		hashmap__cleanup(&(*binary)->runs);
	}
	vec__cleanup(&samples->binaries);
	vec__cleanup(&samples->totals);
	perf_data__delete(samples->data);
	arena__cleanup(&samples->arena);
	free(samples);
}

bool samples__describe_event(const struct samples *samples, size_t index,
			     struct annotation_event *ret)
{
	const struct perf_event *event = &samples->header->events.items[index];

	*ret = (struct annotation_event){ .name = event->name,
					  .kind = COUNT_SAMPLES,
					  .group = event->group };
	if (index < samples->totals.len)
		ret->global = samples->totals.items[index];
	return !event->is_dummy || ret->global.samples;
}

/* @columns has the annotation's number for each event of the recording. */
static struct error *add_counts(struct annotation *annotation, const struct recorded_binary *binary,
				const struct placement *placement, const size_t *columns)
{
	hashmap__for_each(entry, &binary->counts) {
		const struct place_count *count = entry->value;
		struct elf_addr addr;

		if (placement__addr(placement, count->place, &addr))
			TRY(annotation__count(annotation, columns[count->event], addr, count->sum));
	}
	return NULL;
}

struct error *samples__annotate(struct samples *samples, struct annotation *annotation)
{
	SCOPED(heap) size_t *columns = calloc(samples->header->events.len, sizeof(*columns));
	SCOPED(vec) struct placed_runs runs = {};
	size_t nr_counted = annotation->hist.len;
	enum binary_fit best;

	TRY_ALLOC(columns);
	TRY(samples__best_fit(samples, annotation->dso, &best));
	if (best != FIT_SAME_BUILD)
		samples__note_unchecked(samples, dso__name(annotation->dso));
	for (size_t i = 0; i < samples->header->events.len; i++) {
		struct annotation_event event;

		columns[i] = annotation->events.len;
		if (samples__describe_event(samples, i, &event))
			TRY(annotation__add_event(annotation, event));
	}
	vec__for_each(binary, &samples->binaries) {
		struct placement placement;

		if (recorded_binary__fit(*binary, samples, annotation->dso) < best)
			continue;
		TRY(placement__init(&placement, *binary, annotation->dso));
		TRY(add_counts(annotation, *binary, &placement, columns));
		TRY(placed_runs__add(&runs, *binary, &placement));
	}
	if (annotation->hist.len == nr_counted)
		TRY(annotation__note(annotation, "%s has no samples in %s", samples->header->name,
				     annotation->function));
	return annotation__add_runs(annotation, &runs);
}
