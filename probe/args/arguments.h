/* All the values that a spec asks for, at one place after another. */
#pragma once

#include "probe/args/value.h"
#include "probe/finder.h"

struct arguments {
	const struct probe_spec *spec;
	struct arena *arena; /* the plan's */
	const struct finder_options *options;
	struct error **errors; /* for each of the spec's: the first reason that it meant nothing */
	bool *understood;      /* for each: whether it meant something at any place */
	struct unfolder types;
};

struct error *arguments__init(struct arguments *arguments, const struct probe_spec *spec,
			      const struct finder_options *options, struct arena *arena);
void arguments__cleanup(struct arguments *arguments);

/* Sets the site's args. One that means nothing at this place is UNAVAIL_NOT_IN_SCOPE. */
struct error *arguments__resolve(struct arguments *arguments, const struct place *place,
				 struct plan_site *site);
/* The error of the first one that meant nothing anywhere. */
struct error *arguments__check(struct arguments *arguments);
