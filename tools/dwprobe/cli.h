/* What a command is, and what it is given. Each has a cmd/NAME.c, and a line in commands.h. */
#pragma once

#include "dso/target.h"
#include "lib/text.h"
#include "tools/dwprobe/options.h"
#include "tools/dwprobe/output.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE, /* ERR_USAGE and ERR_SPEC */
	STATUS_CHECK_FAILED,
};

enum output_format {
	OUTPUT_TEXT,
	OUTPUT_JSON,
	OUTPUT_TRACEFS,
	OUTPUT_BOOTCONFIG,
	OUTPUT_BPFTRACE,
	OUTPUT_HTML,
	OUTPUT_FOLDED,
	NR_OUTPUT_FORMATS,
};

#define FORMAT_BIT(format) (1u << (format))
#define TEXT_OR_JSON (FORMAT_BIT(OUTPUT_TEXT) | FORMAT_BIT(OUTPUT_JSON))

struct cli {
	const struct option_set *options;
	struct string_list operands;
	char **child; /* the command after "--", ending with NULL; or NULL */

	struct workload *workload; /* that command, once a tracer has it */
	int signal_fd;		   /* then, see signals__hold() */
	bool stops_workload;	   /* at the end, instead of waiting for it */
	int workload_status;

	/*
	 * Results go here: stdout or the -o file; see output.h. Write errors are reported when the
	 * command returns; a long one should watch ferror().
	 */
	FILE *out;
	struct output *output;
	enum output_format format;
	bool format_given;
	bool color; /* whether @out takes it */

	bool quiet; /* no notes or progress */
	bool shows_progress;
	struct target_options target; /* with its reporter set */
	/* All that -x and -p name, if the command takes several. @target has the first of each. */
	struct string_list execs;
	struct pid_list pids;
	int status; /* the exit status, if the command returns no error */
};

#define ANY_NUMBER SIZE_MAX

struct command {
	const char *name;
	const char *summary;  /* one line, for the list of commands */
	const char *operands; /* "SPEC..." */
	size_t min_operands, max_operands;
	const char *description; /* whole lines */
	const char *examples;	 /* whole lines, which the help indents */

	bool takes_target;    /* -k, -m, -x, -p and the rest of cli.target */
	bool takes_several;   /* -x and -p repeat, and go with -k and -m */
	bool takes_child;     /* otherwise what follows "--" counts as operands */
	unsigned int formats; /* FORMAT_BIT()s for --format */
	enum output_format default_format;

	/* Its own options; run() gets a zeroed structure of this size, filled in by them. */
	const struct cli_option *options;
	size_t options_size;
	struct error *(*run)(struct cli *cli, void *options);
	/* Instead of run(), for a command with another tool's syntax. It has no common options. */
	struct error *(*run_words)(struct cli *cli, int argc, char **argv);
};

/* Diagnostics, on stderr. Their text is escaped. */
PRINTF(2, 3) void cli__note(struct cli *cli, const char *fmt, ...);
PRINTF(2, 3) void cli__warn(struct cli *cli, const char *fmt, ...);
/* For a command that goes on after an error; one that it returns is printed for it. */
void cli__print_error(struct cli *cli, const struct error *err);
struct reporter cli__reporter(struct cli *cli);

enum color {
	COLOR_RESET,
	COLOR_BOLD,
	COLOR_DIM,
	COLOR_RED,
	COLOR_GREEN,
	COLOR_YELLOW,
	COLOR_CYAN,
};

/* Switches the colour of cli->out, if it takes any. */
void cli__set_color(const struct cli *cli, enum color color);
bool terminal__takes_color(int fd);
