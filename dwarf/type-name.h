/* Types as C declares them: their names, and the dimensions of arrays. */
#pragma once

#include "dwarf/die.h"
#include "lib/strbuf.h"

#define MAX_DIMENSIONS 16

/* As C would declare the same memory: the last varies fastest. A count of 0 is unknown. */
struct dimensions {
	uint64_t counts[MAX_DIMENSIONS];
	unsigned int len;
};

struct error *die_dimensions(Dwarf_Die *array, struct dimensions *ret);
/* Appends the name of @type, whose address is NULL for void. */
void die_spell_type(Dwarf_Die type, struct strbuf *out);
