#include "tools/dwprobe/command.h"

#include <string.h>

const struct command *const all_commands[] = {
#define COMMAND(name) &name##_command,
#include "tools/dwprobe/commands.h"
#undef COMMAND
	NULL,
};

static const char *const format_names[NR_OUTPUT_FORMATS] = {
	[OUTPUT_TEXT] = "text",		[OUTPUT_JSON] = "json",
	[OUTPUT_TRACEFS] = "tracefs",	[OUTPUT_BOOTCONFIG] = "bootconfig",
	[OUTPUT_BPFTRACE] = "bpftrace", [OUTPUT_HTML] = "html",
	[OUTPUT_FOLDED] = "folded",
};

const struct cli_option target_option_table[] = {
	OPT_STRING(struct target_options, vmlinux, 'k', "vmlinux", "FILE",
		   "a kernel image with debuginfo (default: the running kernel)"),
	OPT_STRING(struct target_options, module, 'm', "module", "MODULE",
		   "a kernel module, by name or path"),
	OPT_STRING(struct target_options, exec, 'x', "exec", "FILE",
		   "a program or library, by path or name"),
	OPT_PID(struct target_options, pid, 'p', "pid", "PID",
		"a running process, with its libraries"),
	OPT_STRING(struct target_options, source_dir, 's', "source", "DIR",
		   "where the sources are"),
	OPT_STRING(struct target_options, symfs, 0, "symfs", "DIR",
		   "try absolute paths under this root first"),
	OPT_STRING(struct target_options, prefix_map, 0, "prefix-map", "OLD=NEW",
		   "read sources below OLD from NEW; join several with ':'"),
	OPT_STRING(struct target_options, guestmount, 0, "guestmount", "DIR",
		   "a guest kernel, by its mounted root with /proc and /sys"),
	OPT_STRING(struct target_options, guestkallsyms, 0, "guestkallsyms", "FILE",
		   "a guest kernel, by a copy of its /proc/kallsyms"),
	OPT_FLAG(struct target_options, no_cache, 0, "no-cache",
		 "neither read nor write the index cache"),
	{},
};

/* They take the place of those above. */
static const struct cli_option several_table[] = {
	OPT_LIST(struct cli, execs, 'x', "exec", "FILE",
		 "a program or library, by path or name; repeats"),
	OPT_PIDS(struct cli, pids, 'p', "pid", "PID,...",
		 "running processes, with their libraries; repeats"),
	{},
};

/* The options that every command has. */
struct common_options {
	const char *output;
	unsigned int format;
	bool quiet;
	bool help;
};

static const struct cli_option common_table[] = {
	OPT_STRING(struct common_options, output, 'o', "output", "FILE", "write the results here"),
	OPT_FLAG(struct common_options, quiet, 'q', "quiet", "print no notes or progress"),
	OPT_FLAG(struct common_options, help, 'h', "help", "show this help"),
	{},
};

/* A command's formats, with its default first. */
struct format_menu {
	enum output_format formats[NR_OUTPUT_FORMATS];
	const char *names[NR_OUTPUT_FORMATS + 1];
};

static struct format_menu command__formats(const struct command *command)
{
	struct format_menu menu = { { command->default_format },
				    { format_names[command->default_format] } };
	size_t len = 1;

	for (enum output_format format = 0; format < NR_OUTPUT_FORMATS; format++) {
		if (format != command->default_format && command->formats & FORMAT_BIT(format)) {
			menu.formats[len] = format;
			menu.names[len++] = format_names[format];
		}
	}
	return menu;
}

void command__print_help(const struct command *command, const struct option_set *set, FILE *out)
{
	fprintf(out, "Usage: dwprobe %s [OPTION...]%s%s%s\n\n%s", command->name,
		command->operands ? " " : "", command->operands ?: "",
		command->takes_child ? " [-- COMMAND...]" : "", command->description);
	option_set__print(set, out);
	fputs("\nExamples:\n", out);
	for (const char *line = command->examples; *line;) {
		int len = (int)strcspn(line, "\n");

		fprintf(out, "%s%.*s\n", len ? "  " : "", len, line);
		line += len + (line[len] != '\0');
	}
}

static struct error *command__take_operands(const struct command *command, struct cli *cli,
					    char **rest)
{
	/* An unset variable after "--" must not turn into tracing the whole system. */
	if (command->takes_child && rest && !*rest)
		return error__new(ERR_USAGE, "no command follows '--'");
	if (command->takes_child)
		cli->child = TAKE(rest);
	for (; rest && *rest; rest++)
		TRY(vec__push(&cli->operands, *rest));
	if (cli->operands.len < command->min_operands)
		return error__new(ERR_USAGE, "%s needs %s", command->name, command->operands);
	if (cli->operands.len > command->max_operands)
		return error__new(ERR_USAGE, "unexpected argument '%s'",
				  cli->operands.items[command->max_operands]);
	return NULL;
}

static struct error *command__take_target(const struct command *command, struct cli *cli)
{
	struct target_options *target = &cli->target;

	if (command->takes_several) {
		target->exec = cli->execs.len ? *cli->execs.items : NULL;
		target->pid = cli->pids.len ? *cli->pids.items : 0;
	} else if ((target->vmlinux || target->module) && target->exec) {
		return error__new(ERR_USAGE, "-x names a program, so it cannot go with -%c",
				  target->vmlinux ? 'k' : 'm');
	}
	return NULL;
}

/* The first error wins. */
static struct error *finish_output(struct cli *cli, struct error *err)
{
	struct error *write_err =
		output__close(TAKE(cli->output), !err && cli->status != STATUS_FAILED);

	if (!err)
		return write_err;
	error__delete(write_err);
	return err;
}

/* All the options of a command, and what they fill. It must not move. */
struct command_options {
	void *own;
	struct common_options common;
	struct format_menu menu;
	struct cli_option format_table[2];
	struct option_set set;
};

static struct error *command_options__init(struct command_options *options,
					   const struct command *command, struct cli *cli)
{
	struct option_set *set = &options->set;

	TRY_ALLOC(options->own = calloc(1, command->options_size ?: 1));
	options->common.format = NR_OUTPUT_FORMATS;
	options->menu = command__formats(command);
	options->format_table[0] = (struct cli_option)OPT_CHOICE(
		struct common_options, format, "format", options->menu.names, "the output");
	TRY(option_set__add(set, command->options, options->own, "Options"));
	if (command->takes_target)
		TRY(option_set__add(set, target_option_table, &cli->target, "Target"));
	for (const struct cli_option *option = several_table;
	     command->takes_several && option->kind; option++) {
		vec__for_each(bound, set) {
			if (bound->option->letter == option->letter)
				*bound =
					(struct bound_option){ option, (char *)cli + option->offset,
							       .heading = bound->heading };
		}
	}
	if (command->formats)
		TRY(option_set__add(set, options->format_table, &options->common, "Output"));
	return command->run_words ? NULL :
				    option_set__add(set, common_table, &options->common, "Output");
}

static void command_options__cleanup(struct command_options *options)
{
	option_set__cleanup(&options->set);
	free(options->own);
}

struct error *command__show_options(const struct command *command, option_visitor *visit,
				    void *data)
{
	struct cli unused = {};
	SCOPED(command_options) struct command_options options = {};

	TRY(command_options__init(&options, command, &unused));
	return visit(&options.set, data);
}

struct error *command__run(const struct command *command, struct cli *cli, int argc, char **argv)
{
	SCOPED(command_options) struct command_options options = {};
	const struct common_options *common = &options.common;
	struct output output;
	char **rest;

	if (command->run_words)
		return command->run_words(cli, argc, argv);
	TRY(command_options__init(&options, command, cli));
	TRY(option_set__parse(&options.set, argc, argv, &cli->operands, &rest));
	if (common->help) {
		TRY(output__open(&output, NULL));
		command__print_help(command, &options.set, output.stream);
		return output__close(&output, true);
	}
	TRY(command__take_operands(command, cli, rest));
	TRY(command__take_target(command, cli));

	TRY(output__open(&output, common->output));
	cli->options = &options.set;
	cli->out = output.stream;
	cli->output = &output;
	cli->format_given = common->format != NR_OUTPUT_FORMATS;
	cli->format = options.menu.formats[cli->format_given ? common->format : 0];
	cli->color = cli->format == OUTPUT_TEXT && terminal__takes_color(output.fd);
	cli->quiet = common->quiet;
	cli->target.reporter = cli__reporter(cli);
	return finish_output(cli, command->run(cli, options.own));
}
