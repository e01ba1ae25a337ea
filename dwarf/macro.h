/* The macros that a compiler lists with -g3. */
#pragma once

#include "dwarf/instance.h"
#include "lib/hashmap.h"

/*
 * Maps the name of each object-like macro that is defined on a line of @instance to its text.
 * Any other name maps to nothing, or to itself.
 */
struct error *instance__macros(struct instance *instance, const char *file, uint32_t line,
			       struct hashmap *ret, struct arena *arena);
