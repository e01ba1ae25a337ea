/* Turns specs into a plan. Every command that shows or places probes comes through here. */
#pragma once

#include "dso/target.h"
#include "probe/plan.h"
#include "probe/spec.h"

struct finder_options {
	const char *in_caller; /* a glob on any frame of the inline chain */
	bool no_inlines;
	bool return_at_exits; /* never use a kretprobe or uretprobe */
	bool with_globals;    /* $vars also takes the variables of the unit */
	bool with_lines;      /* fill in plan_arg.lines */
	bool with_offsets;    /* fill in plan_arg.offsets; they and the lines are tracefs's */
	bool with_members;    /* fill in plan_arg.members: what "." or "->" can be followed by */
	bool for_report;      /* keep going where no site can be probed, or has a requested value */
};

struct finder;

/* The target must outlive the finder. Plans outlive both. */
struct error *finder__new(struct target *target, struct finder **ret);
void finder__delete(struct finder *finder);
DEFINE_SCOPED(finder)

/* Appends the probes for @spec to @plan. On failure it has the same probes as before. */
struct error *finder__resolve(struct finder *finder, const struct probe_spec *spec,
			      const struct finder_options *options, struct plan *plan);
