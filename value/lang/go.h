/* Goroutines, whose stacks move. These give NULL when memory runs out. */
#pragma once

#include "value/expr.h"

/* The address of the running one's structure, in code that the Go compiler made. */
const struct expr *go__goroutine(const struct arch *arch, const char *producer,
				 struct arena *arena);
const struct expr *goroutine__stack_top(const struct expr *goroutine, struct arena *arena);
/* Where @pointer, a value from the function's entry, would point by now. */
const struct expr *goroutine__move_pointer(const struct expr *goroutine, const struct expr *pointer,
					   struct arena *arena);
