/* Decodes the operations of a DWARF expression. libdw 0.188 rejects some that gcc emits. */
#pragma once

#include "lib/reader.h"

struct opcode {
	uint8_t atom; /* GNU spellings and short forms become the general DWARF 5 one */
	uint64_t first, second;
	struct bytes block;
};

/* False at an unknown or cut-off operation. @offset_size is the unit's. */
bool opcode__read(struct reader *reader, unsigned int offset_size, struct opcode *ret);
