#include "flow/writers.h"

#include "flow/loops.h"

/* Looks back from before @insn to the start of its block. *@ret is NULL if none writes there. */
static struct error *block__last_writer(const struct code *code, const struct block *block,
					const struct insn *insn, unsigned int reg,
					const struct insn **ret)
{
	for (*ret = NULL; !*ret && insn-- > block__first(code, block);) {
		struct insn_effects effects;

		TRY(code__effects(code, insn, &effects));
		if (effects.regs_written & REG_BIT(reg))
			*ret = insn;
	}
	return NULL;
}

struct error *code__find_writers(const struct code *code, const struct insn *insn, unsigned int reg,
				 struct writers *ret)
{
	SCOPED(heap) bool *is_seen = calloc(code->nr_blocks, sizeof(*is_seen));
	const struct block *block = code__block_of(code, insn);
	SCOPED(vec) VEC(uint32_t) pending = {};

	TRY_ALLOC(is_seen);
	for (;; insn = block__last(code, block) + 1) {
		const struct insn *writer;

		TRY(block__last_writer(code, block, insn, reg, &writer));
		if (writer)
			TRY(vec__push(ret, writer));
		ret->has_entry |= !writer && block == &code->blocks[code->entry_block];
		array__for_each(edge, block->preds, writer ? 0 : block->nr_preds) {
			if (!is_seen[edge->block])
				TRY(vec__push(&pending, edge->block));
			is_seen[edge->block] = true;
		}
		if (!pending.len)
			return NULL;
		block = &code->blocks[pending.items[--pending.len]];
	}
}
