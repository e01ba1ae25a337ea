/* Turns specs into a plan. Every command that shows or places probes comes through here. */
#pragma once

#include "dso/target.h"
#include "probe/plan/plan.h"
#include "probe/spec/spec.h"

/* What a filter tests, and no spec captures. The finder fills in how that went. */
struct tested_value {
	struct spec_arg arg;
	bool is_understood;
	struct error *why_not;
};

struct finder_options {
	const char *in_caller; /* a glob on any frame of the inline chain */
	bool no_inlines;
	bool no_kretprobes; /* %return gives the instructions that leave, in the kernel too */
	bool uretprobes;    /* and in a program it gives a uretprobe, whatever harm that does */
	bool with_frames;   /* give each entry and exit its plan_site.frame */
	bool with_globals;  /* $vars also takes the variables of the unit */
	bool with_lines;    /* fill in plan_arg.lines */
	bool with_offsets;  /* fill in plan_arg.offsets; they and the lines are tracefs's */
	bool with_members;  /* fill in plan_arg.members: what "." or "->" can be followed by */
	bool shows_plainly; /* strings and containers are their members, as tracefs needs them */
	bool for_report;    /* keep going where no site can be probed, or has a requested value */
	/* Each site gets these as hidden values, wherever they mean something. */
	struct tested_value *tested;
	size_t nr_tested;
};

static inline bool finder_options__take_return_probe(const struct finder_options *options,
						     const struct dso *dso)
{
	return dso__kind(dso) == DSO_USER ? options->uretprobes : !options->no_kretprobes;
}

struct finder;

/* The target must outlive the finder. Plans outlive both. */
struct error *finder__new(struct target *target, struct finder **ret);
void finder__delete(struct finder *finder);
DEFINE_SCOPED(finder)

/* Appends the probes for @spec to @plan. On failure it has the same probes as before. */
struct error *finder__resolve(struct finder *finder, const struct probe_spec *spec,
			      const struct finder_options *options, struct plan *plan);
