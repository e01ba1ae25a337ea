/* The memory that a probe reads along with the registers, since the code will act on it. */
#pragma once

#include "probe/path/blocks.h"

/* The operand of a comparison, with the rest of its word, or the target of a call. */
struct peek {
	const struct insn *insn; /* NULL if there is none */
	int64_t offset;		 /* from the operand's address */
	uint8_t size;
	const struct expr *value; /* at the probe */
};

/* For the last such operand in @node, which has its probe. */
struct error *block_copy__find_peek(const struct block_copy *copy, const struct block_node *node,
				    struct arena *arena, struct peek *ret);
