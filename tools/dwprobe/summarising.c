#include "tools/dwprobe/summarising.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "tools/dwprobe/print/summary.h"
#include "trace/summary/stream.h"

const struct cli_option summarising_options[] = {
	OPT_FLAG(struct summarising, count, 0, "count",
		 "print a table of hits per site, or per key"),
	OPT_LIST(
		struct summarising, keys, 0, "by", "KEY",
		"a row for each [NAME=]VALUE[:TYPE], or pid, tid, comm, cpu, site or stack; repeats"),
	OPT_STRING(struct summarising, sum, 0, "sum", "VALUE",
		   "also its sum, least, mean and greatest"),
	OPT_STRING(struct summarising, hist, 0, "hist", "VALUE",
		   "print a histogram of it, by powers of two"),
	OPT_STRING(struct summarising, step, 0, "step", "N",
		   "or with buckets of this width; a time for --latency"),
	OPT_FLAG(struct summarising, latency, 0, "latency",
		 "print a histogram of the time from entry to exit"),
	OPT_STRING(struct summarising, end_spec, 0, "to", "SPEC",
		   "or of the time to this point, on the same thread"),
	OPT_STRING(struct summarising, pair_by, 0, "pair-by", "VALUE",
		   "or on any thread where this is the same"),
	OPT_SECONDS(struct summarising, slower_than, 0, "slower-than", "TIME",
		    "print a hit for each call that takes longer: 400ms"),
	OPT_COUNT(struct summarising, top, 0, "top", "N", "print only the N largest rows"),
	OPT_SECONDS(struct summarising, interval, 0, "interval", "TIME",
		    "also print the totals so far, this often"),
	OPT_COUNT(struct summarising, max_keys, 0, "max-keys", "N",
		  "room for keys; the rest share one row (default 16384)"),
	{},
};

static bool summarising__has_table(const struct summarising *options)
{
	return options->count || options->hist || options->latency;
}

/* Options that need a kind of summary bring it with them. */
static void summarising__imply(struct summarising *options, enum output_format format)
{
	options->latency |= options->end_spec && !options->slower_than;
	options->count |=
		options->sum || ((options->keys.len || format == OUTPUT_FOLDED) && !options->hist &&
				 !options->latency && !options->slower_than);
}

static struct error *summarising__check(const struct summarising *options,
					enum output_format format)
{
	bool has_table = summarising__has_table(options), is_slow = options->slower_than;
	const struct {
		bool is_wrong;
		const char *message;
	} rules[] = {
		{ options->count + !!options->hist + (options->latency || is_slow) > 1,
		  "choose one of --count or --sum, --hist, and --latency or --slower-than" },
		{ options->max_hits && has_table && !is_slow,
		  "--max-hits limits the hits that are printed; end a summary with --duration" },
		{ is_slow && (options->keys.len || format == OUTPUT_FOLDED),
		  "--slower-than prints hits, which have no keys; put the values in the spec" },
		{ options->pair_by && !options->end_spec,
		  "--pair-by needs the other point: --to SPEC" },
		{ options->step && !options->hist && !options->latency,
		  "--step needs --hist or --latency" },
		{ (options->top || options->interval) && !has_table,
		  "--top and --interval need --count, --hist or --latency" },
		{ format == OUTPUT_FOLDED && (options->hist || options->interval),
		  "folded stacks have one number each, so they take no --hist or --interval" },
	};

	array__for_each(rule, rules, ARRAY_SIZE(rules)) {
		if (rule->is_wrong)
			return error__new(ERR_USAGE, "%s", rule->message);
	}
	return options->max_keys > MAX_MAX_KEYS ?
		       error__new(ERR_USAGE, "--max-keys is at most %u", MAX_MAX_KEYS) :
		       NULL;
}

static uint64_t seconds__in_ns(double seconds)
{
	return seconds ? MAX((uint64_t)(seconds * NS_PER_S + 0.5), 1) : 0;
}

static struct error *summary__parse_step(struct summary *summary, const char *text)
{
	struct cli_option option = { summary->is_timed ? OPTION_SECONDS : OPTION_COUNT,
				     .name = "step" };
	double seconds = 0;

	TRY(bound_option__store(&(struct bound_option){ &option, .field = summary->is_timed ?
										  (void *)&seconds :
										  &summary->step },
				text));
	summary->step += seconds__in_ns(seconds);
	return NULL;
}

struct error *summarising__parse(struct summarising *options, const struct cli *cli,
				 struct arena *arena, struct summary *summary, bool *is_wanted)
{
	summarising__imply(options, cli->format);
	TRY(summarising__check(options, cli->format));
	summary->is_timed = options->latency || options->slower_than;
	summary->has_buckets = options->latency || options->hist;
	summary->has_end_points = options->end_spec;
	summary->slow_ns = seconds__in_ns(options->slower_than);
	summary->max_keys = options->max_keys ?: DEFAULT_MAX_KEYS;
	*is_wanted = summary->is_timed || summarising__has_table(options);
	vec__for_each(key, &options->keys)
		TRY(summary__add(summary, OPERAND_KEY, "--by", *key, arena));
	if (*is_wanted && !summary->slow_ns && (options->stack || cli->format == OUTPUT_FOLDED) &&
	    !summary__has_key(summary, KEY_STACK))
		TRY(summary__add(summary, OPERAND_KEY, "--by", "stack", arena));
	if (options->sum || options->hist)
		TRY(summary__add(summary, OPERAND_AMOUNT, options->sum ? "--sum" : "--hist",
				 options->sum ?: options->hist, arena));
	if (options->pair_by)
		TRY(summary__add(summary, OPERAND_PAIRING, "--pair-by", options->pair_by, arena));
	return options->step ? summary__parse_step(summary, options->step) : NULL;
}

/* Must not move once it is set up. */
struct run {
	const struct summarising *options;
	struct tracer *tracer;
	struct hit_printer printer;
	struct table table;
	struct summary_stream stream;
	uint64_t started_ns, nr_reports, nr_slow;
	bool is_full;
};

static void run__cleanup(struct run *run)
{
	summary_stream__cleanup(&run->stream);
	table__cleanup(&run->table);
	hit_printer__cleanup(&run->printer);
}

static struct error *run__take_hit(void *data, const struct hit *hit)
{
	return summary_stream__add(&((struct run *)data)->stream, hit);
}

static struct error *run__interrupt(void *data)
{
	return summary_stream__interrupt(&((struct run *)data)->stream);
}

static struct error *run__take_slow(void *data, const struct hit *hit)
{
	struct run *run = data;

	if (run->is_full)
		return NULL;
	run->is_full = ++run->nr_slow == run->options->max_hits;
	return hit_printer__add(&run->printer, hit);
}

static struct error *run__report(struct run *run)
{
	struct report report = { run->tracer, &run->table, run->options->top,
				 run->options->interval ? clock__now_ns() - run->started_ns : 0 };

	TRY(tracer__recount(run->tracer));
	if (!summary__is_plain(run->table.summary))
		TRY(tracer__read_cells(run->tracer, &run->stream.cells));
	return summarising__has_table(run->options) ? report__print(&report, &run->printer.output) :
						      NULL;
}

static struct error *run__end_batch(void *data)
{
	struct run *run = data;
	uint64_t interval_ns = seconds__in_ns(run->options->interval), nr_due;

	run->started_ns = run->started_ns ?: clock__now_ns();
	nr_due = interval_ns ? (clock__now_ns() - run->started_ns) / interval_ns : 0;
	if (nr_due > run->nr_reports)
		TRY(run__report(run));
	run->nr_reports = nr_due;
	return hit_printer__end_batch(&run->printer);
}

/* Says what the output itself has no place for. */
static void run__conclude(const struct run *run, struct cli *cli)
{
	const struct summary *summary = run->table.summary;
	uint64_t nr_measured = 0, nr_all = 0;

	vec__for_each(row, &run->table.rows) {
		nr_all += (*row)->count;
		nr_measured += (*row)->totals.count;
	}
	if (summary->slow_ns)
		cli__note(cli, "%" PRIu64 " of %" PRIu64 " took over %s; %" PRIu64 " unpaired",
			  run->nr_slow, nr_measured, duration__text(summary->slow_ns).text,
			  nr_all - nr_measured);
	else if (cli->format == OUTPUT_FOLDED && nr_all > nr_measured)
		cli__warn(cli, "%" PRIu64 " of %" PRIu64 " had nothing to add to their stack",
			  nr_all - nr_measured, nr_all);
	if (run->table.overfull.len)
		cli__warn(cli, "the count is at-least: %s%s",
			  doubt__describe(&(struct doubt){ .reason = DOUBT_FULL_TABLE }),
			  summary->nr_keys || summary->step ? "; --max-keys gives more room" : "");
}

struct error *summarising__run(const struct summarising *options, struct cli *cli,
			       const struct tracing *tracing, const struct summary *summary,
			       struct tracer *tracer)
{
	SCOPED(run)
	struct run run = {
		options, tracer,
		.stream = { summary, { table__add, &run.table }, .slow = { run__take_slow, &run } }
	};
	struct consumer consumer = { { run__take_hit, &run },
				     &run.printer.output,
				     run__end_batch,
				     .is_summary = true,
				     .stop = &run.is_full,
				     .interrupt = summary->is_timed && !tracer__summarises(tracer) ?
							  run__interrupt :
							  NULL };

	TRY(hit_printer__init(&run.printer, cli, tracer__plan(tracer),
			      options->stack || summary__has_key(summary, KEY_STACK)));
	TRY(table__init(&run.table, summary, cli->format, &run.printer, tracer));
	TRY(tracing__run(cli, tracing, tracer, &consumer));
	TRY(run__interrupt(&run) ?: run__report(&run));
	run__conclude(&run, cli);
	fputs(strbuf__text(&run.printer.output), cli->out);
	return NULL;
}
