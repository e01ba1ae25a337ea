/* From a place to a plan's site: its values, a safe instruction to probe, and its names. */
#pragma once

#include "probe/args/arguments.h"

struct site_builder {
	struct arena *arena;	     /* the plan's */
	struct arguments *arguments; /* NULL for sites without values */
	struct hashmap *instance_numbers;
	bool with_frames; /* see finder_options */
};

/* Adds the site to the probe's sites or to its skipped ones, with a companion if it needs one. */
struct error *site_builder__add(struct site_builder *builder, const struct place *place,
				struct plan_probe *probe);
/* The site that site_builder__add() would add. */
struct error *site_builder__draft(struct site_builder *builder, const struct place *place,
				  struct plan_site *ret);
/* Gives the site the number of the copy that has the key @copy in site_builder.instance_numbers. */
struct error *plan_site__number(struct plan_site *site, uint64_t copy, struct hashmap *numbers);
/* Moves a finished site, which lies in @body, if it is refused where it is; or sets its reason. */
struct error *plan_site__make_safe(struct plan_site *site, struct body *body, struct arena *arena);
