#include <errno.h>
#include <inttypes.h>

#include "tools/dwprobe/command.h"
#include "tools/dwprobe/print/verify.h"
#include "tools/dwprobe/request.h"
#include "tools/dwprobe/tracing.h"

#define MAX_EXAMPLES 3

struct verify_options {
	const char *expected;
	const char *old_binary;
	struct finder_options finder;
	bool live;
	struct tracing tracing;
};

static const struct cli_option verify_table[] = {
	OPT_STRING(struct verify_options, expected, 0, "expect", "inlined|not-inlined",
		   "exit with 3 unless every call is inlined, or none is"),
	OPT_STRING(struct verify_options, finder.in_caller, 0, "in", "CALLER",
		   "only calls with this function (a glob) in their inline chain"),
	OPT_STRING(struct verify_options, old_binary, 0, "diff", "OLD_BINARY",
		   "list the call sites whose inlining has changed since that build"),
	OPT_FLAG(struct verify_options, live, 0, "live", "count how often each copy runs"),
	OPT_GROUP(struct verify_options, tracing, tracing_options, "With --live"),
	{},
};

static struct error *check_usage(const struct verify_options *options, const struct cli *cli)
{
	const struct tracing *tracing = &options->tracing;

	if (options->expected && strcmp(options->expected, "inlined") != 0 &&
	    strcmp(options->expected, "not-inlined") != 0)
		return error__new(ERR_USAGE, "--expect takes inlined or not-inlined, not '%s'",
				  options->expected);
	if (!options->live && (cli->child || tracing__is_given(tracing)))
		return error__new(ERR_USAGE,
				  "a command, and the options for tracing it, need --live");
	return NULL;
}

static struct error *inspect(const struct target_options *where, const struct probe_spec *spec,
			     const struct finder_options *options, struct inlining **ret)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;

	TRY(target__new(where, &target));
	TRY(finder__new(target, &finder));
	return finder__inspect_inlining(finder, spec, options, ret);
}

/* The old binary is of the same kind as the new. It need not have the function, or the caller. */
static struct error *inspect_old(const struct verify_options *options, struct cli *cli,
				 const struct probe_spec *spec, enum dso_kind kind,
				 struct inlining **ret)
{
	SCOPED(target) struct target *target = NULL;
	SCOPED(finder) struct finder *finder = NULL;
	SCOPED(error) struct error *err = NULL;
	struct target_options where = cli->target;

	where.pid = 0;
	where.vmlinux = kind == DSO_KERNEL ? options->old_binary : NULL;
	where.module = kind == DSO_MODULE ? options->old_binary : NULL;
	where.exec = kind == DSO_USER ? options->old_binary : NULL;
	if (access(options->old_binary, R_OK))
		return error__system(errno, "cannot read %s", options->old_binary);
	TRY(target__new(&where, &target));
	TRY(finder__new(target, &finder));
	err = finder__inspect_inlining(finder, spec, &options->finder, ret);
	if (err && err->kind != ERR_NOT_FOUND)
		return error__wrap(TAKE(err), "in the old binary");
	if (err)
		cli__note(cli, "in the old binary: %s", err->message);
	return NULL;
}

static struct inlining_totals inlining__count(const struct inlining *inlining)
{
	struct inlining_totals totals = {};

	vec__for_each(copy, &inlining->copies) {
		totals.nr_inlined += copy->site.is_inlined;
		totals.nr_bodies += !copy->site.is_inlined;
		totals.nr_clones += !copy->site.is_inlined && !copy->is_part &&
				    !copy->has_own_name && copy->site.symbol;
		totals.nr_failed += checked_copy__has_failed(copy);
	}
	return totals;
}

static void warn_of_symbol(const struct verification *found, struct cli *cli)
{
	const struct inlining_totals *totals = &found->totals;

	if (totals->nr_inlined)
		cli__warn(cli, "a probe on the symbol %s alone would miss %zu inlined call%s",
			  found->function, totals->nr_inlined, plural(totals->nr_inlined));
	if (totals->nr_clones)
		cli__warn(cli,
			  "a probe on the symbol %s alone would miss %zu clone%s with another name",
			  found->function, totals->nr_clones, plural(totals->nr_clones));
}

static void add_example(struct strbuf *examples, size_t *count, const struct source_frame *caller)
{
	if (*count < MAX_EXAMPLES)
		strbuf__printf(examples, "%sin %s at %s:%" PRIu32, *count ? ", " : "",
			       caller->function, caller->file ?: "??", caller->line);
	else if (*count == MAX_EXAMPLES)
		strbuf__puts(examples, ", ...");
	++*count;
}

/* NULL if the function is as expected; otherwise how it is not. */
static struct error *check_expectation(const struct verification *found, const char *in_caller)
{
	bool wants_inlined = strcmp(found->expected, "inlined") == 0;
	SCOPED(strbuf) struct strbuf examples = {};
	size_t count = 0;

	vec__for_each(call, &found->inlining->calls) {
		if (wants_inlined)
			add_example(&examples, &count, &call->site.source);
	}
	vec__for_each(copy, &found->inlining->copies) {
		if (!wants_inlined && copy->site.is_inlined)
			add_example(&examples, &count, copy->site.inlined_at);
	}
	if (count)
		return error__new(ERR_MISMATCH, "%zu call%s of %s %s %s: %s", count, plural(count),
				  found->function, count == 1 ? "is" : "are",
				  wants_inlined ? "not inlined" : "inlined",
				  strbuf__text(&examples));
	if (wants_inlined && !found->totals.nr_inlined)
		return error__new(ERR_MISMATCH, "%s is not inlined %s%s", found->function,
				  in_caller ? "in " : "anywhere", in_caller ?: "");
	return NULL;
}

static struct error *tally_runs(const struct inlining *inlining, const struct tracer *tracer,
				struct copy_runs *runs, struct doubt *total)
{
	SCOPED(hashmap) struct hashmap by_instance = {};
	size_t number = 0;

	for (size_t i = 0; i < inlining->copies.len; i++)
		TRY(hashmap__set(&by_instance, inlining->copies.items[i].site.instance, &runs[i]));
	vec__for_each(probe, &tracer__plan(tracer)->probes) {
		vec__for_each(site, &probe->sites) {
			struct copy_runs *copy = hashmap__get(&by_instance, site->instance);

			copy->is_probed |= site->role != ROLE_COMPANION;
			copy->doubt = tracing__doubt(tracer);
			copy->count += tracer__count(tracer, number++);
		}
		vec__for_each(site, &probe->skipped) {
			struct copy_runs *copy = hashmap__get(&by_instance, site->instance);

			copy->missing = site->reason;
			TRY(doubt__add_skipped(&copy->doubt, site->reason,
					       plan_site__waypoint(site), &inlining->plan->arena));
		}
	}
	for (size_t i = 0; i < inlining->copies.len; i++)
		doubt__add(total, runs[i].doubt);
	return NULL;
}

static struct error *count_runs(const struct verify_options *options, struct cli *cli,
				struct inlining *inlining, struct verification *found)
{
	struct plan *plan = inlining->plan;
	struct copy_runs *runs = arena__array(&plan->arena, struct copy_runs, inlining->copies.len);
	SCOPED(tracer) struct tracer *tracer = NULL;

	TRY_ALLOC(found->runs = runs);
	if (!inlining->copies.len)
		return error__new(ERR_NOT_FOUND,
				  "no copy is inlined in '%s', so there is none to count",
				  options->finder.in_caller ?: "any function");
	TRY(tracing__new_tracer(cli, &options->tracing, plan,
				(struct tracer_options){ .summary = &plain_summary }, &tracer));
	TRY(request__review(&(struct request){}, cli, tracer__plan(tracer), NULL));
	TRY(tracing__run(cli, &options->tracing, tracer, &(struct consumer){}));
	return tally_runs(inlining, tracer, runs, &found->doubt);
}

static struct error *verify__run(struct cli *cli, void *data)
{
	const struct verify_options *options = data;
	SCOPED(inlining) struct inlining *inlining = NULL, *old = NULL;
	SCOPED(vec) struct inlining_changes changes = {};
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(error) struct error *unexpected = NULL;
	struct verification found = { .expected = options->expected };
	struct target_options where = tracing__target(cli);

	TRY(check_usage(options, cli));
	TRY(probe_spec__parse(cli->operands.items[0], &spec));
	TRY(inspect(&where, spec, &options->finder, &inlining));
	vec__for_each(probe, &inlining->plan->probes)
		doubt__add(&found.doubt, probe->doubt);
	found.function = spec->point.function;
	found.inlining = inlining;
	found.totals = inlining__count(inlining);
	if (options->old_binary) {
		TRY(inspect_old(options, cli, spec, inlining->plan->target->kind, &old));
		TRY(inlining__diff(old, inlining, &changes));
		found.changes = &changes;
	}
	if (options->live)
		TRY(count_runs(options, cli, inlining, &found));
	if (options->expected)
		unexpected = check_expectation(&found, options->finder.in_caller);
	found.is_as_expected = !unexpected;
	TRY(verification__print(&found, cli));
	fflush(cli->out);
	if (!options->expected && !options->old_binary)
		warn_of_symbol(&found, cli);
	if (!inlining->copies.len && !inlining->calls.len && options->finder.in_caller)
		cli__warn(cli, "'%s' neither inlines nor calls %s", options->finder.in_caller,
			  found.function);
	if (unexpected)
		cli__print_error(cli, unexpected);
	if (!verification__passes(&found))
		cli->status = STATUS_CHECK_FAILED;
	return NULL;
}

const struct command verify_command = {
	.name = "verify",
	.summary = "check a function's copies and its inlining against the machine code",
	.operands = "FUNC",
	.min_operands = 1,
	.max_operands = 1,
	.description =
		"Lists the copies of FUNC and the direct calls that are left. Each copy must start at an\n"
		"instruction, lie in its function's symbol, and be called from a line that exists.\n"
		"Exits with 3 if a check or --expect fails. --live needs root, and counts in the whole\n"
		"system, one process (-p), or COMMAND and its children.\n",
	.examples = "dwprobe verify -k vmlinux tcp_sequence\n"
		    "dwprobe verify -x ./prog --expect inlined --in main_loop checksum\n"
		    "dwprobe verify -x ./prog --diff ./prog.old '*'\n"
		    "dwprobe verify -x ./prog --live checksum -- ./prog\n",
	.takes_target = true,
	.takes_child = true,
	.formats = TEXT_OR_JSON,
	.options = verify_table,
	.options_size = sizeof(struct verify_options),
	.run = verify__run,
};
