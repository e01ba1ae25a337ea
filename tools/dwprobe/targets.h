/* All that the specs of one run may be in: programs, their libraries, and the kernel. */
#pragma once

#include "probe/finder.h"
#include "tools/dwprobe/cli.h"

/* A zeroed one is ready. */
struct targets {
	VEC(struct candidate) candidates;
	struct finder *finder;
	struct cli *cli;
	struct hashmap noted; /* the specs that were said to be in the kernel */
};

/* Without a @scope, there is only cli->target. */
struct error *targets__init(struct targets *targets, struct cli *cli,
			    const struct scope_of_run *scope);
/* Also serves SCOPED(targets). */
void targets__cleanup(struct targets *targets);

/* As finder__resolve(). If it is nowhere, the error is that of the first place. */
struct error *targets__resolve(struct targets *targets, const struct probe_spec *spec,
			       const struct finder_options *options, struct plan *plan);
