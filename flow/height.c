#include "flow/height.h"

#include "flow/loops.h"
#include "lib/graph.h"

#define HEIGHT_UNSEEN INT64_MAX

static int64_t operation__move_stack(const struct operation *op, unsigned int sp, int64_t height)
{
	bool is_from_sp =
		op->result.kind == OPERAND_REG && op->result.reg == sp && op->left.reg == sp;
	bool is_by_constant = op->left.kind == OPERAND_REG && op->right.kind == OPERAND_CONST;

	if (!(op->effects.regs_written & REG_BIT(sp)))
		return height;
	if (is_from_sp && op->kind == OPERATION_ADDRESS && op->left.index == NO_REG)
		return height - (int32_t)op->left.value;
	if (is_from_sp && is_by_constant && op->kind == OPERATION_ADD)
		return height - (int32_t)op->right.value;
	if (is_from_sp && is_by_constant && op->kind == OPERATION_SUBTRACT)
		return height + (int32_t)op->right.value;
	return HEIGHT_UNKNOWN;
}

static struct error *code__pass_block(const struct code *code, const struct block *block,
				      int64_t *heights, int64_t *height)
{
	array__for_each(insn, block__first(code, block), block->nr_insns) {
		struct operation op;

		heights[insn - code->insns] = *height;
		if (*height == HEIGHT_UNKNOWN || insn->flow != FLOW_NEXT)
			continue;
		TRY(code__operation(code, insn, &op));
		*height = operation__move_stack(&op, dso__arch(code->dso)->sp, *height);
	}
	return NULL;
}

/* A block is passed at most twice: with a height, and once more if another way disagrees. */
static struct error *code__find_heights(const struct code *code, int64_t *heights)
{
	SCOPED(vec) struct node_list pending = {};

	array__for_each(height, heights, code->nr_insns)
		*height = HEIGHT_UNSEEN;
	heights[code->blocks[code->entry_block].first] = 0;
	TRY(vec__push(&pending, code->entry_block));
	while (pending.len) {
		const struct block *block = &code->blocks[pending.items[--pending.len]];
		int64_t height = heights[block->first];

		TRY(code__pass_block(code, block, heights, &height));
		array__for_each(edge, block->succs, block->nr_succs) {
			int64_t *next = &heights[code->blocks[edge->block].first];

			if (*next == height || *next == HEIGHT_UNKNOWN)
				continue;
			*next = *next == HEIGHT_UNSEEN ? height : HEIGHT_UNKNOWN;
			TRY(vec__push(&pending, edge->block));
		}
	}
	return NULL;
}

struct error *code__stack_height(const struct code *code, const struct insn *insn, int64_t *ret)
{
	struct code_memory *memory = code->memory;

	if (!memory->heights) {
		int64_t *heights = arena__array(&memory->arena, int64_t, code->nr_insns);

		TRY_ALLOC(heights);
		TRY(code__find_heights(code, heights));
		memory->heights = heights;
	}
	*ret = memory->heights[insn - code->insns];
	if (*ret == HEIGHT_UNSEEN)
		*ret = HEIGHT_UNKNOWN;
	return NULL;
}
