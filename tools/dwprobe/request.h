/* From specs or a stored plan to a plan: the step that def, sites, add and trace share. */
#pragma once

#include "probe/emit/tracefs/tracefs.h"
#include "probe/finder.h"
#include "tools/dwprobe/cli.h"
#include "trace/summary/summary.h"

/* For a command's description. */
#define SPEC_HELP                                                                               \
	"A SPEC is one argument: '[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...'\n"            \
	"  POINT  FUNC[@FILE], FUNC:LINE, FUNC:LABEL, FUNC+OFFSET, FUNC%return, FILE:LINE,\n"   \
	"         FUNC;PATTERN, FILE;PATTERN, 0xADDRESS or %sdt_PROVIDER:MARKER\n"              \
	"  VALUE  a C expression, with blanks only in brackets: p->m[i], ((struct s *)p)->m,\n" \
	"         (end - begin); or $params, $vars, $retval or %register\n"                     \
	"  TYPE   u8 to u64, s8 to s64, x8 to x64, string, string(LEN), hex(LEN), ip, mac,\n"   \
	"         errno, path, symbol or TYPE[COUNT]\n"

#define URETPROBE_HELP "probe a program's returns with uretprobes, which can crash it"

struct request {
	struct string_list spec_files;
	const char *plan_file;
	struct finder_options finder;
	/* These may be NULL. The plan gets the values that the first two read. */
	const struct filter *filter;
	const struct summary *summary;
	const char *end_spec;		  /* see plan_probe.ends_span */
	const struct scope_of_run *scope; /* see tools/dwprobe/targets.h */
	uint64_t max_probes;		  /* 0: no limit */
	bool strict;
};

/* OPT_GROUP(struct my_options, request, request_options, "Probes") */
extern const struct cli_option request_options[];

/* Resolves the operands and --specs against cli->target, or reads and checks --plan. */
struct error *request__plan(const struct request *request, struct cli *cli, struct plan **ret);

/* ERR_LIMIT, with the real count, if there are more sites than --max-probes allows. */
struct error *request__check_size(const struct request *request, const struct plan *plan);

/*
 * Tells the user of skipped sites, missing values, grades, caveats and notes. With @tracefs, what
 * tracefs cannot do counts as well. Fails if a probe is left with no site, or a requested value
 * with no site that has it; under --strict, if anything is missing.
 */
struct error *request__review(const struct request *request, struct cli *cli,
			      const struct plan *plan, const struct tracefs_plan *tracefs);

/* Once dwprobe has ended, nothing watches over the events that it added. */
void tracefs_plan__note_risks(const struct tracefs_plan *tracefs, struct cli *cli);
