/*
 * Several statements may share the address at which a jump lands, and DWARF does not say which of
 * them lie before the label. The caller's source, the copy's own source and the code each narrow
 * that.
 */
#include "probe/body/own-lines.h"
#include "probe/evidence/internal.h"
#include "probe/evidence/join.h"

/* How many blocks without a sign are searched for the next one. */
#define MAX_BLOCKS 32

struct sign_list {
	VEC_FIELDS(const struct station *);
};

/* Appends the nearest signs from @node on, in one direction. */
static struct error *survey__signs_from(const struct survey *survey,
					const struct span_of_block *block, uint32_t node,
					bool backwards, struct sign_list *signs)
{
	static const struct station outside = { .statement = STATEMENT_OUTSIDE, .is_firm = true };
	const struct code *code = survey->body->code;
	SCOPED(vec) struct node_list blocks = {};

	for (size_t i = 0;;
	     block = survey__block(survey, blocks.items[i++]), node = !block	? 0 :
								      backwards ? block->tail :
										  block->head) {
		const struct block *own = block ? &code->blocks[block->number] : NULL;

		while (block && node >= block->head && node <= block->tail &&
		       !survey__is_source_sign(survey, &survey->stations[node]))
			node += backwards ? -1 : 1;
		if (block && node >= block->head && node <= block->tail) {
			TRY(vec__push(signs, &survey->stations[node]));
		} else if (!block ||
			   (backwards ? block->number == code->entry_block :
					own->exit == EXIT_RETURN || own->exit == EXIT_TAIL_CALL)) {
			TRY(vec__push(signs, &outside));
		} else {
			array__for_each(edge, backwards ? own->preds : own->succs,
					backwards ? own->nr_preds : own->nr_succs) {
				if (!node_list__has(&blocks, edge->block) &&
				    blocks.len < MAX_BLOCKS)
					TRY(vec__push(&blocks, edge->block));
			}
		}
		if (i == blocks.len)
			return NULL;
	}
}

static unsigned int survey__cost_of_landing(struct survey *survey, const struct sign_list *before,
					    const struct sign_list *after)
{
	unsigned int total = 0;

	vec__for_each(from, before) {
		unsigned int least = after->len ? MAX_COST : 0;

		vec__for_each(to, after)
			least = MIN(least, survey__cost(survey, *from, *to));
		total += least;
	}
	return total;
}

/*
 * That of the instruction where a jump from @from lands. Its row is passed, unless the jump goes
 * round a loop.
 */
static struct error *survey__running_statement(struct survey *survey,
					       const struct span_of_block *block, uint32_t from,
					       uint32_t *ret)
{
	struct source_frame own;

	TRY(body__find_dominators(survey->body));
	TRY(copy__line_at(survey->body, survey->copy, survey->stations[block->head].insn->addr,
			  &own));
	*ret = own.line && !dominators__dominate(&survey->body->dominators, block->number, from) ?
		       outline__statement_at(survey->outline, own.line, own.column) :
		       NO_STATEMENT;
	return NULL;
}

/* The jump lands where the source most likely goes on. @end is the first station after the rows. */
static struct error *survey__narrow_by_source(struct survey *survey,
					      const struct span_of_block *block, uint32_t end,
					      uint32_t from, struct landing *landing,
					      unsigned int *ret)
{
	const struct span_of_block *origin = survey__block(survey, from);
	SCOPED(vec) struct sign_list before = {}, after = {};
	struct landing best = *landing;
	unsigned int lowest = UINT32_MAX;
	uint32_t view = 0, running;

	TRY(survey__running_statement(survey, block, from, &running));
	TRY(survey__signs_from(survey, origin, origin ? origin->tail : 0, true, &before));
	for (uint32_t node = block->head + 1; node <= end; node++) {
		const struct station *station = &survey->stations[node];
		struct landing here = { MAX(view, landing->first),
					node < end ? MIN(station->view, landing->last) :
						     landing->last };
		unsigned int cost;

		if (node < end && !survey__is_source_sign(survey, station))
			continue;
		view = station->view + 1;
		if (here.first > here.last)
			continue;
		after.len = 0;
		TRY(survey__signs_from(survey, block, node, false, &after));
		cost = survey__cost_of_landing(survey, &before, &after);
		if (cost < lowest)
			best = here;
		else if (cost == lowest)
			best.last = here.last;
		lowest = MIN(lowest, cost);
		if (node < end && station->statement == running &&
		    survey->stations[end - 1].statement == running)
			break;
	}
	*landing = best;
	*ret = lowest == UINT32_MAX ? 0 : lowest;
	return NULL;
}

/*
 * An edge that falls into a block passes all its rows. But as gcc deletes a block that has nothing
 * but rows, it may move them into the next one, where the source cannot have them.
 */
static struct error *survey__skip_strays(struct survey *survey, const struct span_of_block *block,
					 uint32_t end, uint32_t from, struct landing *landing)
{
	struct landing first = {}, best = { 0, survey->stations[end - 1].view };
	unsigned int cost = 0, lowest = 0;

	if (survey->outline)
		TRY(survey__narrow_by_source(survey, block, end, from, &first, &cost));
	if (cost < COST_CALL)
		return NULL;
	TRY(survey__narrow_by_source(survey, block, end, from, &best, &lowest));
	if (lowest < COST_SIGN)
		*landing = (struct landing){ best.first, best.first };
	return NULL;
}

static struct error *survey__narrow_by_caller(struct survey *survey, uint32_t number,
					      uint32_t index, struct landing *landing)
{
	const struct span_of_block *block;
	struct survey *outer;

	TRY(survey__of_caller(survey, &outer));
	block = outer ? survey__block(outer, number) : NULL;
	if (block && block->landings)
		*landing = block->landings[index];
	return NULL;
}

static struct error *survey__narrow_by_code(struct survey *survey,
					    const struct span_of_block *block, uint32_t end,
					    uint32_t from, struct landing *landing)
{
	struct row_span rows =
		body__rows_at(survey->body, survey->stations[block->head].insn->addr);

	array__for_each(station, &survey->stations[block->head + 1], end - block->head - 1) {
		if (station->whose != WHOSE_OWN || station->view < landing->first ||
		    station->view >= landing->last)
			continue;
		row_span__for_each(row, rows) {
			enum passing_by passing;

			if (row->view != station->view)
				continue;
			TRY(row__is_passed_by(row, survey->body, station->owner,
					      station->kind == STATION_ENTRY, from, &passing));
			if (passing == JUMP_SKIPS)
				landing->first = station->view + 1;
			else if (passing == JUMP_PASSES)
				landing->last = station->view;
		}
	}
	return NULL;
}

struct error *survey__find_landings(struct survey *survey, struct span_of_block *block)
{
	const struct block *own = &survey->body->code->blocks[block->number];
	const struct station *stations = survey->stations;
	bool has_ours = false, has_fall = false;
	uint32_t end = block->head + 1;
	struct row_span rows;

	for (; stations[end].insn == stations[block->head].insn &&
	       (stations[end].kind == STATION_ROW || stations[end].kind == STATION_ENTRY);
	     end++)
		has_ours |= stations[end].whose != WHOSE_OUTER;
	array__for_each(edge, own->preds, own->nr_preds)
		has_fall |= edge->kind == EDGE_NEXT;
	if (survey->clarity != CLARITY_ROWS || !has_ours ||
	    (!survey->outline && (own->nr_preds < 2 || !has_fall)))
		return NULL;
	rows = body__rows_at(survey->body, stations[block->head].insn->addr);
	TRY_ALLOC(block->landings =
			  arena__array(&survey->body->image->arena, struct landing, own->nr_preds));
	for (uint32_t i = 0; i < own->nr_preds; i++) {
		struct landing *landing = &block->landings[i];

		if (!rows.len)
			continue;
		if (own->preds[i].kind == EDGE_NEXT || own->nr_preds == 1) {
			TRY(survey__skip_strays(survey, block, end, own->preds[i].block, landing));
			continue;
		}
		/* The last row describes the instruction. */
		landing->last = rows.rows[rows.len - 1].view;
		TRY(survey__narrow_by_caller(survey, block->number, i, landing));
		if (survey->outline && landing->first < landing->last)
			TRY(survey__narrow_by_source(survey, block, end, own->preds[i].block,
						     landing, &(unsigned int){ 0 }));
		TRY(survey__narrow_by_code(survey, block, end, own->preds[i].block, landing));
	}
	return NULL;
}
