/* What the parts of `dwprobe probe` share. */
#pragma once

#include "probe/finder.h"
#include "tools/dwprobe/cli.h"
#include "tools/dwprobe/perf-probe/name-filter.h"

/* perf exits with 256 less an errno, and with this for bad usage. */
#define PERF_STATUS_USAGE 129
#define PERF_STATUS(errnum) (256 - (errnum))

/* Each is the letter of its option. */
enum perf_action {
	PERF_NO_ACTION,
	PERF_ADD = 'a',
	PERF_DEFINE = 'D',
	PERF_DELETE = 'd',
	PERF_LIST = 'l',
	PERF_LINES = 'L',
	PERF_VARS = 'V',
	PERF_FUNCS = 'F',
};

/* The value of one of the action's options, with the -x or -m that goes with it. */
struct perf_request {
	const char *text;
	const char *exec, *module;
};

struct perf_options {
	enum perf_action action;
	VEC(struct perf_request) requests;
	const char *value; /* of the last option that names the action */
	struct target_options target;
	const char *filter;
	uint64_t max_probes;
	pid_t target_ns;
	bool force, dry_run, cache, bootconfig, externs, range, no_inlines, uretprobes;
	bool demangle, demangle_kernel;
	bool verbose, quiet, help;
};

struct perf_run {
	struct cli *cli;
	struct perf_options options;
	bool advises;	    /* on a terminal, or with -v */
	bool cause_is_told; /* by perf_run__fail() */

	/* The binary of the request at hand. */
	const struct perf_request *opened_for;
	struct target *target;
	struct finder *finder;
	struct arena arena;
};

extern const struct cli_option perf_option_table[];

/* ERR_USAGE has perf's wording. @set binds perf_option_table to @options. */
struct error *perf_options__parse(struct perf_options *options, const struct option_set *set,
				  int argc, char **argv, struct arena *arena);

/* Sets run->target and run->finder. */
struct error *perf_run__open(struct perf_run *run, const struct perf_request *request);
bool perf_run__has_dwarf(const struct perf_run *run);
/* The filters that the action's options gave, joined by "|"; or else @fallback. */
struct error *perf_run__filter(struct perf_run *run, const char *fallback,
			       const struct name_filter **ret);
/* Prints perf's own line for the failure @err, in place of its message, and passes it on. */
RETURNS_ERROR PRINTF(3, 4) struct error *perf_run__fail(struct perf_run *run, struct error *err,
							const char *fmt, ...);

struct error *perf_run__add(struct perf_run *run); /* also -D */
struct error *perf_run__delete(struct perf_run *run);
struct error *perf_run__list(struct perf_run *run);
struct error *perf_run__show_lines(struct perf_run *run);
struct error *perf_run__show_vars(struct perf_run *run);
struct error *perf_run__show_funcs(struct perf_run *run);
