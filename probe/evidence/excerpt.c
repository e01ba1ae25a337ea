#include "lib/search.h"
#include "probe/evidence/internal.h"

#define LONG_BLOCK 256 /* instructions */
/* How many marks are kept on each side of the copy's code, and at each end of the block. */
#define MARGIN 32

static struct error *survey__is_mark(const struct survey *survey, const struct insn *insn,
				     bool *ret)
{
	struct row_span rows = body__rows_at(survey->body, insn->addr);
	const struct code *code = survey->body->code;
	struct insn_effects effects;

	*ret = insn->flow != FLOW_NEXT || survey->clarity == CLARITY_PLAIN;
	row_span__for_each(row, rows)
		*ret |= survey->clarity == CLARITY_ROWS && row__starts_statement(row);
	if (*ret || survey->clarity != CLARITY_BLURRED)
		return NULL;
	TRY(code__effects(code, insn, &effects));
	*ret = effects__store_off_stack(&effects, dso__arch(code->dso));
	return NULL;
}

/* The instructions of @block at which there can be a firm station. */
static struct error *survey__marks(const struct survey *survey, const struct block *block,
				   const struct node_list **ret)
{
	uint64_t key = (uint64_t)block->first << 2 | survey->clarity;
	struct arena *arena = &survey->body->image->arena;
	SCOPED(vec) struct node_list marks = {};
	struct node_list *kept;

	*ret = hashmap__get(&survey->body->marks, key);
	if (*ret)
		return NULL;
	for (uint32_t number = block->first; number < block->first + block->nr_insns; number++) {
		bool is_mark;

		TRY(survey__is_mark(survey, &survey->body->code->insns[number], &is_mark));
		if (is_mark)
			TRY(vec__push(&marks, number));
	}
	TRY_ALLOC(*ret = kept = arena__copy(arena, &marks, 1, sizeof(marks)));
	TRY_ALLOC(kept->items = arena__copy_vec(arena, &marks));
	return hashmap__set(&survey->body->marks, key, kept);
}

/* Adds the instructions from @first to @last, and the marks around them. */
static struct error *node_list__add_stretch(struct node_list *list, const struct node_list *marks,
					    uint32_t first, uint32_t last)
{
	size_t before = PARTITION_POINT(i, marks->len, marks->items[i] < first);
	size_t after = PARTITION_POINT(i, marks->len, marks->items[i] <= last);

	for (uint32_t number = first; number <= last; number++)
		TRY(vec__push(list, number));
	for (size_t i = before - MIN(before, MARGIN); i < MIN(after + MARGIN, marks->len); i++)
		TRY(vec__push(list, marks->items[i]));
	return NULL;
}

/* Statements without code lie at the end of a range too. */
static struct error *survey__add_range(const struct survey *survey, const struct block *block,
				       struct addr_range range, const struct node_list *marks,
				       struct node_list *list)
{
	const struct insn *insns = block__first(survey->body->code, block);
	size_t first = PARTITION_POINT(i, block->nr_insns, insns[i].addr.v < range.start.v);
	size_t end = PARTITION_POINT(i, block->nr_insns, insns[i].addr.v <= range.end.v);

	return first < end ? node_list__add_stretch(list, marks, block->first + first,
						    block->first + end - 1) :
			     NULL;
}

struct error *survey__excerpt(const struct survey *survey, const struct block *block,
			      const struct instant_list *entries, struct node_list *insns)
{
	const struct scope *scope = &survey->copy->scope;
	uint32_t last = block->first + block->nr_insns - 1;
	const struct node_list *marks;

	if (block->nr_insns <= LONG_BLOCK || !survey->copy->caller)
		return node_list__add_stretch(insns, &(struct node_list){}, block->first, last);
	TRY(survey__marks(survey, block, &marks));
	TRY(node_list__add_stretch(insns, marks, block->first, block->first));
	TRY(node_list__add_stretch(insns, marks, last, last));
	array__for_each(range, scope->ranges, scope->nr_ranges)
		TRY(survey__add_range(survey, block, *range, marks, insns));
	vec__for_each(entry, entries)
		TRY(survey__add_range(survey, block,
				      (struct addr_range){ entry->addr, entry->addr }, marks,
				      insns));
	vec__sort_unique(insns, compare_nodes);
	return NULL;
}
