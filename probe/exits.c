#include "probe/exits.h"

#include "probe/entries.h"

/* For a block from which control leaves the whole body. */
static struct error *exits__add_last(struct body *body, struct instance *instance,
				     const struct block *block, bool has_retval,
				     struct place_list *list)
{
	const struct insn *insn = block__last(body->code, block);
	struct branch_test test;
	struct place place;

	if (block->exit == EXIT_NONE || block->exit == EXIT_NEVER_RETURNS)
		return NULL;
	TRY(place__init_at_insn(&place, body, instance, ROLE_EXIT, insn, insn));
	place.has_retval = has_retval && block->exit == EXIT_RETURN;
	place.guard = insn->flow == FLOW_BRANCH ? GUARD_TAKEN : GUARD_NONE;
	if (block->exit == EXIT_UNKNOWN ||
	    (place.guard && !code__branch_test(body->code, insn, &test)))
		place.reason = REFUSAL_UNPAIRED;
	return vec__push(list, place);
}

static struct error *exits__of_body(struct body *body, bool at_instructions,
				    struct place_list *list)
{
	size_t before = list->len;
	struct place place;
	bool has_retval;

	TRY(place__init(&place, body, body->instance, ROLE_EXIT, body->entry));
	if (place.reason)
		return vec__push(list, place);
	TRY(body__keeps_result(body, &has_retval));
	/* A return probe at the head of a loop would be set up again in each turn. */
	at_instructions |= code__block_of(body->code, place.insn)->nr_preds > 0;
	if (!at_instructions)
		TRY(body__may_unwind(body, &at_instructions));
	if (!at_instructions) {
		place.is_return_probe = true;
		place.has_retval = has_retval;
		return vec__push(list, place);
	}
	TRY(body__read_lines(body));
	array__for_each(block, body->code->blocks, body->code->nr_blocks) {
		if (block->reachable || body->code->incomplete)
			TRY(exits__add_last(body, body->instance, block, has_retval, list));
	}
	place.reason = REFUSAL_NEVER_RETURNS;
	return list->len > before ? NULL : vec__push(list, place);
}

/* What is known of each instruction, about one inlined copy. */
enum {
	IS_ENTRY = 1 << 0,
	IS_RUNNING = 1 << 1, /* reached from an entry */
	IS_AHEAD = 1 << 2,   /* code of the copy is still to come, before it is entered again */
	IS_SHARED = 1 << 3,  /* also reached when no call is under way */
};

struct extent {
	struct body *body;
	struct instance *instance;
	const struct code *code;
	uint8_t *flags;
	VEC(uint32_t) pending;
};

static void extent__cleanup(struct extent *extent)
{
	free(extent->flags);
	vec__cleanup(&extent->pending);
}

static bool extent__holds(const struct extent *extent, uint32_t index)
{
	return (extent->flags[index] & (IS_RUNNING | IS_AHEAD | IS_SHARED)) ==
	       (IS_RUNNING | IS_AHEAD);
}

static struct error *extent__mark(struct extent *extent, uint32_t index, unsigned int flag)
{
	if (extent->flags[index] & flag)
		return NULL;
	extent->flags[index] |= flag;
	return vec__push(&extent->pending, index);
}

/* Spreads @flag from the pending instructions, but never across an entry. */
static struct error *extent__spread(struct extent *extent, unsigned int flag, bool backwards)
{
	const struct code *code = extent->code;

	while (extent->pending.len) {
		uint32_t index = extent->pending.items[--extent->pending.len];
		const struct block *block = code__block_of(code, &code->insns[index]);
		bool at_end = &code->insns[index] ==
			      (backwards ? block__first : block__last)(code, block);
		size_t nr_next = !at_end ? 1 : backwards ? block->nr_preds : block->nr_succs;

		for (size_t i = 0; i < nr_next && !(backwards && extent->flags[index] & IS_ENTRY);
		     i++) {
			uint32_t next = backwards ? index - 1 : index + 1;

			if (at_end && backwards)
				next = block__last(code, &code->blocks[block->preds[i].block]) -
				       code->insns;
			else if (at_end)
				next = code->blocks[block->succs[i].block].first;
			if (backwards || !(extent->flags[next] & IS_ENTRY))
				TRY(extent__mark(extent, next, flag));
		}
	}
	return NULL;
}

static struct error *extent__measure(struct extent *extent, const struct place_list *entries)
{
	const struct code *code = extent->code;
	uint32_t start = code->blocks[code->entry_block].first;

	vec__for_each(entry, entries) {
		extent->flags[entry->insn - code->insns] |= IS_ENTRY;
		TRY(extent__mark(extent, entry->insn - code->insns, IS_RUNNING));
	}
	TRY(extent__spread(extent, IS_RUNNING, false));
	for (uint32_t i = 0; i < code->nr_insns; i++) {
		if (!code->insns[i].is_nop &&
		    scope__contains(&extent->instance->scope, code->insns[i].addr))
			TRY(extent__mark(extent, i, IS_AHEAD));
	}
	TRY(extent__spread(extent, IS_AHEAD, true));
	if (!(extent->flags[start] & IS_ENTRY))
		TRY(extent__mark(extent, start, IS_SHARED));
	return extent__spread(extent, IS_SHARED, false);
}

/* Whether going from @from to @to ends a call. Coming to the entry again starts the next. */
static bool extent__is_left(const struct extent *extent, const struct insn *from,
			    const struct insn *to, bool entry_loops)
{
	uint32_t target = to - extent->code->insns;

	return extent__holds(extent, from - extent->code->insns) &&
	       (!extent__holds(extent, target) ||
		(extent->flags[target] & IS_ENTRY && !entry_loops));
}

/* The exits that lead to the start of @block. */
static struct error *extent__add_edges(struct extent *extent, const struct block *block,
				       bool entry_loops, struct place_list *list)
{
	SCOPED(heap) bool *leaves = calloc(block->nr_preds + 1, sizeof(*leaves));
	const struct code *code = extent->code;
	const struct insn *to = block__first(code, block), *last_own = NULL;
	size_t nr_leaving = 0;
	struct place place;

	TRY_ALLOC(leaves);
	for (uint32_t i = 0; i < block->nr_preds; i++) {
		const struct insn *from = block__last(code, &code->blocks[block->preds[i].block]);

		leaves[i] = extent__is_left(extent, from, to, entry_loops);
		nr_leaving += leaves[i];
		last_own = leaves[i] ? from : last_own;
	}
	if (!nr_leaving)
		return NULL;
	TRY(place__init_at_insn(&place, extent->body, extent->instance, ROLE_EXIT, to, last_own));
	place.point.view = place.point.last_view = 0;
	if ((extent->flags[block->first] & (IS_AHEAD | IS_ENTRY)) == IS_AHEAD)
		place.caveat =
			"the copy ends in code that other paths share, and the probe fires before that code";
	if (nr_leaving == block->nr_preds && block != &code->blocks[code->entry_block])
		return vec__push(list, place);
	return place__split_over_edges(&place, leaves, REFUSAL_UNPAIRED, list);
}

static struct error *extent__add_exits(struct extent *extent, bool entry_loops,
				       struct place_list *list)
{
	const struct code *code = extent->code;
	struct place place;

	array__for_each(block, code->blocks, code->nr_blocks) {
		TRY(extent__add_edges(extent, block, entry_loops, list));
		array__for_each(insn, block__first(code, block), block->nr_insns - 1) {
			if (!extent__is_left(extent, insn, insn + 1, false))
				continue;
			TRY(place__init_at_insn(&place, extent->body, extent->instance, ROLE_EXIT,
						insn + 1, insn));
			place.point.view = place.point.last_view = 0;
			TRY(vec__push(list, place));
		}
		if (extent__holds(extent, block->first + block->nr_insns - 1))
			TRY(exits__add_last(extent->body, extent->instance, block, false, list));
	}
	return NULL;
}

/* Some exits without the others would make calls seem never to return. */
static struct error *exits__refuse_together(const struct place *entry, size_t first,
					    struct place_list *list)
{
	struct place refused = *entry;

	refused.role = ROLE_EXIT;
	refused.edge = NULL;
	refused.guard = GUARD_NONE;
	refused.reason = entry->reason ?: list->len == first ? REFUSAL_NEVER_RETURNS : REFUSAL_NONE;
	vec__for_each_from(place, list, first)
		refused.reason = refused.reason ?: place->reason;
	if (!refused.reason && entry->body->code->incomplete)
		refused.reason = REFUSAL_UNPAIRED;
	if (!refused.reason)
		return NULL;
	list->len = first;
	return vec__push(list, refused);
}

static struct error *exits__of_inlined(struct body *body, struct instance *instance,
				       struct place_list *list)
{
	SCOPED(extent) struct extent extent = { .body = body, .instance = instance };
	SCOPED(vec) struct place_list entries = {};
	size_t first = list->len;
	bool entry_loops = false;

	TRY(entries__find(body, instance, &entries));
	vec__for_each(entry, &entries) {
		if (entry->reason)
			return exits__refuse_together(entry, first, list);
		entry_loops |= entry->edge != NULL;
	}
	TRY(body__read_lines(body));
	extent.code = body->code;
	TRY_ALLOC(extent.flags = calloc(body->code->nr_insns, sizeof(*extent.flags)));
	TRY(extent__measure(&extent, &entries));
	/* A call that has no instruction left is over as soon as it starts. */
	vec__for_each(entry, &entries) {
		entry->role = ROLE_EXIT;
		if (!extent__holds(&extent, entry->insn - body->code->insns))
			TRY(vec__push(list, *entry));
	}
	TRY(extent__add_exits(&extent, entry_loops, list));
	return exits__refuse_together(entries.items, first, list);
}

struct error *exits__find(struct body *body, struct instance *instance, bool at_instructions,
			  struct place_list *list)
{
	if (instance && instance->caller)
		return exits__of_inlined(body, instance, list);
	return exits__of_body(body, at_instructions, list);
}
