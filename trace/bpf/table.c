#include "trace/bpf/table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "trace/bpf/unwind.h"

#define MAX_SHARDS 16
/* Fewer keys fit if they are larger than this. */
#define USUAL_KEY_SIZE 2048
#define SPANS_SIZE (64u << 20)
/* Keys that are being built at once: on each CPU, and in the threads that wait for one. */
#define MAX_BUILDERS 1024
/* Powers of two with either sign, and the reasons for having no amount. */
#define CELLS_PER_SITE 160

static bool traced_site__keeps_strings(const struct traced_site *site)
{
	return bpf_record__size(site->kept, 0) != bpf_record__size(site->kept, LONG_STRING_SIZE);
}

int traced_site__lone_key_at(const struct traced_site *site)
{
	unsigned int facts = site->duty->facts & ~(1u << KEY_SITE);
	const struct traced_site *kept = site->kept;

	/* A cell does not say which site ended its spans. */
	if (site->duty->kind == DUTY_END)
		return 0;
	if (!kept->nr_captures && !(facts & ~(1u << KEY_PID | 1u << KEY_TID)))
		return offsetof(struct bpf_record, tid);
	return !facts && kept->nr_captures == 1 && kept->captures->kind == CAPTURE_NUMBER ?
		       (int)bpf_record__first_slot(kept) :
		       0;
}

static int summary__cell_key_size(const struct summary *summary)
{
	array__for_each(key, summary->operands.items, summary->nr_keys) {
		if (key->is_at_end)
			return sizeof(struct cell_key);
	}
	return summary->has_buckets ? offsetof(struct cell_key, end_id) :
				      offsetof(struct cell_key, bucket);
}

static struct error *bpf_env__create_tier(struct bpf_env *env, struct key_tier *tier, bool is_first)
{
	const struct layout *layout = &env->job->layout;
	size_t size = 0, entries = env->job->options.summary->max_keys;

	array__for_each(site, layout->sites, layout->nr_sites) {
		if (traced_site__has_keys(site) && (is_first || traced_site__keeps_strings(site)))
			size = MAX(size, bpf_record__size(site->kept, tier->string_size));
	}
	if (!size)
		return NULL;
	tier->key_size = (int)size;
	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_HASH, size, sizeof(uint64_t),
				MAX(entries * USUAL_KEY_SIZE / MAX(size, USUAL_KEY_SIZE), 1),
				&tier->ids_fd));
	if (size <= TEXT_SLOT_SIZE)
		return NULL;
	return bpf_env__create_map(env, BPF_MAP_TYPE_HASH, sizeof(uint64_t),
				   size + sizeof(struct unwind_state), MAX_BUILDERS,
				   &tier->scratch_fd);
}

static struct error *bpf_env__create_spans(struct bpf_env *env)
{
	const struct layout *layout = &env->job->layout;
	size_t size = 0, entries;

	array__for_each(site, layout->sites,
			env->job->options.summary->slow_ns ? layout->nr_sites : 0) {
		if (site->duty && site->duty->kind == DUTY_START)
			size = MAX(size, bpf_record__size(site->kept, LONG_STRING_SIZE));
	}
	size += sizeof(struct bpf_span);
	env->table.span_size = (int)size;
	entries = MIN(SPANS_SIZE / size, MAX_OPEN_SPANS);
	env->table.nr_spare_spans = (int)(entries / 4);
	return bpf_env__create_map(env, BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_key), size,
				   entries + env->table.nr_spare_spans, &env->table.spans_fd);
}

static size_t summary__nr_cells(const struct summary *summary, size_t nr_sites)
{
	if (!summary->nr_keys && !summary->step)
		return nr_sites * CELLS_PER_SITE;
	return summary->max_keys * (summary->has_buckets ? CELLS_PER_KEY : 1) + nr_sites;
}

struct error *bpf_env__create_table(struct bpf_env *env)
{
	static const int string_sizes[NR_KEY_TIERS] = { 48, 512, LONG_STRING_SIZE };
	const struct summary *summary = env->job->options.summary;
	size_t nr_sites = MAX(env->job->layout.nr_sites, 1);
	struct table_maps *table = &env->table;

	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t),
				sizeof(struct site_state), nr_sites, &table->sites_fd));
	if (summary__is_plain(summary))
		return NULL;
	for (table->nr_shards = 1; table->nr_shards < MIN(libbpf_num_possible_cpus(), MAX_SHARDS);)
		table->nr_shards *= 2;
	table->cell_key_size = summary__cell_key_size(summary);
	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_HASH, table->cell_key_size,
				(size_t)table->nr_shards * SHARD_SIZE,
				summary__nr_cells(summary, nr_sites), &table->cells_fd));
	for (size_t i = 0; i < NR_KEY_TIERS && !summary->slow_ns; i++) {
		table->tiers[i].string_size = string_sizes[i];
		TRY(bpf_env__create_tier(env, &table->tiers[i], !i));
	}
	return summary->is_timed ? bpf_env__create_spans(env) : NULL;
}

/* *ret has one for each CPU, and is the caller's to free. */
static struct error *bpf_env__read_site(const struct bpf_env *env, uint32_t number,
					struct site_state **ret, size_t *nr_cpus)
{
	int count = libbpf_num_possible_cpus();

	if (count <= 0)
		return error__system(-count, "cannot count the CPUs");
	*nr_cpus = count;
	TRY_ALLOC(*ret = calloc(count, sizeof(**ret)));
	return bpf_map_lookup_elem(env->table.sites_fd, &number, *ret) ?
		       error__system(errno, "cannot read the counts") :
		       NULL;
}

struct error *bpf_env__read_counts(const struct bpf_env *env)
{
	array__for_each(site, env->job->layout.sites, env->job->layout.nr_sites) {
		SCOPED(heap) struct site_state *states = NULL;
		size_t nr_cpus = 0;

		TRY(bpf_env__read_site(env, site->number, &states, &nr_cpus));
		site->count = 0;
		array__for_each(state, states, nr_cpus)
			site->count += state->hits;
	}
	return NULL;
}

void table_reader__cleanup(struct table_reader *reader)
{
	hashmap__cleanup(&reader->records);
	hashmap__cleanup(&reader->totals);
	arena__cleanup(&reader->arena);
}

struct reading {
	struct table_reader *reader;
	const struct bpf_env *env;
	const struct cell_sink *sink;
	uint64_t *nr_open; /* by the number of their site */
};

typedef struct error *entry_visitor(struct reading *reading, const void *key, size_t key_size,
				    const void *value);

static struct error *reading__for_each(struct reading *reading, int map_fd, size_t key_size,
				       size_t value_size, entry_visitor *visit)
{
	SCOPED(heap) void *key = calloc(1, key_size), *value = malloc(value_size);

	TRY_ALLOC(key && value);
	for (const void *last = NULL; !bpf_map_get_next_key(map_fd, last, key); last = key) {
		if (!bpf_map_lookup_elem(map_fd, key, value))
			TRY(visit(reading, key, key_size, value));
	}
	return errno == ENOENT ? NULL : error__system(errno, "cannot read a BPF map");
}

static struct error *reading__take_record(struct reading *reading, const void *record, size_t size,
					  const void *id)
{
	struct table_reader *reader = reading->reader;
	void *copy;

	if (hashmap__get(&reader->records, *(const uint64_t *)id))
		return NULL;
	TRY_ALLOC(copy = arena__copy(&reader->arena, record, 1, size));
	return hashmap__set(&reader->records, *(const uint64_t *)id, copy);
}

static bool reading__knows(const struct reading *reading, uint64_t id)
{
	return !id || id >= ID_IS_KEY || hashmap__get(&reading->reader->records, id);
}

static struct error *reading__decode(const struct reading *reading, uint64_t id, uint32_t number,
				     struct hit *ret)
{
	const struct bpf_record *record = hashmap__get(&reading->reader->records, id);
	struct trace_job *job = reading->env->job;
	struct traced_site bare = job->layout.sites[number];

	*ret = (struct hit){};
	if (id >= ID_IS_KEY && id != (uint64_t)ID_NO_ROOM) {
		struct bpf_record *made =
			arena__alloc(&job->scratch, 1, bpf_record__size(bare.kept, 0));

		TRY_ALLOC(record = made);
		made->site = number;
		memcpy((char *)made + traced_site__lone_key_at(&bare),
		       &(uint64_t){ id - ID_IS_KEY }, sizeof(id));
	}
	if (!record) {
		bare.nr_captures = 0;
		bare.frame = bare.goroutine = bare.link = NULL;
		return traced_site__assemble(&bare, &(struct hit_value){}, &job->scratch, ret);
	}
	TRY(bpf_record__decode_kept(record, job, ret));
	ret->stack.files =
		ret->probe->binary->kind == DSO_USER ? reading->env->unwinding.paths.items : NULL;
	return NULL;
}

static struct error *reading__deliver(const struct reading *reading, const struct cell_key *key,
				      struct totals totals)
{
	struct hit start, end;
	struct cell cell = { &start, key->end_id ? &end : NULL, key->id == (uint64_t)ID_NO_ROOM,
			     key->missing, totals };

	arena__reset(&reading->env->job->scratch);
	TRY(reading__decode(reading, key->id, key->site, &start));
	if (cell.end)
		TRY(reading__decode(reading, key->end_id, key->site, &end));
	return reading->sink->cell(reading->sink->data, &cell);
}

/* Of @count parts, which lie @stride bytes apart. */
static struct totals reading__add_up(const struct reading *reading, const struct cell_key *key,
				     const void *parts, size_t count, size_t stride)
{
	const struct summary *summary = reading->env->job->options.summary;
	const struct plan_arg *amount = reading->env->job->layout.duties[key->site].number;
	bool is_measured = !key->missing && (summary->has_amount || summary->is_timed);
	wide_int bias =
		summary->has_amount && amount && plan_arg__is_signed(amount) ? INT64_MIN : 0;
	struct totals totals = {};

	for (size_t i = 0; i < count; i++) {
		const struct bpf_totals *part = (const void *)((const char *)parts + i * stride);
		struct totals own = { .count = part->count };

		if (is_measured)
			own = (struct totals){ part->count,
					       (wide_int)((unsigned __int128)part->sum_high << 64 |
							  part->sum_low),
					       bias + ~part->inverted_min, bias + part->max };
		totals__add(&totals, &own);
	}
	return totals;
}

/* Delivers what is new. */
static struct error *reading__update(struct reading *reading, const struct cell_key *key,
				     struct totals now)
{
	struct table_reader *reader = reading->reader;
	struct totals *before, added = now;
	char text[96];

	/* Its keys came after those were read, so it waits for the next time. */
	if (!now.count || !reading__knows(reading, key->id) ||
	    !reading__knows(reading, key->end_id))
		return NULL;
	snprintf(text, sizeof(text), "%" PRIx64 " %" PRIx64 " %" PRIx64 " %x %x", key->id,
		 key->end_id, key->bucket, key->site, key->missing);
	before = hashmap__get_string(&reader->totals, text);
	if (!before) {
		const char *name = arena__strdup(&reader->arena, text);

		TRY_ALLOC(name && (before = arena__new(&reader->arena, struct totals)));
		TRY(hashmap__set_string(&reader->totals, name, before));
	}
	if (now.count == before->count)
		return NULL;
	added.count -= before->count;
	added.sum -= before->sum;
	*before = now;
	return reading__deliver(reading, key, added);
}

static struct error *reading__take_cell(struct reading *reading, const void *key,
					UNUSED size_t size, const void *shards)
{
	return reading__update(
		reading, key,
		reading__add_up(reading, key, shards, reading->env->table.nr_shards, SHARD_SIZE));
}

static struct error *reading__take_span(struct reading *reading, UNUSED const void *key,
					UNUSED size_t size, const void *value)
{
	const struct bpf_span *span = value;
	struct cell_key cell = { span->id, .site = span->site, .missing = UNAVAIL_END_NOT_SEEN };

	if (!span->start_ns || span->id == (uint64_t)ID_FILTERED)
		return NULL;
	reading->nr_open[span->site]++;
	return reading__deliver(reading, &cell, (struct totals){ .count = 1 });
}

static struct error *reading__take_site(struct reading *reading, const struct traced_site *site,
					bool has_stopped)
{
	struct cell_key key = { ID_NO_ROOM, .site = site->number };
	SCOPED(heap) struct site_state *states = NULL;
	uint64_t nr_evicted = -reading->nr_open[site->number];
	size_t nr_cpus = 0;

	TRY(bpf_env__read_site(reading->env, site->number, &states, &nr_cpus));
	for (int lacks_amount = 0; lacks_amount <= 1; lacks_amount++) {
		if (lacks_amount)
			key.missing = site->duty->kind == DUTY_START ? UNAVAIL_END_NOT_SEEN :
								       UNAVAIL_TOO_MANY_KEYS;
		TRY(reading__update(reading, &key,
				    reading__add_up(reading, &key, &states->overflow[lacks_amount],
						    nr_cpus, sizeof(*states))));
	}
	array__for_each(state, states, nr_cpus)
		nr_evicted += state->hits - state->closed;
	if (!has_stopped || site->duty->kind != DUTY_START || (int64_t)nr_evicted <= 0)
		return NULL;
	return reading__deliver(reading, &key, (struct totals){ .count = nr_evicted });
}

struct error *table_reader__read(struct table_reader *reader, const struct bpf_env *env,
				 bool has_stopped, const struct cell_sink *sink)
{
	const struct layout *layout = &env->job->layout;
	SCOPED(heap) uint64_t *nr_open = calloc(layout->nr_sites + 1, sizeof(*nr_open));
	struct reading reading = { reader, env, sink, nr_open };
	const struct table_maps *table = &env->table;

	TRY_ALLOC(nr_open);
	array__for_each(tier, table->tiers, NR_KEY_TIERS) {
		if (tier->ids_fd)
			TRY(reading__for_each(&reading, tier->ids_fd, tier->key_size,
					      sizeof(uint64_t), reading__take_record));
	}
	TRY(reading__for_each(&reading, table->cells_fd, sizeof(struct cell_key),
			      (size_t)table->nr_shards * SHARD_SIZE, reading__take_cell));
	if (has_stopped && table->spans_fd)
		TRY(reading__for_each(&reading, table->spans_fd, sizeof(struct call_key),
				      table->span_size, reading__take_span));
	array__for_each(site, layout->sites, layout->nr_sites) {
		if (site->duty && site->duty->kind)
			TRY(reading__take_site(&reading, site, has_stopped));
	}
	return NULL;
}
