/* `perf probe`'s options, messages and exit statuses, over the finder of the other commands. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "dso/search/search.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/output.h"
#include "tools/dwprobe/perf-probe/perf-probe.h"
#include "tools/dwprobe/request.h"

static const struct perf_task {
	enum perf_action action;
	struct error *(*run)(struct perf_run *run);
	const char *goal; /* what perf says that it "Failed to" do */
} tasks[] = {
	{ PERF_ADD, perf_run__add, "add events" },
	{ PERF_DEFINE, perf_run__add, "add events" },
	{ PERF_DELETE, perf_run__delete, "delete events" },
	{ PERF_LIST, perf_run__list, "show event list" },
	{ PERF_LINES, perf_run__show_lines, "show lines" },
	{ PERF_VARS, perf_run__show_vars, "show vars" },
	{ PERF_FUNCS, perf_run__show_funcs, "show functions" },
};

static void perf_run__close(struct perf_run *run)
{
	finder__delete(TAKE(run->finder));
	target__delete(TAKE(run->target));
}

static void perf_run__cleanup(struct perf_run *run)
{
	perf_run__close(run);
	vec__cleanup(&run->options.requests);
	arena__cleanup(&run->arena);
}

static struct error *perf_run__name_files(const struct perf_run *run)
{
	const struct search_report *report;
	const char *path;

	TRY(dso__search(target__main(run->target), &report));
	path = report->dwarf.path ?: report->symbols.path;
	if (path)
		text__printf(stderr, "Using %s for symbols\n", path);
	return NULL;
}

struct error *perf_run__open(struct perf_run *run, const struct perf_request *request)
{
	struct target_options options = run->options.target;
	struct error *err;

	if (run->target && request->exec == run->opened_for->exec &&
	    request->module == run->opened_for->module)
		return NULL;
	perf_run__close(run);
	run->opened_for = request;
	options.exec = request->exec;
	options.module = request->module;
	options.vmlinux = options.exec ? NULL : options.vmlinux;
	options.pid = options.exec ? run->options.target_ns : 0;
	err = target__new(&options, &run->target);
	if (err && options.exec && err->errnum == ENOENT)
		run->cli->status = PERF_STATUS_USAGE;
	TRY(err);
	if (run->options.verbose)
		TRY(perf_run__name_files(run));
	return finder__new(run->target, &run->finder);
}

bool perf_run__has_dwarf(const struct perf_run *run)
{
	const struct debug_file *file;
	SCOPED(error) struct error *err = dso__debug_file(target__main(run->target), &file);

	return !err;
}

struct error *perf_run__filter(struct perf_run *run, const char *fallback,
			       const struct name_filter **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	vec__for_each(request, &run->options.requests) {
		if (!request->text)
			continue;
		/* Alone, for a caret that points into what was typed. */
		TRY(name_filter__parse(&run->arena, request->text, ret));
		strbuf__printf(&text, "%s(%s )", text.len ? "|" : "", request->text);
	}
	TRY(strbuf__check(&text));
	return name_filter__parse(&run->arena, text.len ? text.text : fallback, ret);
}

struct error *perf_run__fail(struct perf_run *run, struct error *err, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf line = {};
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&line, fmt, args);
	va_end(args);
	text__printf(stderr, "%s\n", strbuf__text(&line));
	run->cause_is_told = true;
	return err;
}

static int error__perf_status(const struct error *err)
{
	switch (err->kind) {
	case ERR_USAGE:
	case ERR_SPEC:
		return PERF_STATUS_USAGE;
	case ERR_NO_MEMORY:
		return PERF_STATUS(ENOMEM);
	case ERR_NOT_FOUND:
	case ERR_NO_VARIABLE:
	case ERR_UNAVAILABLE:
	case ERR_REFUSED:
		return PERF_STATUS(ENOENT);
	case ERR_NO_DEBUGINFO:
	case ERR_MISMATCH:
		return PERF_STATUS(ENODATA);
	case ERR_UNSUPPORTED:
		return PERF_STATUS(ENOTSUP);
	case ERR_LIMIT:
		return PERF_STATUS(ERANGE);
	case ERR_EXISTS:
		return PERF_STATUS(EEXIST);
	case ERR_BUSY:
		return PERF_STATUS(EBUSY);
	case ERR_NO_MEMBER:
	case ERR_CORRUPT:
	case ERR_SYSTEM:
		break;
	}
	return PERF_STATUS(err->errnum ?: EINVAL);
}

/* Scripts look for these words to tell that a machine lacks debuginfo. */
static void perf_run__print_no_debuginfo(const struct perf_run *run)
{
	const struct perf_request *request = run->opened_for;

	if (request->exec)
		text__printf(stderr, "The %s file has no debug information.\n", request->exec);
	else
		text__printf(stderr, "Failed to find the path for %s%s\n",
			     request->module ? "the module " : "the kernel", request->module ?: "");
}

static void perf_run__print_error(const struct perf_run *run, const struct error *err)
{
	if (err->kind == ERR_NO_DEBUGINFO && run->opened_for)
		perf_run__print_no_debuginfo(run);
	if (err->kind == ERR_SPEC)
		text__printf(stderr, "Semantic error :%s\n", err->message);
	else if (!run->cause_is_told && !run->advises)
		text__printf(stderr, "%c%s\n", toupper((unsigned char)*err->message),
			     err->message + (*err->message != '\0'));
	if (run->advises)
		cli__print_error(run->cli, err);
}

static struct error *perf_run__act(struct perf_run *run, const struct perf_task *task)
{
	SCOPED(error) struct error *err = NULL, *write_err = NULL;
	struct cli *cli = run->cli;
	struct output output;

	/* Some warnings come from code that the other commands share, where -q spares them. */
	if (run->options.quiet && !freopen("/dev/null", "w", stderr))
		return error__system(errno, "cannot open /dev/null");
	run->advises = run->options.verbose || isatty(STDERR_FILENO);
	if (run->advises)
		run->options.target.reporter = cli__reporter(cli);
	TRY(output__open(&output, NULL));
	cli->out = output.stream;
	err = task->run(run);
	write_err = output__close(&output, !err);
	if (!err && !write_err)
		return NULL;
	perf_run__print_error(run, err ?: write_err);
	fprintf(stderr, "  Error: Failed to %s.\n", task->goal);
	cli->status = cli->status ?: error__perf_status(err ?: write_err);
	return NULL;
}

static struct error *print_help(const struct option_set *set)
{
	struct output output;

	TRY(output__open(&output, NULL));
	command__print_help(&probe_command, set, output.stream);
	return output__close(&output, true);
}

static struct error *probe__run(struct cli *cli, int argc, char **argv)
{
	SCOPED(perf_run) struct perf_run run = { .cli = cli };
	SCOPED(option_set) struct option_set set = {};
	SCOPED(error) struct error *err = NULL;

	TRY(option_set__add(&set, perf_option_table, &run.options, "Options"));
	err = perf_options__parse(&run.options, &set, argc, argv, &run.arena);
	if (err) {
		text__printf(stderr, " Error: %s\n", err->message);
		fputs(" Usage: see 'dwprobe probe --help'\n", stderr);
		cli->status = error__perf_status(err);
		return NULL;
	}
	if (run.options.help)
		return print_help(&set);
	if (run.options.verbose && run.options.quiet) {
		fputs("  Error: -v and -q are exclusive.\n", stderr);
		cli->status = PERF_STATUS(EINVAL);
		return NULL;
	}
	array__for_each(task, tasks, ARRAY_SIZE(tasks)) {
		if (task->action == run.options.action)
			return perf_run__act(&run, task);
	}
	command__print_help(&probe_command, &set, stderr);
	cli->status = PERF_STATUS_USAGE;
	return NULL;
}

const struct command probe_command = {
	.name = "probe",
	.summary = "stand in for perf probe, with its options and output",
	.operands = "[SPEC]",
	.description =
		"Takes the options of perf probe, prints its shapes and exits with its statuses. Advice\n"
		"appears only on a terminal or with -v. A filter is globs joined by !, &, | and ( ).\n"
		"\n" SPEC_HELP,
	.examples = "dwprobe probe -L vfs_read\n"
		    "dwprobe probe -V vfs_read:12 --range\n"
		    "dwprobe probe -x ./prog -a 'slow=main.c:17 order->count'\n"
		    "dwprobe probe -d 'probe_prog:*'\n",
	.options = perf_option_table,
	.options_size = sizeof(struct perf_options),
	.run_words = probe__run,
};
