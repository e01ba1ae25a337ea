#include "probe/evidence/join.h"

/* The statement in question, and the address that it shares. */
struct join {
	struct instance *instance;
	bool is_entry;
	struct body *body;
	uint32_t block;
	struct row_span rows;
	const struct line_row *row;
};

struct loop {
	bool *blocks;
	struct instance *owner; /* the innermost copy that has all of its statements */
	bool has_exit;
	bool runs_instance; /* some of its instructions are the row's copy's */
};

static struct instance *common_instance(struct instance *a, const struct instance *b)
{
	while (b && !instance__is_within(b, a))
		a = a->caller;
	return a;
}

static struct error *join__study_block(const struct join *join, struct loop *loop, uint32_t number)
{
	const struct code *code = join->body->code;
	const struct block *block = &code->blocks[number];
	struct row_span span = body__block_rows(join->body, number);

	loop->has_exit |= block->exit != EXIT_NONE;
	array__for_each(edge, block->succs, block->nr_succs)
		loop->has_exit |= !loop->blocks[edge->block];
	array__for_each(insn, block__first(code, block), block->nr_insns)
		loop->runs_instance |= scope__contains(&join->instance->scope, insn->addr);
	row_span__for_each(row, span) {
		struct instance *owner;

		if (!row__starts_statement(row) || row->addr.v == join->row->addr.v)
			continue;
		TRY(body__owner(join->body, row, &owner));
		loop->owner = common_instance(loop->owner, owner);
	}
	return NULL;
}

/* Lowers @lowest to the first line, and raises @highest to the last, as @outer sees them. */
static struct error *rows__line_span(struct body *body, struct row_span span,
				     const struct instance *outer, uint32_t *lowest,
				     uint32_t *highest)
{
	row_span__for_each(row, span) {
		struct instance *owner;
		uint32_t line;

		if (!row__starts_statement(row))
			continue;
		TRY(body__owner(body, row, &owner));
		if (!instance__is_within(owner, outer))
			continue;
		line = row__position_in(row, owner, outer).line;
		*lowest = MIN(*lowest, line);
		*highest = MAX(*highest, line);
	}
	return NULL;
}

/* A loop that tests at its top repeats its first line, and what stands above that is outside. */
static struct error *join__is_above_loop(const struct join *join, const struct loop *loop,
					 bool *ret)
{
	uint32_t own = row__position_in(join->row, join->instance, loop->owner).line;
	uint32_t top = UINT32_MAX, last_at_head = 0, unused_low = 0, unused_high = 0;

	for (uint32_t block = 0; block < join->body->code->nr_blocks; block++) {
		struct row_span span;

		if (!loop->blocks[block])
			continue;
		span = body__block_rows(join->body, block);
		if (block == join->block)
			span = (struct row_span){ span.rows + join->rows.len,
						  span.len - join->rows.len };
		TRY(rows__line_span(join->body, span, loop->owner, &top, &unused_high));
	}
	TRY(rows__line_span(join->body, join->rows, loop->owner, &unused_low, &last_at_head));
	*ret = top <= last_at_head && (own < top || (own == top && top < last_at_head));
	return NULL;
}

static struct error *join__loop_passes(const struct join *join, uint32_t latch, bool *ret)
{
	const struct code *code = join->body->code;
	SCOPED(heap) bool *blocks = calloc(code->nr_blocks, sizeof(*blocks));
	struct instance *instance = join->instance;
	bool is_entry = join->is_entry, is_above;
	struct loop loop = { .blocks = blocks };

	TRY_ALLOC(blocks);
	blocks[join->block] = true;
	TRY(code__flood(code, latch, true, blocks));
	TRY(instance__at(join->body->instance, block__last(code, &code->blocks[latch])->addr,
			 &loop.owner));
	for (uint32_t block = 0; block < code->nr_blocks; block++) {
		if (blocks[block])
			TRY(join__study_block(join, &loop, block));
	}
	/* The jump that closes an endless loop has no line, so it seems the last callee's. */
	if (!loop.has_exit)
		loop.owner = join->body->instance;
	if (!instance__is_within(instance, loop.owner) || (is_entry && instance == loop.owner)) {
		*ret = false;
	} else if (is_entry && instance__has_code(instance)) {
		*ret = loop.runs_instance;
	} else {
		TRY(join__is_above_loop(join, &loop, &is_above));
		*ret = !is_above;
	}
	return NULL;
}

/* Whether the instruction at the address is the row's, or that of a call inlined on its line. */
static struct error *join__has_code(const struct join *join, bool *ret)
{
	const struct line_row *last = &join->rows.rows[join->rows.len - 1];
	struct instance *owner;

	TRY(body__owner(join->body, last, &owner));
	*ret = instance__is_within(owner, join->instance) &&
	       (join->is_entry ||
		row__position_in(last, owner, join->instance).line == join->row->line);
	return NULL;
}

static enum passing_by join__by_scope(const struct join *join, uint32_t from)
{
	const struct scope *scope = &join->instance->scope;
	const struct body *body = join->body;
	const struct insn *entry = body__insn(body, join->instance->entry);

	if (join->is_entry)
		return instance__has_code(join->instance) ? JUMP_PASSES : JUMP_MAY_PASS;
	/* The last rows of a call lie where its caller goes on, and other ways join there. */
	if (join->instance->caller && entry && entry->addr.v != join->row->addr.v &&
	    !scope__contains(scope, join->row->addr) &&
	    !scope__contains(scope, block__last(body->code, &body->code->blocks[from])->addr) &&
	    !dominators__dominate(&body->dominators, entry->block, from))
		return JUMP_SKIPS;
	return JUMP_MAY_PASS;
}

struct error *row__is_passed_by(const struct line_row *row, struct body *body,
				struct instance *owner, bool is_entry, uint32_t from,
				enum passing_by *ret)
{
	struct join join = { owner,
			     is_entry,
			     body,
			     body__insn(body, row->addr)->block,
			     body__rows_at(body, row->addr),
			     row };
	bool passes;

	*ret = JUMP_PASSES;
	if (row__has_code(row))
		return NULL;
	TRY(body__find_dominators(body));
	if (dominators__dominate(&body->dominators, join.block, from)) {
		TRY(join__loop_passes(&join, from, &passes));
		*ret = passes ? JUMP_PASSES : JUMP_SKIPS;
		if (!passes || is_entry)
			return NULL;
	}
	TRY(join__has_code(&join, &passes));
	*ret = passes ? JUMP_PASSES : join__by_scope(&join, from);
	return NULL;
}
