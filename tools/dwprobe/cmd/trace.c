#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/hits.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/summarising.h"

struct trace_options {
	struct request request;
	struct tracing tracing;
	struct summarising shown;
	const char *filter;
};

static const struct cli_option trace_table[] = {
	OPT_STRING(struct trace_options, filter, 0, "if", "EXPR",
		   "only hits where this holds: 'count > 100 && name == \"passwd\"'"),
	OPT_COUNT(struct trace_options, shown.max_hits, 0, "max-hits", "N",
		  "stop tracing after N hits"),
	OPT_FLAG(struct trace_options, shown.stack, 0, "stack",
		 "show the calls that led to each hit"),
	OPT_GROUP(struct trace_options, shown, summarising_options, "Summaries"),
	OPT_GROUP(struct trace_options, tracing, tracing_options, "Tracing"),
	OPT_GROUP(struct trace_options, request, request_options, "Probes"),
	{},
};

/* FUNC%return for FUNC, and the reverse. */
static struct error *other_end(const char *text, struct arena *arena, const char **ret)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(strbuf) struct strbuf printed = {};
	struct probe_spec other = {};

	TRY(probe_spec__parse(text, &spec));
	if (spec->point.kind != POINT_FUNCTION)
		return error__hint(
			error__at(error__new(ERR_SPEC, "--latency times whole functions"),
				  spec->text, spec->point.span),
			"to time from here to another point, name that with --to");
	other.point = spec->point;
	other.point.at_return = !spec->point.at_return;
	probe_spec__print(&other, &printed);
	TRY_ALLOC(*ret = strbuf__save(&printed, arena));
	return NULL;
}

static struct error *make_plan(const struct trace_options *options, const struct cli *cli,
			       struct arena *arena, struct plan **ret)
{
	const struct summary *summary = options->request.summary;
	bool times_calls = summary && summary->is_timed && !summary->has_end_points;
	SCOPED(vec) struct string_list specs = {};
	struct cli lookup = *cli;

	vec__for_each(spec, &cli->operands)
		TRY(vec__push(&specs, *spec));
	for (size_t i = 0; times_calls && i < cli->operands.len; i++) {
		const char *other = NULL;

		TRY(other_end(cli->operands.items[i], arena, &other));
		TRY(vec__push(&specs, other));
	}
	lookup.operands = specs;
	return request__plan(&options->request, &lookup, ret);
}

static struct error *stream_hits(const struct trace_options *options, struct cli *cli,
				 struct tracer *tracer)
{
	SCOPED(hit_printer) struct hit_printer printer = {};
	struct consumer consumer = { { hit_printer__add, &printer },
				     &printer.output,
				     hit_printer__end_batch,
				     .max_hits = options->shown.max_hits };

	TRY(hit_printer__init(&printer, cli, tracer__plan(tracer), options->shown.stack));
	return tracing__run(cli, &options->tracing, tracer, &consumer);
}

static struct error *trace__run(struct cli *cli, void *data)
{
	struct trace_options *options = data;
	struct request *request = &options->request;
	SCOPED(arena) struct arena arena = {};
	SCOPED(summary) struct summary summary = {};
	SCOPED(plan) struct plan *plan = NULL;
	SCOPED(tracer) struct tracer *tracer = NULL;
	struct tracer_options wanted = {};
	bool has_summary;

	TRY(summarising__parse(&options->shown, cli, &arena, &summary, &has_summary));
	TRY(tracing__scope(&options->tracing, cli, &wanted.scope));
	if (options->filter)
		TRY(filter__parse(&arena, options->filter, &wanted.filter));
	request->filter = wanted.filter;
	request->summary = wanted.summary = has_summary ? &summary : NULL;
	request->end_spec = options->shown.end_spec;
	request->scope = &wanted.scope;
	request->finder.with_frames = summary.is_timed;
	TRY(make_plan(options, cli, &arena, &plan));
	TRY(summary__settle(&summary, plan));
	wanted.stack = options->shown.stack || summary__has_key(&summary, KEY_STACK);
	TRY(tracing__new_tracer(cli, &options->tracing, plan, wanted, &tracer));
	TRY(request__review(request, cli, tracer__plan(tracer), NULL));
	TRY(has_summary ?
		    summarising__run(&options->shown, cli, &options->tracing, &summary, tracer) :
		    stream_hits(options, cli, tracer));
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
		"Traces the whole system, processes (-p), a cgroup, or COMMAND and its children, whose\n"
		"exit status it returns. Needs root. JSON output is one object a line. A point may be in\n"
		"a program, its libraries or the kernel, or be a tracepoint: %GROUP:EVENT.\n"
		"\n" SPEC_HELP,
	.examples =
		"dwprobe trace -k vmlinux 'vfs_read count' -- head -c 77 /etc/passwd\n"
		"dwprobe trace -x ./prog --if 'len > 100' --stack 'parse_header len' -- ./prog\n"
		"dwprobe trace --count --duration 10 list_del\n"
		"dwprobe trace -p 1234 --children --count --by v=verb:string --sum size serve\n"
		"dwprobe trace -p 1234 --latency malloc\n"
		"dwprobe trace -p 1234 --slower-than 400ms --stack 'serve size'\n"
		"dwprobe trace --by reason --by stack --top 5 --duration 10 %skb:kfree_skb\n",
	.takes_target = true,
	.takes_several = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON | FORMAT_BIT(OUTPUT_FOLDED),
	.options = trace_table,
	.options_size = sizeof(struct trace_options),
	.run = trace__run,
};
