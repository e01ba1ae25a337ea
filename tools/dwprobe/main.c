#include <string.h>

#include "lib/memory.h"
#include "lib/suggest.h"
#include "tools/dwprobe/command.h"
#include "tools/dwprobe/tracing.h"
#include "tools/dwprobe/version.h"

static void print_help(FILE *out)
{
	fputs("Usage: dwprobe COMMAND [OPTION...] [ARGUMENT...]\n\n"
	      "Turns source lines, functions and inlined calls into kprobes and uprobes.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = all_commands; *command; command++)
		fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  dwprobe lines -x ./prog parse_header\n"
	      "  dwprobe def -k vmlinux 'fs/read_write.c:564 count'\n"
	      "  dwprobe trace -x ./prog 'parse_header len' -- ./prog\n\n"
	      "'dwprobe COMMAND --help' describes a command; 'dwprobe --version' gives the version.\n"
	      "Exit status: 0 done, 1 cannot be done, 2 bad usage, 3 a check failed.\n",
	      out);
}

static struct error *print_to_stdout(void (*print)(FILE *out))
{
	struct output output;

	TRY(output__open(&output, NULL));
	print(output.stream);
	return output__close(&output, true);
}

static struct error *run_named(struct cli *cli, int argc, char **argv)
{
	struct suggestions suggestions = { .wanted = argv[0] };
	struct error *err;

	for (const struct command *const *command = all_commands; *command; command++) {
		if (strcmp((*command)->name, argv[0]) != 0) {
			suggestions__offer(&suggestions, (*command)->name);
			continue;
		}
		err = command__run(*command, cli, argc, argv);
		if (err && err->kind == ERR_USAGE && !err->hint)
			err = error__hint(err, "see 'dwprobe %s --help'", argv[0]);
		return err;
	}
	if (argv[0][0] == '-')
		err = error__new(ERR_USAGE, "a command must come before '%s'", argv[0]);
	else
		err = suggestions__hint(&suggestions,
					error__new(ERR_USAGE, "unknown command '%s'", argv[0]));
	return error__hint(err, "'dwprobe --help' lists the commands");
}

static struct error *run(struct cli *cli, int argc, char **argv)
{
	const char *first = argv[0];

	if (strcmp(first, "--version") == 0 || strcmp(first, "version") == 0)
		return print_to_stdout(version__print);
	if (strcmp(first, "help") != 0 && strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0)
		return run_named(cli, argc, argv);
	if (argc == 1)
		return print_to_stdout(print_help);
	return run_named(cli, 2, (char *[]){ argv[1], (char *)"--help", NULL });
}

static void report(struct cli *cli, struct error *err)
{
	if (!err)
		return;
	cli__print_error(cli, err);
	cli->status =
		err->kind == ERR_USAGE || err->kind == ERR_SPEC ? STATUS_USAGE : STATUS_FAILED;
	error__delete(err);
}

int main(int argc, char **argv)
{
	struct cli cli = { .signal_fd = -1 };

	memory__speed_up_heap();
	/* Keeps each diagnostic whole when a traced command shares stderr. */
	setlinebuf(stderr);
	if (argc < 2) {
		print_help(stderr);
		return STATUS_USAGE;
	}
	report(&cli, run(&cli, argc - 1, argv + 1));
	report(&cli, tracing__finish_command(&cli));
	vec__cleanup(&cli.operands);
	return cli.status;
}
