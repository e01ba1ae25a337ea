#include "annotate/samples/hottest.h"

#include <inttypes.h>

#include "annotate/display/display.h"
#include "annotate/samples/internal.h"
#include "dso/symbols/demangle.h"
#include "dso/symbols/symtab.h"
#include "lib/json.h"
#include "lib/text.h"

#define NO_SYMBOL UINT64_MAX
#define MAX_BINARY_WIDTH 32

struct ranking {
	struct hottest *hottest;
	struct samples *samples;
	const struct hottest_options *options;
	size_t *columns; /* for each event of the recording */
	size_t nr_unchecked;
};

static double share(const struct hottest *hottest, const struct hist_entry *counts, size_t event)
{
	struct hist_entry whole = hottest->events.items[event].global;
	bool by_hits = hottest->percent_type == PERCENT_GLOBAL_HITS;
	uint64_t total = by_hits ? whole.samples : whole.period;

	return total ? 100.0 * (double)(by_hits ? counts[event].samples : counts[event].period) /
			       (double)total :
		       0;
}

static struct error *add_function(struct ranking *ranking, const struct recorded_binary *binary,
				  const struct symbol *symbol, struct hist_entry **counts)
{
	struct arena *arena = &ranking->hottest->arena;
	struct hot_function function = { .addr = symbol->addr };
	SCOPED(strbuf) struct strbuf name = {};

	TRY_ALLOC(function.binary = arena__strdup(arena, binary->name));
	TRY_ALLOC(function.path = arena__strdup(
			  arena, binary->kind == RECORDED_KERNEL ? binary->name : binary->path));
	if (symbol->name)
		TRY_ALLOC(function.name = function.symbol = arena__strdup(arena, symbol->name));
	if (symbol->name && !ranking->options->no_demangle &&
	    demangle(symbol->name, DEMANGLE_NAME, &name))
		TRY_ALLOC(function.name = strbuf__save(&name, arena));
	TRY_ALLOC(*counts = function.counts =
			  arena__array(arena, struct hist_entry, ranking->hottest->events.len));
	return vec__push(&ranking->hottest->functions, function);
}

/* Without a @dso all samples go on one line. @by_symbol has the counts of the lines so far. */
static struct error *add_binary(struct ranking *ranking, const struct recorded_binary *binary,
				struct dso *dso, struct hashmap *by_symbol)
{
	struct placement placement;

	if (dso)
		TRY(placement__init(&placement, binary, dso));
	hashmap__for_each(entry, &binary->counts) {
		const struct place_count *count = entry->value;
		struct symbol symbol = {};
		struct hist_entry *counts;
		struct elf_addr addr;
		uint64_t key;

		if (dso && placement__addr(&placement, count->place, &addr))
			TRY(dso__symbol_at(dso, addr, &symbol));
		key = symbol.name ? symbol.addr.v : NO_SYMBOL;
		counts = hashmap__get(by_symbol, key);
		if (!counts) {
			TRY(add_function(ranking, binary, &symbol, &counts));
			TRY(hashmap__set(by_symbol, key, counts));
		}
		hist_entry__add(&counts[ranking->columns[count->event]], count->sum);
	}
	return NULL;
}

static struct error *add_found_binary(struct ranking *ranking, const struct recorded_binary *binary)
{
	const struct target_options *options = &ranking->options->target;
	SCOPED(hashmap) struct hashmap by_symbol = {};
	SCOPED(target) struct target *target = NULL;
	SCOPED(error) struct error *err = NULL;

	if (binary->kind != RECORDED_NO_FILE)
		err = samples__open_binary(ranking->samples, binary, options, &target);
	if (err &&
	    (err->kind == ERR_NO_MEMORY || (binary->kind == RECORDED_KERNEL && options->vmlinux)))
		return TAKE(err);
	if (err)
		reporter__note(&options->reporter, "no names for the samples in %s: %s",
			       binary->name, err->message);
	ranking->nr_unchecked += target && !binary->build_id;
	return add_binary(ranking, binary, target ? target__main(target) : NULL, &by_symbol);
}

static struct error *add_named_binary(struct ranking *ranking)
{
	struct target_options options = ranking->options->target;
	SCOPED(hashmap) struct hashmap by_symbol = {};
	SCOPED(target) struct target *target = NULL;
	enum binary_fit best;
	struct dso *dso;

	samples__name_kernel(ranking->samples, &options);
	TRY(target__new(&options, &target));
	TRY(target__dso(target, 0, &dso));
	TRY(samples__best_fit(ranking->samples, dso, &best));
	ranking->nr_unchecked += best != FIT_SAME_BUILD;
	vec__for_each(binary, &ranking->samples->binaries) {
		if (recorded_binary__fit(*binary, ranking->samples, dso) == best)
			TRY(add_binary(ranking, *binary, dso, &by_symbol));
	}
	return NULL;
}

/* The first event decides, and the others break ties. */
static int compare_functions(const void *a, const void *b, void *data)
{
	const struct hot_function *x = a, *y = b;
	const struct hottest *hottest = data;

	for (size_t i = 0; i < hottest->events.len; i++) {
		int order = COMPARE(share(hottest, y->counts, i), share(hottest, x->counts, i));

		if (order)
			return order;
	}
	return strcmp(x->path, y->path) ?: COMPARE(x->addr.v, y->addr.v);
}

static void sort_and_trim(struct hottest *hottest, double limit)
{
	size_t kept = 0;

	vec__for_each(function, &hottest->functions) {
		bool is_hot = false;

		for (size_t i = 0; i < hottest->events.len; i++)
			is_hot |= share(hottest, function->counts, i) >= limit;
		if (is_hot)
			hottest->functions.items[kept++] = *function;
	}
	hottest->functions.len = kept;
	if (kept)
		qsort_r(hottest->functions.items, kept, sizeof(*hottest->functions.items),
			compare_functions, hottest);
}

struct error *hottest__find(struct hottest *hottest, struct samples *samples,
			    const struct hottest_options *options)
{
	SCOPED(heap) size_t *columns = calloc(samples->header->events.len, sizeof(*columns));
	struct ranking ranking = { hottest, samples, options, columns, 0 };
	bool is_named = options->target.exec || options->target.module || options->target.pid;
	bool by_hits = options->percent_type == PERCENT_LOCAL_HITS ||
		       options->percent_type == PERCENT_GLOBAL_HITS;

	TRY_ALLOC(columns);
	hottest->percent_type = by_hits ? PERCENT_GLOBAL_HITS : PERCENT_GLOBAL_PERIOD;
	for (size_t i = 0; i < samples->header->events.len; i++) {
		struct annotation_event event;

		columns[i] = hottest->events.len;
		if (!samples__describe_event(samples, i, &event))
			continue;
		TRY_ALLOC(event.name = arena__strdup(&hottest->arena, event.name));
		TRY(vec__push(&hottest->events, event));
	}
	if (is_named)
		TRY(add_named_binary(&ranking));
	vec__for_each(binary, &samples->binaries) {
		if (!is_named && (*binary)->nr_samples && samples__includes(samples, *binary))
			TRY(add_found_binary(&ranking, *binary));
	}
	if (ranking.nr_unchecked)
		samples__note_unchecked(samples, is_named ? "the binary" : "some binaries");
	if (!hottest->functions.len)
		reporter__note(
			&samples->options.reporter, "%s has no samples%s", samples->header->name,
			is_named || samples->options.binaries || samples->options.cpus ? " there" :
											 "");
	sort_and_trim(hottest, options->percent_limit);
	return NULL;
}

void hottest__cleanup(struct hottest *hottest)
{
	vec__cleanup(&hottest->events);
	vec__cleanup(&hottest->functions);
	arena__cleanup(&hottest->arena);
}

static void print_counts(const struct hottest *hottest, const struct hot_function *function,
			 bool color, FILE *out)
{
	for (size_t i = 0; i < hottest->events.len; i++) {
		double percent = share(hottest, function->counts, i);
		bool is_colored = color && percent >= WARM_PERCENT;

		if (is_colored)
			fputs(percent >= HOT_PERCENT ? "\033[31m" : "\033[32m", out);
		fprintf(out, "%7.2f%% %9" PRIu64 "  ", percent, function->counts[i].samples);
		if (is_colored)
			fputs("\033[0m", out);
	}
}

void hottest__print(const struct hottest *hottest, bool color, FILE *out)
{
	int width = strlen("Binary");

	vec__for_each(function, &hottest->functions)
		width = MAX(width, (int)strnlen(function->binary, MAX_BINARY_WIDTH));
	vec__for_each(event, &hottest->events)
		text__printf(out, "%s: %" PRIu64 " sample%s, period %" PRIu64 "\n", event->name,
			     event->global.samples, plural(event->global.samples),
			     event->global.period);
	fputs(color ? "\n\033[1m" : "\n", out);
	for (size_t i = 0; i < hottest->events.len; i++)
		fprintf(out, "%8s %9s  ", "Share", "Samples");
	fprintf(out, "%-*s  Function%s\n", width, "Binary", color ? "\033[0m" : "");
	vec__for_each(function, &hottest->functions) {
		print_counts(hottest, function, color, out);
		text__printf(out, "%-*s  %s\n", width, function->binary,
			     function->name ?: "[no symbol]");
	}
}

static void add_function_json(const struct hottest *hottest, const struct hot_function *function,
			      struct json object)
{
	struct json counts, periods, percents;

	json__string(object, "function", function->name);
	json__string(object, "symbol", function->symbol);
	if (function->symbol)
		json__hex(object, "address", function->addr.v);
	json__string(object, "binary", function->binary);
	json__string(object, "path", function->path);
	counts = json__array(object, "counts");
	array__for_each(count, function->counts, hottest->events.len)
		json__uint(counts, NULL, count->samples);
	periods = json__array(object, "periods");
	array__for_each(count, function->counts, hottest->events.len)
		json__uint(periods, NULL, count->period);
	percents = json__array(object, "percents");
	for (size_t i = 0; i < hottest->events.len; i++)
		json__double(percents, NULL, share(hottest, function->counts, i));
}

struct error *hottest__print_json(const struct hottest *hottest, FILE *out)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), events, counts, periods, functions;

	json__int(root, "version", 1);
	events = json__array(root, "events");
	vec__for_each(event, &hottest->events)
		json__string(events, NULL, event->name);
	counts = json__array(root, "total_counts");
	vec__for_each(event, &hottest->events)
		json__uint(counts, NULL, event->global.samples);
	periods = json__array(root, "total_periods");
	vec__for_each(event, &hottest->events)
		json__uint(periods, NULL, event->global.period);
	functions = json__array(root, "functions");
	vec__for_each(function, &hottest->functions)
		add_function_json(hottest, function, json__object(functions, NULL));
	return json_doc__print(&doc, out);
}
