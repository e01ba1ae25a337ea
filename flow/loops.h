/* Dominance and loops in a flow graph. Blocks go by their numbers. */
#pragma once

#include "flow/code.h"
#include "lib/arena.h"

#define NO_BLOCK UINT32_MAX

struct dominators {
	uint32_t *parent;   /* the nearest dominator; NO_BLOCK for a block that is never reached */
	uint32_t *order;    /* reverse post-order: forward edges go up */
	uint32_t *earliest; /* the lowest order of a block that one or more edges lead to */
	/* In an order of the tree, a block and those that it dominates are in a row. */
	uint32_t *tree_order, *tree_size;
	bool may_loop; /* some block may */
};

struct error *dominators__init(struct dominators *dominators, const struct code *code,
			       struct arena *arena);
/* Whether every path from the entry to @block passes @above. A block dominates itself. */
bool dominators__dominate(const struct dominators *dominators, uint32_t above, uint32_t block);
/* False only if control cannot come back to the block. */
static inline bool dominators__may_repeat(const struct dominators *dominators, uint32_t block)
{
	return dominators->earliest[block] <= dominators->order[block];
}

/* False only if no path goes from the one instruction to the other. */
bool dominators__may_lead(const struct dominators *dominators, const struct insn *from,
			  const struct insn *to);

/* Marks each block that @from reaches, or that reaches it, without entering a marked one. */
struct error *code__flood(const struct code *code, uint32_t from, bool backwards, bool *marked);

static inline const struct insn *block__first(const struct code *code, const struct block *block)
{
	return &code->insns[block->first];
}

static inline const struct insn *block__last(const struct code *code, const struct block *block)
{
	return &code->insns[block->first + block->nr_insns - 1];
}

static inline struct addr_range block__range(const struct code *code, const struct block *block)
{
	const struct insn *last = block__last(code, block);

	return (struct addr_range){ block__first(code, block)->addr,
				    { last->addr.v + last->size } };
}
