/*
 * The scheduler may start a line before an earlier one has finished. With markers the DWARF allows
 * for that; without them it gives what the earlier line has yet to overwrite.
 */
#pragma once

#include "dwarf/evaluate.h"
#include "dwarf/variable.h"
#include "probe/place.h"

/* Whether an earlier line still changes the variable after @place, which @moment describes. */
struct error *place__overtakes(const struct place *place, const struct moment *moment,
			       struct variable *variable, bool *ret);
