/* Go takes a value apart into its numbers and pointers, and gives each a register of its own. */
#pragma once

#include "value/location.h"
#include "value/type.h"

/* How many of each kind the values so far have taken. */
struct go_registers {
	const struct arch *arch;
	size_t nr_general, nr_vector;
};

/* Places the next value. One that goes on the stack is given as missing. */
struct error *go_registers__assign(struct go_registers *registers, struct type *type,
				   struct arena *arena, struct location *ret);

/* Go's DWARF lists the pieces of a structure without the padding between them. This adds it. */
struct error *location__pad_for_go(struct location *location, struct type *type,
				   struct arena *arena);
