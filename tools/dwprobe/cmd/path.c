#include <inttypes.h>

#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/paths.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/tracing.h"
#include "trace/calls/call-filter.h"
#include "trace/calls/follower.h"

struct path_options {
	struct request request;
	struct tracing tracing;
	const char *filter;
	uint64_t max_calls;
	bool listing;
};

static const struct cli_option path_table[] = {
	OPT_STRING(struct path_options, filter, 0, "if", "EXPR",
		   "only calls where this holds: '$retval < 0', 'len == 0'"),
	OPT_COUNT(struct path_options, max_calls, 0, "max-calls", "N",
		  "stop tracing after N calls"),
	OPT_FLAG(struct path_options, listing, 0, "listing", "print the text of each line"),
	OPT_STRING(struct path_options, request.finder.in_caller, 0, "in", "CALLER",
		   "only copies with this function (a glob) in their inline chain"),
	OPT_FLAG(struct path_options, request.finder.no_inlines, 0, "no-inlines",
		 "leave out inlined copies"),
	OPT_FLAG(struct path_options, request.finder.uretprobes, 0, "uretprobe", URETPROBE_HELP),
	OPT_FLAG(struct path_options, request.strict, 0, "strict",
		 "fail if any block cannot be probed or any value is missing"),
	OPT_GROUP(struct path_options, tracing, tracing_options, "Tracing"),
	{},
};

struct path_run {
	const struct path_options *options;
	struct path_plan *paths;
	struct call_filter filter;
	struct follower *follower;
	struct hit_printer printer;
	uint64_t nr_calls, nr_shown, nr_untested;
	bool is_full;
};

static void path_run__cleanup(struct path_run *run)
{
	hit_printer__cleanup(&run->printer);
	follower__delete(run->follower);
	call_filter__cleanup(&run->filter);
	path_plan__delete(run->paths);
}

static struct error *path_run__take_call(void *data, const struct call_path *call)
{
	struct path_run *run = data;
	bool passes;

	if (run->is_full)
		return NULL;
	run->nr_calls++;
	TRY(call_filter__test(&run->filter, call, &passes));
	run->nr_untested += !passes && run->filter.uses_result && call->result.unavailable;
	if (!passes)
		return NULL;
	run->is_full = ++run->nr_shown == run->options->max_calls;
	return run->printer.json ?
		       call_path__print_json(call, &run->printer) :
		       call_path__print_text(call, run->options->listing, &run->printer);
}

static struct error *path_run__take_hit(void *data, const struct hit *hit)
{
	return follower__add(((struct path_run *)data)->follower, hit);
}

static struct error *path_run__interrupt(void *data)
{
	return follower__end_all(((struct path_run *)data)->follower, GAP_LOST);
}

static struct error *path_run__finish(void *data)
{
	return follower__end_all(((struct path_run *)data)->follower, GAP_NO_END);
}

static struct error *make_plan(struct path_run *run, const struct cli *cli,
			       const struct filter *filter)
{
	struct finder_options options = run->options->request.finder;
	SCOPED(tested_list) struct tested_list lacking = {};
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	struct target_options where = tracing__target(cli);

	TRY(probe_spec__parse(cli->operands.items[0], &spec));
	TRY(target__new(&where, &target));
	TRY(finder__new(target, &finder));
	TRY(finder__plan_paths(finder, spec, &options, &run->paths));
	TRY(call_filter__list_lacking(&run->filter, filter, run->paths, &lacking));
	if (!lacking.len)
		return NULL;
	path_plan__delete(TAKE(run->paths));
	options.tested = lacking.items;
	options.nr_tested = lacking.len;
	return finder__plan_paths(finder, spec, &options, &run->paths) ?:
									 tested_list__check(&lacking);
}

static void path_run__sum_up(const struct path_run *run, struct cli *cli)
{
	if (run->nr_untested)
		cli__warn(cli, "--if dropped %" PRIu64 " call%s whose $retval is not known",
			  run->nr_untested, plural(run->nr_untested));
	if (run->options->filter)
		cli__note(cli, "%" PRIu64 " of %" PRIu64 " call%s passed --if", run->nr_shown,
			  run->nr_calls, plural(run->nr_calls));
}

/* The frame and the result are recorded unasked, so what they lack is no news. Nothing is counted.
 */
static struct error *review(const struct path_run *run, struct cli *cli, const struct plan *plan)
{
	SCOPED(plan) struct plan *asked = NULL;

	TRY(plan__derive(plan, &asked));
	vec__for_each(probe, &asked->probes) {
		probe->doubt = (struct doubt){};
		vec__for_each(site, &probe->sites) {
			site->nr_args -= site->role != ROLE_COMPANION;
			site->nr_args -= site->nr_args &&
					 plan_arg__is_result(&site->args[site->nr_args - 1]);
		}
	}
	return request__review(&run->options->request, cli, asked, NULL);
}

static struct error *path__run(struct cli *cli, void *data)
{
	const struct path_options *options = data;
	SCOPED(arena) struct arena arena = {};
	SCOPED(path_run) struct path_run run = { .options = options };
	SCOPED(tracer) struct tracer *tracer = NULL;
	struct consumer consumer = { .sink = { path_run__take_hit, &run },
				     .output = &run.printer.output,
				     .interrupt = path_run__interrupt,
				     .finish = path_run__finish,
				     .stop = &run.is_full };
	const struct filter *filter = NULL;
	const struct plan *plan;

	if (options->listing && cli->format == OUTPUT_JSON)
		return error__new(ERR_USAGE, "--listing is for text, not for --format=json");
	if (options->filter)
		TRY(filter__parse(&arena, options->filter, &filter));
	TRY(make_plan(&run, cli, filter));
	plan = run.paths->blocks->plan;
	if (run.paths->copies.len)
		TRY(call_filter__init(&run.filter, filter, run.paths));
	TRY(tracing__new_tracer(cli, &options->tracing, plan, (struct tracer_options){}, &tracer));
	plan = tracer__plan(tracer);
	TRY(review(&run, cli, plan));
	TRY(block_plan__bind(run.paths->blocks, plan));
	TRY(follower__new(run.paths, (struct call_sink){ path_run__take_call, &run },
			  &run.follower));
	TRY(hit_printer__init(&run.printer, cli, plan, false));
	TRY(tracing__run(cli, &options->tracing, tracer, &consumer));
	path_run__sum_up(&run, cli);
	return NULL;
}

const struct command path_command = {
	.name = "path",
	.summary = "show the source lines that each call passed through",
	.operands = "'FUNC [VALUE]...'",
	.min_operands = 1,
	.max_operands = 1,
	.description =
		"Probes every basic block of FUNC, and prints the lines of each call, its result, and\n"
		"the last branch that decided its way. VALUEs are read when the call starts.\n"
		"Traces the whole system, one process (-p), or COMMAND and its children, whose exit\n"
		"status it returns. Needs root. JSON output is one object a call.\n",
	.examples = "dwprobe path -k vmlinux --if '$retval < 0' do_mmap -- ./prog\n"
		    "dwprobe path -x ./prog --listing 'parse_header len' -- ./prog\n"
		    "dwprobe path --max-calls 1 --format=json tcp_v4_rcv\n",
	.takes_target = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON,
	.options = path_table,
	.options_size = sizeof(struct path_options),
	.run = path__run,
};
