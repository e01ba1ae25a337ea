/*
 * Between an exclusive load and its store, a probe makes the store fail, and the code tries again
 * for ever. The kernel does not check uprobes for that, and kprobes only by address.
 */
#include "flow/build/builder.h"

struct index_stack {
	VEC_FIELDS(uint32_t);
};

static struct error *push_predecessors(const struct code *code, uint32_t index,
				       struct index_stack *pending)
{
	const struct block *block = code__block_of(code, &code->insns[index]);

	if (index != block->first)
		return vec__push(pending, index - 1);
	array__for_each(edge, block->preds, block->nr_preds) {
		const struct block *from = &code->blocks[edge->block];

		TRY(vec__push(pending, from->first + from->nr_insns - 1));
	}
	return NULL;
}

struct error *builder__refuse_atomic_sequences(struct builder *builder)
{
	SCOPED(vec) struct index_stack pending = {};
	struct code *code = builder->code;

	for (uint32_t i = 0; i < code->nr_insns; i++) {
		if (code->insns[i].atomic == ATOMIC_STORE_EXCLUSIVE)
			TRY(push_predecessors(code, i, &pending));
	}
	while (pending.len) {
		uint32_t index = pending.items[--pending.len];
		struct insn *insn = &code->insns[index];

		/* The load is refused already, and so ends the search. */
		if (insn->uprobe == REFUSAL_ATOMIC)
			continue;
		insn->kprobe = insn->uprobe = REFUSAL_ATOMIC;
		TRY(push_predecessors(code, index, &pending));
	}
	return NULL;
}
