/* Holds a plan from elsewhere against this machine's binaries. It needs no debuginfo. */
#pragma once

#include "probe/finder.h"

/*
 * Finds each binary where @options say, or else where the plan does, and points the plan at it.
 * ERR_MISMATCH for another build; ERR_REFUSED for a site that is not what the plan claims, or
 * unsafe. Then adapts the sites; see probe/stored/adapt.h.
 */
struct error *plan__check(struct plan *plan, const struct target_options *options,
			  const struct finder_options *wanted);
