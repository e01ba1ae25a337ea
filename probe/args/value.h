/* What a spec's argument reads at one place. */
#pragma once

#include "probe/args/lookup.h"
#include "probe/spec/spec.h"

/*
 * Fills in @ret but for its name and text. Its type is the finder's own, not yet a plan's copy.
 * Errors carry a caret.
 */
struct error *value__resolve(struct lookup *lookup, const struct probe_spec *spec,
			     const struct spec_arg *arg, struct plan_arg *ret);
