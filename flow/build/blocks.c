/* From links between instructions to basic blocks and their edges. */
#include "flow/build/builder.h"
#include "flow/loops.h"

static bool ends_block(const struct insn_notes *notes, const struct insn *insn)
{
	return !notes->falls_through || notes->has_links || notes->exit != EXIT_NONE ||
	       insn->flow == FLOW_BRANCH;
}

static struct error *split(struct builder *builder)
{
	struct code *code = builder->code;
	size_t count = 0;

	for (size_t i = 0; i < code->nr_insns; i++) {
		if (!i || builder->notes[i].is_target || code->insns[i].addr.v == code->entry.v ||
		    ends_block(&builder->notes[i - 1], &code->insns[i - 1]))
			count++;
		code->insns[i].block = count - 1;
	}
	free(code->blocks);
	TRY_ALLOC(code->blocks = calloc(MAX(count, 1), sizeof(*code->blocks)));
	code->nr_blocks = count;
	for (size_t i = 0; i < code->nr_insns; i++) {
		struct block *block = &code->blocks[code->insns[i].block];

		if (!block->nr_insns++)
			block->first = i;
		block->exit = builder->notes[i].exit;
	}
	code->entry_block = code__insn_at(code, code->entry)->block;
	return NULL;
}

/* Each block owns a slice of code->edges, sized beforehand. */
static void append_edge(struct code *code, const struct edge *slice, uint32_t *len,
			struct edge edge)
{
	code->edges[slice - code->edges + (*len)++] = edge;
}

static void add_successor(struct code *code, struct block *from, struct edge edge)
{
	array__for_each(known, from->succs, from->nr_succs) {
		/* Both ways of a branch count even if they meet at once; other repeats do not. */
		if (known->block == edge.block &&
		    (edge.kind != EDGE_JUMP || known->kind == EDGE_JUMP))
			return;
	}
	append_edge(code, from->succs, &from->nr_succs, edge);
}

static struct error *add_successors(struct builder *builder)
{
	struct code *code = builder->code;
	size_t used = 0;

	free(code->edges);
	TRY_ALLOC(code->edges =
			  calloc(2 * (code->nr_blocks + builder->links.len), sizeof(*code->edges)));
	vec__for_each(link, &builder->links)
		code->blocks[code->insns[link->from].block].nr_succs++;
	for (uint32_t i = 0; i < code->nr_blocks; i++) {
		struct block *block = &code->blocks[i];

		block->succs = code->edges + used;
		used += block->nr_succs + 1;
		block->nr_succs = 0;
		if (builder->notes[block->first + block->nr_insns - 1].falls_through)
			add_successor(code, block, (struct edge){ i + 1, EDGE_NEXT });
	}
	vec__for_each(link, &builder->links)
		add_successor(code, &code->blocks[code->insns[link->from].block],
			      (struct edge){ code->insns[link->to].block, link->kind });
	return NULL;
}

static void add_predecessors(struct builder *builder)
{
	struct code *code = builder->code;
	size_t used = code->nr_blocks + builder->links.len;

	array__for_each(block, code->blocks, code->nr_blocks) {
		array__for_each(edge, block->succs, block->nr_succs)
			code->blocks[edge->block].nr_preds++;
	}
	array__for_each(block, code->blocks, code->nr_blocks) {
		block->preds = code->edges + used;
		used += block->nr_preds;
		block->nr_preds = 0;
	}
	for (uint32_t i = 0; i < code->nr_blocks; i++) {
		array__for_each(edge, code->blocks[i].succs, code->blocks[i].nr_succs) {
			struct block *to = &code->blocks[edge->block];

			append_edge(code, to->preds, &to->nr_preds, (struct edge){ i, edge->kind });
		}
	}
}

static bool is_filler(const struct code *code, const struct block *block)
{
	array__for_each(insn, code->insns + block->first, block->nr_insns) {
		if (!insn->is_nop && insn->flow != FLOW_TRAP)
			return false;
	}
	return true;
}

struct error *builder__make_blocks(struct builder *builder)
{
	struct code *code = builder->code;
	SCOPED(heap) bool *seen = NULL;

	TRY(split(builder));
	TRY(add_successors(builder));
	TRY_ALLOC(seen = calloc(code->nr_blocks, sizeof(*seen)));
	TRY(code__flood(code, code->entry_block, false, seen));
	for (size_t i = 0; i < code->nr_blocks; i++) {
		struct block *block = &code->blocks[i];

		block->reachable = seen[i];
		block->is_padding = !seen[i] && is_filler(code, block);
		if (block->is_padding)
			block->nr_succs = 0;
	}
	add_predecessors(builder);
	return NULL;
}

/*
 * Compilers leave code after a trap or a call that they did not know to be final, and without
 * optimisation a jump after a jump. Nothing else is taken to be dead.
 */
bool block__is_leftover(const struct code *code, const struct block *block)
{
	const struct block *before = block;

	if (block->nr_insns == 1 && code->insns[block->first].flow == FLOW_JUMP)
		return true;
	do {
		if (before-- == code->blocks)
			return false;
	} while (before->is_padding);
	return before->exit == EXIT_NEVER_RETURNS;
}

static void refuse_suspects(struct builder *builder, const struct block *block)
{
	for (size_t i = block->first; i < block->first + block->nr_insns; i++) {
		if (builder->notes[i].is_suspect)
			builder->code->insns[i].kprobe = builder->code->insns[i].uprobe =
				REFUSAL_UNDECODABLE;
	}
}

struct error *builder__explain_unreachable(struct builder *builder)
{
	struct code *code = builder->code;
	SCOPED(heap) bool *is_dead = calloc(code->nr_blocks, sizeof(*is_dead));

	TRY_ALLOC(is_dead);
	for (uint32_t i = 0; i < code->nr_blocks; i++) {
		const struct block *block = &code->blocks[i];

		if (block->reachable)
			continue;
		refuse_suspects(builder, block);
		if (!block->is_padding && !is_dead[i] && block__is_leftover(code, block))
			TRY(code__flood(code, i, false, is_dead));
	}
	for (uint32_t i = 0; i < code->nr_blocks; i++) {
		const struct block *block = &code->blocks[i];

		if (!block->reachable && !block->is_padding && !is_dead[i])
			return builder__incomplete(builder, "code with no known way in",
						   code->insns[block->first].addr);
	}
	return NULL;
}
