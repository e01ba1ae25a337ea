#include <inttypes.h>

#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/paths.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/tracing.h"
#include "trace/calls/call-filter.h"
#include "trace/calls/follower.h"
#include "trace/descent/descent.h"

struct path_options {
	struct request request;
	struct tracing tracing;
	const char *filter;
	uint64_t max_calls;
	bool listing, follows, repeats;
};

static const struct cli_option path_table[] = {
	OPT_STRING(struct path_options, filter, 0, "if", "EXPR",
		   "only calls where this holds: '$retval < 0', 'len == 0'"),
	OPT_COUNT(struct path_options, max_calls, 0, "max-calls", "N",
		  "stop tracing after N calls"),
	OPT_FLAG(struct path_options, follows, 0, "follow",
		 "follow each failing call down through its callees, to where that began"),
	OPT_FLAG(struct path_options, repeats, 0, "repeat",
		 "let --follow run COMMAND again for each level"),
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
	struct cli *cli;
	struct target *target;
	struct finder *finder;
	struct path_plan *paths;
	struct call_filter filter;
	struct tracer *tracer;
	struct follower *follower;
	struct decider decider;
	struct descent *descent; /* with --follow */
	struct hit_printer printer;
	uint64_t nr_calls, nr_shown, nr_untested;
	bool is_full;
	bool has_missed_source;
};

static void path_run__cleanup(struct path_run *run)
{
	tracer__delete(run->tracer);
	descent__delete(run->descent);
	hit_printer__cleanup(&run->printer);
	decider__cleanup(&run->decider);
	follower__delete(run->follower);
	call_filter__cleanup(&run->filter);
	path_plan__delete(run->paths);
	finder__delete(run->finder);
	target__delete(run->target);
}

static struct error *path_run__print(struct path_run *run, const struct path_record *record)
{
	const struct decision *decision = record->chain ? &record->chain->last : record->decision;

	if (decision->nr_lines && !decision->lines->text && !run->has_missed_source)
		cli__note(run->cli,
			  "%s was not found, so a deciding line may be off by one test or call; "
			  "give the source with -s",
			  decision->lines->source.file);
	run->has_missed_source |= decision->nr_lines && !decision->lines->text;
	return run->printer.json ?
		       path_record__print_json(record, &run->printer) :
		       path_record__print_text(record, run->options->listing, &run->printer);
}

static struct error *path_run__take_chain(void *data, const struct chain *chain)
{
	return path_run__print(data, &(struct path_record){ chain->call, &chain->first, chain });
}

static struct error *path_run__take_call(void *data, struct call_path *taken)
{
	SCOPED(call_path) struct call_path *call = taken;
	SCOPED(arena) struct arena arena = {};
	struct path_run *run = data;
	struct decision decision;
	bool passes;

	if (run->is_full)
		return NULL;
	run->nr_calls++;
	if (run->descent)
		return descent__add_call(run->descent, TAKE(call));
	TRY(call_filter__test(&run->filter, call, &passes));
	run->nr_untested += !passes && run->filter.uses_result && call->result.unavailable;
	if (!passes)
		return NULL;
	run->is_full = ++run->nr_shown == run->options->max_calls;
	TRY(call_path__decide(call, &run->decider, &arena, &decision));
	return path_run__print(run, &(struct path_record){ call, &decision, NULL });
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
	struct path_run *run = data;

	TRY(follower__end_all(run->follower, GAP_NO_END));
	return run->descent ? descent__finish(run->descent) : NULL;
}

static struct error *path_run__start(void *data, pid_t command)
{
	return descent__start(((struct path_run *)data)->descent, command);
}

static struct error *path_run__keep_up(void *data)
{
	struct path_run *run = data;

	return descent__keep_up(run->descent, &run->is_full);
}

static struct error *path_run__end_workload(void *data, bool *again)
{
	struct path_run *run = data;

	TRY(follower__end_all(run->follower, GAP_NO_END));
	TRY(descent__end_workload(run->descent, again));
	if (*again) {
		cli__note(run->cli, "running %s again", run->cli->child[0]);
		run->nr_calls = 0;
	}
	return NULL;
}

static struct error *path_run__plan(struct path_run *run, const struct filter *filter)
{
	struct finder_options options = run->options->request.finder;
	SCOPED(tested_list) struct tested_list lacking = {};
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	struct target_options where = tracing__target(run->cli);

	TRY(probe_spec__parse(run->cli->operands.items[0], &spec));
	TRY(target__new(&where, &run->target));
	TRY(finder__new(run->target, &run->finder));
	TRY(finder__plan_paths(run->finder, NULL, spec, &options, &run->paths));
	TRY(call_filter__list_lacking(&run->filter, filter, run->paths, &lacking));
	if (!lacking.len)
		return NULL;
	path_plan__delete(TAKE(run->paths));
	options.tested = lacking.items;
	options.nr_tested = lacking.len;
	TRY(finder__plan_paths(run->finder, NULL, spec, &options, &run->paths));
	return tested_list__check(&lacking);
}

static struct error *path_plan__check_result(const struct path_plan *paths)
{
	vec__for_each(copy, &paths->copies) {
		if (path_copy__has_plain_result(copy))
			return NULL;
	}
	return error__hint(error__new(ERR_UNAVAILABLE, "--follow cannot tell which calls fail: %s",
				      paths->no_result ?:
					      "the result is neither a whole number nor a pointer"),
			   "follow a function that calls this one, or choose the calls with --if");
}

static struct error *path_run__prepare_descent(struct path_run *run, struct consumer *consumer)
{
	const struct path_options *options = run->options;
	struct descent_options descent = {
		run->finder,
		run->target,
		run->tracer,
		options->filter ? &run->filter : NULL,
		options->repeats,
		&run->cli->signal_fd,
		/* Nothing else would end a run without a command. */
		options->max_calls ?: !run->cli->child,
		path_run__take_chain,
		run,
	};

	consumer->started = path_run__start;
	consumer->batch_done = path_run__keep_up;
	consumer->workload_ended = path_run__end_workload;
	return descent__new(&descent, &run->descent);
}

static void path_run__sum_up_descent(const struct path_run *run, struct cli *cli)
{
	struct descent_counts counts = descent__counts(run->descent);
	const char *overwritten = descent__overwritten_file(run->descent);

	if (counts.nr_untested)
		cli__warn(cli, "left out %" PRIu64 " call%s whose $retval is not known",
			  counts.nr_untested, plural(counts.nr_untested));
	if (counts.nr_lost)
		cli__warn(cli,
			  "%" PRIu64
			  " hit%s in callees got lost; to lose fewer, raise --buffer-size",
			  counts.nr_lost, plural(counts.nr_lost));
	cli__note(cli, "%" PRIu64 " of %" PRIu64 " call%s failed, and %" PRIu64 " %s shown",
		  counts.nr_failures, run->nr_calls, plural(run->nr_calls), counts.nr_chains,
		  counts.nr_chains == 1 ? "is" : "are");
	if (overwritten)
		tracing__report_overwrite(cli, overwritten);
}

static void path_run__sum_up(const struct path_run *run, struct cli *cli)
{
	if (run->descent)
		return path_run__sum_up_descent(run, cli);
	if (run->nr_untested)
		cli__warn(cli, "--if dropped %" PRIu64 " call%s whose $retval is not known",
			  run->nr_untested, plural(run->nr_untested));
	if (run->options->filter)
		cli__note(cli, "%" PRIu64 " of %" PRIu64 " call%s passed --if", run->nr_shown,
			  run->nr_calls, plural(run->nr_calls));
}

/* What is recorded unasked may be lacking without a word. Nothing is counted. */
static struct error *review(const struct path_run *run, struct cli *cli, const struct plan *plan)
{
	SCOPED(plan) struct plan *asked = NULL;

	TRY(plan__derive(plan, &asked));
	vec__for_each(probe, &asked->probes) {
		probe->doubt = (struct doubt){};
		vec__for_each(site, &probe->sites) {
			site->nr_args -= site->role != ROLE_COMPANION;
			site->nr_args -=
				site->nr_args && plan_arg__is_peek(&site->args[site->nr_args - 1]);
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
	SCOPED(path_run) struct path_run run = { options, .cli = cli };
	struct consumer consumer = { .sink = { path_run__take_hit, &run },
				     .output = &run.printer.output,
				     .interrupt = path_run__interrupt,
				     .finish = path_run__finish,
				     .stop = &run.is_full };
	const struct filter *filter = NULL;
	const struct plan *plan;

	if (options->listing && cli->format == OUTPUT_JSON)
		return error__new(ERR_USAGE, "--listing is for text, not for --format=json");
	if (options->repeats && (!options->follows || !cli->child))
		return error__new(ERR_USAGE, "--repeat needs --follow, and a command after --");
	if (options->filter)
		TRY(filter__parse(&arena, options->filter, &filter));
	TRY(path_run__plan(&run, filter));
	if (run.paths->copies.len)
		TRY(call_filter__init(&run.filter, filter, run.paths));
	if (run.paths->copies.len && options->follows && !filter)
		TRY(path_plan__check_result(run.paths));
	TRY(tracing__new_tracer(cli, &options->tracing, run.paths->blocks->plan,
				(struct tracer_options){ .registers = true }, &run.tracer));
	plan = tracer__plan(run.tracer);
	TRY(review(&run, cli, plan));
	TRY(block_plan__bind(run.paths->blocks, plan));
	TRY(follower__new(run.paths, (struct call_sink){ path_run__take_call, &run },
			  &run.follower));
	TRY(hit_printer__init(&run.printer, cli, plan, false));
	if (options->follows)
		TRY(path_run__prepare_descent(&run, &consumer));
	TRY(tracing__run(cli, &options->tracing, run.tracer, &consumer));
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
		"the test that chose that result. VALUEs are read when the call starts.\n"
		"Traces the whole system, one process (-p), or COMMAND and its children, whose exit\n"
		"status it returns. Needs root. JSON output is one object a call.\n",
	.examples = "dwprobe path --follow --repeat __x64_sys_mmap -- ./prog\n"
		    "dwprobe path -k vmlinux --if '$retval < 0' do_mmap -- ./prog\n"
		    "dwprobe path -x ./prog --listing 'parse_header len' -- ./prog\n"
		    "dwprobe path --max-calls 1 --format=json tcp_v4_rcv\n",
	.takes_target = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON,
	.options = path_table,
	.options_size = sizeof(struct path_options),
	.run = path__run,
};
