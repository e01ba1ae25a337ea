/* Where a function finds its parameters and leaves its results, by the rules of its language. */
#pragma once

#include "dwarf/variable.h"
#include "probe/place/place.h"

/* At an exit. Only Go has more than result 0. Its type is NULL where nothing describes it. */
struct error *place__result(const struct place *place, size_t number, struct arena *arena,
			    struct parameter *ret);
struct error *place__named_result(const struct place *place, struct variable *wanted,
				  struct arena *arena, struct location *ret);
/* At the body's first instruction. It is missing unless the convention is sure to hold. */
struct error *body__passed_location(struct body *body, struct variable *parameter,
				    struct arena *arena, struct location *ret);
