/* Turns specs into a plan. Every command that shows or places probes comes through here. */
#pragma once

#include "dso/target.h"
#include "probe/plan/plan.h"
#include "probe/spec/spec.h"

/* What an option reads, and no spec need capture. The finder fills in how that went. */
struct tested_value {
	struct spec_arg arg;
	const struct spec_arg *operand; /* see plan_arg.operand */
	bool is_set_aside;		/* the sites to come do not need it */
	bool is_understood;
	struct error *why_not;
};

static inline struct plan_arg tested_value__start_arg(const struct tested_value *tested)
{
	return (struct plan_arg){ .is_hidden = true,
				  .operand = tested->operand,
				  .has_cast = !tested->operand || tested->arg.showing.has_format };
}

/* The field that @operand names, or else the hidden value that stands for it; or NULL. */
const struct plan_arg *plan_site__operand(const struct plan_site *site,
					  const struct spec_arg *operand);

struct finder_options {
	const char *in_caller; /* a glob on any frame of the inline chain */
	bool no_inlines;
	bool no_kretprobes;  /* %return gives the instructions that leave, in the kernel too */
	bool uretprobes;     /* and in a program it gives a uretprobe, whatever harm that does */
	bool with_frames;    /* give each site its plan_site.frame */
	bool with_globals;   /* $vars also takes the variables of the unit */
	bool with_lines;     /* fill in plan_arg.lines */
	bool with_offsets;   /* fill in plan_arg.offsets; they and the lines are tracefs's */
	bool with_members;   /* fill in plan_arg.members: what "." or "->" can be followed by */
	bool shows_plainly;  /* strings and containers are their members, as tracefs needs them */
	bool for_report;     /* keep going where no site can be probed, or has a requested value */
	bool is_one_of_many; /* so the index is worth building at once */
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
/* Later specs are looked up in @target. The numbers of copies stay unique. */
void finder__switch(struct finder *finder, struct target *target);
/* Another target, which lasts as long as the finder. Equal -x files give the same one. */
struct error *finder__open_target(struct finder *finder, const struct target_options *options,
				  struct target **ret);
void finder__delete(struct finder *finder);
DEFINE_SCOPED(finder)

/* Appends the probes for @spec to @plan. On failure it has the same probes as before. */
struct error *finder__resolve(struct finder *finder, const struct probe_spec *spec,
			      const struct finder_options *options, struct plan *plan);

struct tracepoint_field {
	const char *name, *type; /* of an array, the type of its elements */
	uint32_t offset, size;
	uint32_t count; /* of an array's elements, if that is fixed */
	bool is_signed;
	/* It only says where its array is: counted from the record, or from its own end. */
	bool is_dynamic, is_relative;
};

/* One of the kernel's own events, as tracefs describes it. */
struct tracepoint {
	const char *group, *name;
	const struct tracepoint_field *fields;
	size_t nr_fields;
};

struct tracepoint_list {
	VEC_FIELDS(struct tracepoint);
};

/* The same for a spec whose point names these. The target is the kernel, which gives the types. */
struct error *finder__resolve_tracepoints(struct finder *finder, const struct probe_spec *spec,
					  const struct tracepoint_list *tracepoints,
					  const struct finder_options *options, struct plan *plan);
