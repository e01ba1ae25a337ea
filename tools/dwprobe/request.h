/* From specs or a stored plan to a plan: the step that def, sites, add and trace share. */
#pragma once

#include "probe/emit-tracefs.h"
#include "probe/finder.h"
#include "tools/dwprobe/cli.h"

struct request {
	struct string_list spec_files;
	const char *plan_file;
	struct finder_options finder;
	uint64_t max_probes; /* 0: no limit */
	bool strict;
};

/* OPT_GROUP(struct my_options, request, request_options, "Probes") */
extern const struct cli_option request_options[];

/* Resolves the operands and --specs against cli->target, or reads and checks --plan. */
struct error *request__plan(const struct request *request, struct cli *cli, struct plan **ret);

/*
 * Tells the user of skipped sites, missing values, caveats and notes. With @tracefs, what tracefs
 * cannot do counts as well. Fails if a probe is left with no site, or a requested value with no
 * site that has it; under --strict, if anything is missing.
 */
struct error *request__review(const struct request *request, struct cli *cli,
			      const struct plan *plan, const struct tracefs_plan *tracefs);
