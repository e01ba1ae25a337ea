/* Checks what a value reads from memory against the stores that fill that memory. */
#pragma once

#include "dwarf/variable.h"
#include "probe/args/check/vicinity.h"

/*
 * Makes @value what it would be if the stores near the place ran in the order of the source, or
 * marks it missing. It starts from the local @variable, or from none. The loads in @settled
 * stay as they are, and those of the result join them.
 */
struct error *vicinity__settle_loads(const struct vicinity *vicinity, const struct moment *moment,
				     struct variable *variable, struct hashmap *settled,
				     struct value *value);

/* False if no way to the place stores to the local's stack slot, or takes its address. */
struct error *place__may_have_set(const struct place *place, struct variable *variable,
				  uint32_t size, bool *ret);
