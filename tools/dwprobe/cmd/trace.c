#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/hits.h"
#include "tools/dwprobe/print/summary.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/tracing.h"

struct trace_options {
	struct request request;
	struct tracing tracing;
	const char *filter;
	uint64_t max_hits;
	bool stack, count, latency;
};

static const struct cli_option trace_table[] = {
	OPT_STRING(struct trace_options, filter, 0, "if", "EXPR",
		   "only hits where this holds: 'count > 100 && name == \"passwd\"'"),
	OPT_COUNT(struct trace_options, max_hits, 0, "max-hits", "N", "stop tracing after N hits"),
	OPT_FLAG(struct trace_options, stack, 0, "stack", "show the calls that led to each hit"),
	OPT_FLAG(struct trace_options, count, 0, "count", "print a table of hits per site instead"),
	OPT_FLAG(struct trace_options, latency, 0, "latency",
		 "print a histogram of the time from entry to exit instead"),
	OPT_GROUP(struct trace_options, tracing, tracing_options, "Tracing"),
	OPT_GROUP(struct trace_options, request, request_options, "Probes"),
	{},
};

static struct error *check_usage(const struct trace_options *options)
{
	if (options->stack + options->count + options->latency > 1)
		return error__new(ERR_USAGE, "choose one of --stack, --count and --latency");
	if (options->max_hits && (options->count || options->latency))
		return error__new(ERR_USAGE, "--max-hits limits the hits that are printed; "
					     "end --count and --latency with --duration");
	return NULL;
}

/* FUNC%return for FUNC, and the reverse. */
static struct error *other_end(const char *text, struct arena *arena, const char **ret)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(strbuf) struct strbuf printed = {};
	struct probe_spec other = {};

	TRY(probe_spec__parse(text, &spec));
	if (spec->point.kind != POINT_FUNCTION)
		return error__at(error__new(ERR_SPEC, "--latency times whole functions"),
				 spec->text, spec->point.span);
	other.point = spec->point;
	other.point.at_return = !spec->point.at_return;
	probe_spec__print(&other, &printed);
	TRY_ALLOC(*ret = strbuf__save(&printed, arena));
	return NULL;
}

static struct error *make_plan(const struct trace_options *options, const struct cli *cli,
			       struct arena *arena, struct plan **ret)
{
	SCOPED(vec) struct string_list specs = {};
	struct cli lookup = *cli;

	vec__for_each(spec, &cli->operands)
		TRY(vec__push(&specs, *spec));
	for (size_t i = 0; options->latency && i < cli->operands.len; i++) {
		const char *other = NULL;

		TRY(other_end(cli->operands.items[i], arena, &other));
		TRY(vec__push(&specs, other));
	}
	lookup.operands = specs;
	lookup.target = tracing__target(cli);
	return request__plan(&options->request, &lookup, ret);
}

static struct error *time_calls(const struct trace_options *options, struct cli *cli,
				const struct filter *filter, struct tracer *tracer)
{
	SCOPED(latency) struct latency *latency = NULL;

	TRY(latency__new(tracer__plan(tracer), filter, &latency));
	TRY(tracing__run(cli, &options->tracing, tracer,
			 &(struct consumer){ .sink = { latency__add, latency },
					     .interrupt = latency__interrupt }));
	return print_latency(cli, latency, tracer);
}

static struct error *count_hits(const struct trace_options *options, struct cli *cli,
				struct tracer *tracer)
{
	TRY(tracing__run(cli, &options->tracing, tracer, &(struct consumer){}));
	return print_counts(cli, tracer__plan(tracer), tracer);
}

static struct error *stream_hits(const struct trace_options *options, struct cli *cli,
				 struct tracer *tracer)
{
	SCOPED(hit_printer) struct hit_printer printer = {};
	struct consumer consumer = { { hit_printer__add, &printer },
				     &printer.output,
				     hit_printer__end_batch,
				     .max_hits = options->max_hits };

	TRY(hit_printer__init(&printer, cli, tracer__plan(tracer), options->stack));
	return tracing__run(cli, &options->tracing, tracer, &consumer);
}

static struct error *trace__run(struct cli *cli, void *data)
{
	struct trace_options *options = data;
	struct tracer_options wanted = { .count_only = options->count,
					 .stack = options->stack,
					 .frames = options->latency };
	SCOPED(arena) struct arena arena = {};
	SCOPED(plan) struct plan *plan = NULL;
	SCOPED(tracer) struct tracer *tracer = NULL;
	const struct filter *filter = NULL;

	TRY(check_usage(options));
	if (options->filter)
		TRY(filter__parse(&arena, options->filter, &filter));
	options->request.filter = filter;
	options->request.finder.with_frames = options->latency;
	TRY(make_plan(options, cli, &arena, &plan));
	wanted.filter = options->latency ? NULL : filter;
	TRY(tracing__new_tracer(cli, &options->tracing, plan, wanted, &tracer));
	TRY(request__review(&options->request, cli, tracer__plan(tracer), NULL));
	if (options->latency)
		TRY(time_calls(options, cli, filter, tracer));
	else if (options->count)
		TRY(count_hits(options, cli, tracer));
	else
		TRY(stream_hits(options, cli, tracer));
	/* Removing many kprobes takes a while, which the results need not wait for. */
	fflush(cli->out);
	return NULL;
}

const struct command trace_command = {
	.name = "trace",
	.summary = "place probes, print their hits, and remove them again",
	.operands = "SPEC...",
	.max_operands = ANY_NUMBER,
	.description =
		"Traces the whole system, one process (-p), or COMMAND and its children, whose exit\n"
		"status it returns. Needs root. JSON output is one object a line.\n"
		"\n" SPEC_HELP,
	.examples =
		"dwprobe trace -k vmlinux 'vfs_read count' -- head -c 77 /etc/passwd\n"
		"dwprobe trace -x ./prog --if 'len > 100' --stack 'parse_header len' -- ./prog\n"
		"dwprobe trace --count --duration 10 list_del\n"
		"dwprobe trace -p 1234 --latency malloc\n",
	.takes_target = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON,
	.options = trace_table,
	.options_size = sizeof(struct trace_options),
	.run = trace__run,
};
