#include "probe/place/join.h"

/* The statement in question, and the address that it shares. */
struct join {
	struct place *place;
	struct body *body;
	uint32_t block;
	struct row_span rows;
	const struct line_row *row;
};

struct loop {
	bool *blocks;
	struct instance *owner; /* the innermost copy that has all of its statements */
	bool has_exit;
	bool runs_instance; /* some of its instructions are the place's copy's */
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
		loop->runs_instance |= scope__contains(&join->place->instance->scope, insn->addr);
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
	uint32_t own = row__position_in(join->row, join->place->instance, loop->owner).line;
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
	struct instance *instance = join->place->instance;
	bool is_entry = join->place->role == ROLE_ENTRY, is_above;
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

/* The last statement of @instance in @span before @limit, or NULL. */
static struct error *rows__last_statement(struct body *body, struct row_span span,
					  const struct line_row *limit,
					  const struct instance *instance,
					  const struct line_row **ret)
{
	*ret = NULL;
	row_span__for_each(row, span) {
		struct instance *owner;

		if (row == limit)
			break;
		TRY(body__owner(body, row, &owner));
		if (row__starts_statement(row) && owner == instance)
			*ret = row;
	}
	return NULL;
}

/* Whether a later row at the address is indented less, which puts @row in a branch that ends. */
static struct error *join__dedents_after(const struct join *join, const struct line_row *row,
					 const struct instance *instance, bool *ret)
{
	const struct block *block = &join->body->code->blocks[join->block];

	*ret = false;
	for (const struct line_row *later = row + 1; later < join->rows.rows + join->rows.len;
	     later++) {
		/* The function's closing brace starts no statement, and follows its outermost ones
		 * too. */
		bool is_brace = !later->is_stmt && block->exit == EXIT_RETURN && later->column == 1;
		struct instance *owner;

		TRY(body__owner(join->body, later, &owner));
		if (owner != instance || later->line == row->line || !later->column ||
		    later->column >= row->column)
			continue;
		if (later->is_stmt) {
			*ret = true;
		} else if (is_brace) {
			struct row_span first =
				body__block_rows(join->body, join->body->code->entry_block);
			const struct line_row *outermost;

			TRY(rows__last_statement(join->body,
						 (struct row_span){ first.rows, MIN(first.len, 2) },
						 NULL, instance, &outermost));
			*ret |= outermost && outermost->column > 1 &&
				row->column > outermost->column;
		}
	}
	return NULL;
}

static struct error *join__jump_passes(const struct join *join, uint32_t from, bool *ret)
{
	struct instance *instance = join->place->instance;
	const struct line_row *row = join->row, *previous;
	struct body *body = join->body;
	const struct insn *entry;
	bool dedents;

	/* A copy that starts here is reached by whatever reaches its caller's statement. */
	while (row && instance->caller && instance->entry.v == row->addr.v) {
		if (instance__has_code(instance))
			return NULL;
		instance = instance->caller;
		TRY(rows__last_statement(body, join->rows, row, instance, &row));
	}
	entry = body__insn(body, instance->entry);
	if (instance->caller && entry && !scope__contains(&instance->scope, join->row->addr) &&
	    !scope__contains(&instance->scope,
			     block__last(body->code, &body->code->blocks[from])->addr) &&
	    !dominators__dominate(&body->dominators, entry->block, from))
		*ret = false;
	if (!row || !*ret) {
		*ret = false;
		return NULL;
	}
	TRY(join__dedents_after(join, row, instance, &dedents));
	*ret = !dedents;
	TRY(rows__last_statement(body, body__block_rows(body, from), NULL, instance, &previous));
	if (dedents && previous && previous->line < row->line && previous->column >= row->column)
		join->place->caveat =
			"the statement has no instruction of its own, and the DWARF does not say which jumps to its address pass it";
	return NULL;
}

static bool block__is_shared(const struct block *block)
{
	array__for_each(edge, block->preds, block->nr_preds) {
		if (edge->kind == EDGE_NEXT)
			return block->nr_preds > 1;
	}
	return false;
}

struct error *place__find_passing_edges(struct place *place, bool *passes, enum refusal *reason)
{
	struct join join = { .place = place, .body = place->body, .block = place->insn->block };
	const struct block *block = code__block_of(join.body->code, place->insn);

	*reason = REFUSAL_JOIN;
	if (!place->instance || place->insn != block__first(join.body->code, block) ||
	    !block__is_shared(block))
		return NULL;
	TRY(body__read_lines(join.body));
	join.rows = body__rows_at(join.body, place->instant.addr);
	row_span__for_each(row, join.rows) {
		if (row->view == place->instant.view && !row__has_code(row))
			join.row = row;
	}
	if (!join.row || !join.body->has_statement_rows)
		return NULL;
	TRY(body__find_dominators(join.body));
	for (uint32_t i = 0; i < block->nr_preds; i++) {
		uint32_t from = block->preds[i].block;

		if (block->preds[i].kind == EDGE_NEXT)
			continue;
		if (dominators__dominate(&join.body->dominators, join.block, from)) {
			TRY(join__loop_passes(&join, from, &passes[i]));
			*reason = passes[i] ? *reason : REFUSAL_LOOP_HEAD;
		} else {
			TRY(join__jump_passes(&join, from, &passes[i]));
		}
	}
	return NULL;
}
