/* Holds a plan from elsewhere against this machine's binaries. It needs no debuginfo. */
#pragma once

#include "dso/target.h"
#include "probe/plan.h"

/*
 * Finds each binary where @options say, or else where the plan does, and points the plan at it.
 * ERR_MISMATCH for another build; ERR_REFUSED for a site that is not what the plan claims, or
 * unsafe.
 */
struct error *plan__check(struct plan *plan, const struct target_options *options);
