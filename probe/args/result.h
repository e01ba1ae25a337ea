/* Where a function leaves its results, by the calling convention of its language. */
#pragma once

#include "dwarf/variable.h"
#include "probe/place/place.h"

/* The first result, at an exit. Its type is NULL where nothing describes it. */
struct error *place__result(const struct place *place, struct arena *arena, struct parameter *ret);
struct error *place__named_result(const struct place *place, struct variable *wanted,
				  struct arena *arena, struct location *ret);
