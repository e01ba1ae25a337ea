#include "flow/loops.h"

struct visit {
	uint32_t block;
	uint32_t next_edge;
};

/* Fills the end of @sorted, and gives the number of its first item. */
static struct error *code__reverse_post_order(const struct code *code, uint32_t *order,
					      uint32_t *sorted, size_t *ret)
{
	SCOPED(vec) VEC(struct visit) stack = {};
	size_t first = code->nr_blocks;

	order[code->entry_block] = 0;
	TRY(vec__push(&stack, (struct visit){ code->entry_block, 0 }));
	while (stack.len) {
		struct visit *top = vec__last(&stack);
		const struct block *block = &code->blocks[top->block];
		uint32_t next;

		if (top->next_edge == block->nr_succs) {
			sorted[--first] = top->block;
			order[top->block] = first;
			stack.len--;
			continue;
		}
		next = block->succs[top->next_edge++].block;
		if (order[next] == NO_BLOCK) {
			order[next] = 0;
			TRY(vec__push(&stack, (struct visit){ next, 0 }));
		}
	}
	*ret = first;
	return NULL;
}

static uint32_t dominators__common(const struct dominators *dominators, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (dominators->order[a] > dominators->order[b])
			a = dominators->parent[a];
		else
			b = dominators->parent[b];
	}
	return a;
}

/* A block comes after its dominators in @sorted. */
static void dominators__number_tree(struct dominators *dominators, const uint32_t *sorted,
				    size_t count)
{
	uint32_t *size = dominators->tree_size, *place = dominators->tree_order;

	/* Each block first notes how much of its parent's row its later siblings take. */
	for (size_t i = count; i-- > 1;) {
		place[sorted[i]] = size[dominators->parent[sorted[i]]];
		size[dominators->parent[sorted[i]]] += ++size[sorted[i]];
	}
	size[*sorted]++;
	for (size_t i = 1; i < count; i++)
		place[sorted[i]] += place[dominators->parent[sorted[i]]] + 1;
}

static struct error *dominators__find_earliest(struct dominators *dominators,
					       const struct code *code, const uint32_t *sorted,
					       size_t count)
{
	SCOPED(vec) VEC(uint32_t) pending = {};

	array__for_each(target, sorted, count) {
		TRY(vec__push(&pending, *target));
		while (pending.len) {
			const struct block *block = &code->blocks[pending.items[--pending.len]];

			array__for_each(edge, block->preds, block->nr_preds) {
				if (dominators->earliest[edge->block] != NO_BLOCK)
					continue;
				dominators->earliest[edge->block] = dominators->order[*target];
				TRY(vec__push(&pending, edge->block));
			}
		}
	}
	return NULL;
}

struct error *dominators__init(struct dominators *dominators, const struct code *code,
			       struct arena *arena)
{
	SCOPED(heap) uint32_t *sorted = calloc(code->nr_blocks, sizeof(*sorted));
	struct dominators own = {
		.parent = arena__array(arena, uint32_t, code->nr_blocks),
		.order = arena__array(arena, uint32_t, code->nr_blocks),
		.earliest = arena__array(arena, uint32_t, code->nr_blocks),
		.tree_order = arena__array(arena, uint32_t, code->nr_blocks),
		.tree_size = arena__array(arena, uint32_t, code->nr_blocks),
	};
	size_t first;

	TRY_ALLOC(sorted && own.parent && own.order && own.earliest && own.tree_order &&
		  own.tree_size);
	memset(own.earliest, 0xff, code->nr_blocks * sizeof(*own.earliest));
	memset(own.parent, 0xff, code->nr_blocks * sizeof(*own.parent));
	memset(own.order, 0xff, code->nr_blocks * sizeof(*own.order));
	TRY(code__reverse_post_order(code, own.order, sorted, &first));
	own.parent[code->entry_block] = code->entry_block;
	for (bool changed = true; changed;) {
		changed = false;
		for (size_t i = first + 1; i < code->nr_blocks; i++) {
			const struct block *block = &code->blocks[sorted[i]];
			uint32_t parent = NO_BLOCK;

			array__for_each(edge, block->preds, block->nr_preds) {
				if (own.parent[edge->block] != NO_BLOCK)
					parent = parent == NO_BLOCK ?
							 edge->block :
							 dominators__common(&own, parent,
									    edge->block);
			}
			changed |= own.parent[sorted[i]] != parent;
			own.parent[sorted[i]] = parent;
		}
	}
	dominators__number_tree(&own, sorted + first, code->nr_blocks - first);
	TRY(dominators__find_earliest(&own, code, sorted + first, code->nr_blocks - first));
	for (uint32_t i = 0; i < code->nr_blocks; i++)
		own.may_loop |= !code->blocks[i].is_padding && dominators__may_repeat(&own, i);
	*dominators = own;
	return NULL;
}

bool dominators__dominate(const struct dominators *dominators, uint32_t above, uint32_t block)
{
	if (dominators->parent[block] == NO_BLOCK)
		return above == block;
	return dominators->tree_order[block] - dominators->tree_order[above] <
	       dominators->tree_size[above];
}

bool dominators__may_lead(const struct dominators *dominators, const struct insn *from,
			  const struct insn *to)
{
	return (from->block == to->block && from <= to) ||
	       dominators->order[from->block] == NO_BLOCK ||
	       dominators->earliest[from->block] <= dominators->order[to->block];
}

struct error *code__flood(const struct code *code, uint32_t from, bool backwards, bool *marked)
{
	SCOPED(vec) VEC(uint32_t) pending = {};

	if (!marked[from])
		TRY(vec__push(&pending, from));
	marked[from] = true;
	while (pending.len) {
		const struct block *block = &code->blocks[pending.items[--pending.len]];
		const struct edge *edges = backwards ? block->preds : block->succs;
		size_t nr_edges = backwards ? block->nr_preds : block->nr_succs;

		array__for_each(edge, edges, nr_edges) {
			if (!marked[edge->block])
				TRY(vec__push(&pending, edge->block));
			marked[edge->block] = true;
		}
	}
	return NULL;
}
