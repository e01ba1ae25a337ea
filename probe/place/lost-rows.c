#include "probe/place/lost-rows.h"

#include "probe/place/entries.h"

struct block_facts {
	bool has_own_code;
	bool starts_call; /* it has an entry row, or was found to stand for one */
	bool follows;	  /* such a block reaches it without going round a loop */
	bool runs_copy;	  /* it leads to a statement of the copy, through the copy's own code */
};

struct copy_flow {
	struct body *body;
	const struct code *code;
	struct instance *instance;
	uint32_t marked; /* a block with an entry row */
	struct block_facts *blocks;
	bool *is_blurred; /* the function's entry reaches the block without passing a statement row
			   */
	uint32_t *in_order; /* the reachable blocks, so that forward edges go up */
	size_t nr_reachable;
};

static void copy_flow__cleanup(struct copy_flow *flow)
{
	free(flow->blocks);
	free(flow->is_blurred);
	free(flow->in_order);
}

static void copy_flow__find_own_code(struct copy_flow *flow)
{
	const struct scope *scope = &flow->instance->scope;
	const struct insn *end = flow->code->insns + flow->code->nr_insns;

	array__for_each(range, scope->ranges, scope->nr_ranges) {
		for (const struct insn *insn = body__insn(flow->body, range->start);
		     insn && insn < end && insn->addr.v < range->end.v; insn++)
			flow->blocks[insn->block].has_own_code |= !insn->is_nop;
	}
}

/* Whether some code of the copy can run without its statement row. For most copies none can. */
static struct error *copy_flow__find_unmarked(struct copy_flow *flow, bool *ret)
{
	size_t nr_blocks = flow->code->nr_blocks;

	TRY_ALLOC(flow->is_blurred = calloc(nr_blocks, sizeof(*flow->is_blurred)));
	for (uint32_t i = 0; i < nr_blocks; i++)
		flow->is_blurred[i] = flow->blocks[i].starts_call;
	*ret = false;
	if (flow->is_blurred[flow->code->entry_block])
		return NULL;
	TRY(code__flood(flow->code, flow->code->entry_block, false, flow->is_blurred));
	for (uint32_t i = 0; i < nr_blocks; i++) {
		flow->is_blurred[i] &= !flow->blocks[i].starts_call;
		*ret |= flow->is_blurred[i] && flow->blocks[i].has_own_code;
	}
	return NULL;
}

static struct error *copy_flow__sort_blocks(struct copy_flow *flow)
{
	const struct dominators *dominators = &flow->body->dominators;
	size_t nr_blocks = flow->code->nr_blocks;

	TRY(body__find_dominators(flow->body));
	TRY_ALLOC(flow->in_order = calloc(nr_blocks, sizeof(*flow->in_order)));
	flow->nr_reachable = nr_blocks - dominators->order[flow->code->entry_block];
	for (uint32_t i = 0; i < nr_blocks; i++) {
		if (dominators->parent[i] != NO_BLOCK)
			flow->in_order[dominators->order[i] + flow->nr_reachable - nr_blocks] = i;
	}
	return NULL;
}

/* The block's first statement of the copy, or NULL. One at a join may be for only some ways in. */
static struct error *copy_flow__statement_in(const struct copy_flow *flow, uint32_t number,
					     const struct line_row **ret)
{
	const struct block *block = &flow->code->blocks[number];
	struct row_span span = body__block_rows(flow->body, number);

	*ret = NULL;
	row_span__for_each(row, span) {
		struct instance *owner;

		if (*ret || !row__starts_statement(row) ||
		    !scope__contains(&flow->instance->scope, row->addr) ||
		    (block->nr_preds > 1 && row->addr.v == block__first(flow->code, block)->addr.v))
			continue;
		TRY(body__owner(flow->body, row, &owner));
		*ret = owner == flow->instance ? row : NULL;
	}
	return NULL;
}

static void copy_flow__pass_on(struct copy_flow *flow, uint32_t number)
{
	const uint32_t *order = flow->body->dominators.order;
	const struct block *block = &flow->code->blocks[number];

	if (!flow->blocks[number].starts_call && !flow->blocks[number].follows)
		return;
	array__for_each(edge, block->succs, block->nr_succs)
		flow->blocks[edge->block].follows |= order[edge->block] > order[number];
}

/* Spreads `follows` forwards and `runs_copy` backwards. */
static struct error *copy_flow__spread(struct copy_flow *flow)
{
	array__for_each(number, flow->in_order, flow->nr_reachable)
		copy_flow__pass_on(flow, *number);
	for (size_t at = flow->nr_reachable; at--;) {
		const struct block *block = &flow->code->blocks[flow->in_order[at]];
		struct block_facts *facts = &flow->blocks[flow->in_order[at]];
		const struct line_row *statement;

		if (!facts->has_own_code || facts->starts_call)
			continue;
		TRY(copy_flow__statement_in(flow, flow->in_order[at], &statement));
		facts->runs_copy = statement;
		array__for_each(edge, block->succs, block->nr_succs)
			facts->runs_copy |= flow->blocks[edge->block].runs_copy;
	}
	return NULL;
}

/* Whether the block is in a loop that the marked calls are not in, and so in one of the callee. */
static struct error *copy_flow__repeats(const struct copy_flow *flow, uint32_t number, bool *ret)
{
	const struct dominators *dominators = &flow->body->dominators;
	const struct block *block = &flow->code->blocks[number];
	SCOPED(heap) bool *reached = calloc(flow->code->nr_blocks, sizeof(*reached));
	uint32_t fork = number;

	TRY_ALLOC(reached);
	while (fork != flow->code->entry_block &&
	       !dominators__dominate(dominators, fork, flow->marked))
		fork = dominators->parent[fork];
	reached[fork] = true;
	array__for_each(edge, block->succs, block->nr_succs)
		TRY(code__flood(flow->code, edge->block, false, reached));
	*ret = reached[number];
	return NULL;
}

/*
 * The first test that is left of an unmarked call; what came before it left no code. Any other
 * statement could be an equal tail that gcc merged with unrelated code.
 */
static struct error *copy_flow__start_at_test(const struct copy_flow *flow, uint32_t number,
					      struct place *ret)
{
	const struct insn *last = block__last(flow->code, &flow->code->blocks[number]);
	const struct line_row *statement = NULL;
	bool repeats = true;

	if (last->flow == FLOW_BRANCH && scope__contains(&flow->instance->scope, last->addr))
		TRY(copy_flow__statement_in(flow, number, &statement));
	if (statement)
		TRY(copy_flow__repeats(flow, number, &repeats));
	if (repeats)
		return NULL;
	TRY(place__init(ret, flow->body, flow->instance, ROLE_ENTRY, statement->addr));
	ret->instant.view = ret->instant.last_view = statement->view;
	ret->rejoins = ret->insn;
	ret->caveat =
		"the compiler cut this call short on some paths, and may have left nothing to probe on others";
	return NULL;
}

/* Code of the copy whose only way on is to join a marked call, and run its statements. */
static struct error *copy_flow__start_before_join(const struct copy_flow *flow, uint32_t number,
						  struct place *ret)
{
	const struct block *block = &flow->code->blocks[number];
	const struct insn *own = block__first(flow->code, block);
	const struct block_facts *join;

	if (block->nr_succs != 1 || block->exit != EXIT_NONE)
		return NULL;
	join = &flow->blocks[block->succs->block];
	if (!join->follows || !join->runs_copy)
		return NULL;
	while (own->is_nop || !scope__contains(&flow->instance->scope, own->addr))
		own++;
	TRY(place__init(ret, flow->body, flow->instance, ROLE_ENTRY, own->addr));
	ret->rejoins = block__first(flow->code, &flow->code->blocks[block->succs->block]);
	return NULL;
}

/* Where gcc reuses what two copies both compute, it gives that code to either of them. */
static struct error *copy_flow__is_shared(const struct copy_flow *flow, uint32_t number, bool *ret)
{
	const struct block *block = &flow->code->blocks[number];

	*ret = false;
	array__for_each(insn, block__first(flow->code, block), block->nr_insns) {
		struct instance *owner;

		TRY(instance__at(flow->body->instance, insn->addr, &owner));
		for (; owner->caller; owner = owner->caller)
			*ret |= owner != flow->instance &&
				instance__same_function(owner, flow->instance);
	}
	return NULL;
}

static struct error *copy_flow__find_start(const struct copy_flow *flow, uint32_t number,
					   struct place *ret)
{
	const struct block_facts *facts = &flow->blocks[number];
	bool is_shared;

	if (!flow->is_blurred[number] || !facts->has_own_code || facts->follows)
		return NULL;
	TRY(copy_flow__start_at_test(flow, number, ret));
	if (!ret->rejoins)
		TRY(copy_flow__start_before_join(flow, number, ret));
	if (!ret->rejoins)
		return NULL;
	TRY(copy_flow__is_shared(flow, number, &is_shared));
	ret->rejoins = is_shared ? NULL : ret->rejoins;
	return NULL;
}

static struct error *copy_flow__add_starts(struct copy_flow *flow, struct place_list *list)
{
	array__for_each(number, flow->in_order, flow->nr_reachable) {
		struct place place = {};

		TRY(copy_flow__find_start(flow, *number, &place));
		if (place.rejoins) {
			flow->blocks[*number].starts_call = true;
			TRY(vec__push(list, place));
		}
		copy_flow__pass_on(flow, *number);
	}
	return NULL;
}

struct error *lost_rows__add_entries(struct place_list *list, size_t first)
{
	struct body *body = list->items[first].body;
	SCOPED(copy_flow)
	struct copy_flow flow = { .body = body,
				  .code = body->code,
				  .instance = list->items[first].instance };
	bool has_unmarked;

	if (!body->has_statement_rows || body->code->incomplete ||
	    flow.instance->scope.nr_ranges < 2)
		return NULL;
	TRY_ALLOC(flow.blocks = calloc(body->code->nr_blocks, sizeof(*flow.blocks)));
	vec__for_each_from(entry, list, first) {
		if (!entry->insn)
			return NULL;
		flow.marked = entry->insn->block;
		flow.blocks[flow.marked].starts_call = true;
	}
	copy_flow__find_own_code(&flow);
	TRY(copy_flow__find_unmarked(&flow, &has_unmarked));
	if (!has_unmarked)
		return NULL;
	TRY(copy_flow__sort_blocks(&flow));
	TRY(copy_flow__spread(&flow));
	return copy_flow__add_starts(&flow, list);
}

static const struct place *places__in_block(const struct place_list *list, size_t first,
					    const struct insn *insn)
{
	vec__for_each_from(place, list, first) {
		if (insn && place->insn && place->insn->block == insn->block)
			return place;
	}
	return NULL;
}

struct error *lost_rows__add_with_call(struct place_list *list, size_t first,
				       struct instance *callee)
{
	struct body *body = list->items[first].body;
	const struct place *marked = places__in_block(list, first, body__insn(body, callee->entry));
	SCOPED(vec) struct place_list entries = {};
	struct place line;

	if (!marked || marked->reason || marked->edge || !callee->entry_is_stated)
		return NULL;
	line = *marked;
	TRY(entries__find(body, callee, &entries));
	vec__for_each(entry, &entries) {
		if (!entry->rejoins || places__in_block(list, first, entry->insn))
			continue;
		line.instant = entry->instant;
		line.insn = entry->insn;
		line.rejoins = entry->rejoins;
		line.caveat = entry->caveat;
		TRY(vec__push(list, line));
	}
	return NULL;
}

struct error *lost_rows__add_first_line(struct place_list *list, size_t first)
{
	struct instance *copy = list->items[first].instance;

	for (size_t i = first; copy && copy->caller && i < list->len; i++) {
		if (list->items[i].instant.addr.v == copy->entry.v)
			return lost_rows__add_with_call(list, first, copy);
	}
	return NULL;
}
