/* A forward data-flow analysis, which carries a state along every edge until none changes. */
#include "flow/build/values.h"

#include "flow/build/state.h"

struct analysis {
	const struct code *code;
	const struct operation *ops;
	struct traced_state *entering; /* for each block */
	bool *is_pending;
};

static void flow_along(struct analysis *analysis, struct traced_state state, size_t last,
		       const struct edge *edge)
{
	struct traced_state *entering = &analysis->entering[edge->block];
	const struct code *code = analysis->code;
	bool is_join = code->blocks[edge->block].nr_preds > 1 || edge->block == code->entry_block;

	traced_state__branch(&state, last, analysis->ops[last].kind, edge->kind == EDGE_JUMP);
	/* Every cycle has a join, and values at a join only lose detail, so this ends. */
	if (!is_join || !entering->is_reached)
		*entering = state;
	else if (!traced_state__merge(entering, &state, code->nr_insns + edge->block))
		return;
	analysis->is_pending[edge->block] = true;
}

/* The state before the block's last instruction. */
static struct traced_state run_to_last(const struct analysis *analysis, uint32_t index)
{
	const struct block *block = &analysis->code->blocks[index];
	struct traced_state state = analysis->entering[index];

	for (size_t i = block->first; i + 1 < block->first + block->nr_insns; i++)
		traced_state__step(&state, analysis->code, i, &analysis->ops[i]);
	return state;
}

static void settle(struct analysis *analysis)
{
	const struct code *code = analysis->code;

	traced_state__enter(&analysis->entering[code->entry_block], dso__arch(code->dso));
	analysis->is_pending[code->entry_block] = true;
	for (bool busy = true; busy;) {
		busy = false;
		for (uint32_t i = 0; i < code->nr_blocks; i++) {
			const struct block *block = &code->blocks[i];
			size_t last = block->first + block->nr_insns - 1;
			struct traced_state state;

			if (!analysis->is_pending[i])
				continue;
			analysis->is_pending[i] = false;
			busy = true;
			state = run_to_last(analysis, i);
			traced_state__step(&state, code, last, &analysis->ops[last]);
			array__for_each(edge, block->succs, block->nr_succs)
				flow_along(analysis, state, last, edge);
		}
	}
}

struct error *code__trace_values(const struct code *code, const struct operation *ops,
				 struct jump_list *jumps)
{
	SCOPED(heap) struct traced_state *entering = calloc(code->nr_blocks, sizeof(*entering));
	SCOPED(heap) bool *is_pending = calloc(code->nr_blocks, sizeof(*is_pending));
	struct analysis analysis = { code, ops, entering, is_pending };

	TRY_ALLOC(entering && is_pending);
	settle(&analysis);
	vec__for_each(jump, jumps) {
		struct traced_state state = run_to_last(&analysis, jump->insn->block);

		traced_state__describe(&state, code, &ops[jump->insn - code->insns], jump);
	}
	return NULL;
}
