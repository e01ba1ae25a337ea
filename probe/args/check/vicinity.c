#include "probe/args/check/vicinity.h"

#include "value/step.h"

/* How many instructions are followed each way. A compiler moves little further than this. */
#define MAX_REACH 64
/* A value is looked for in a register that differs from it by no more. */
#define MAX_DISTANCE 4096

struct insn_list {
	VEC_FIELDS(const struct insn *);
};

static struct loop loop__of(const struct code *code, const struct block *head,
			    const struct block *latch)
{
	bool only_prepares = block__last(code, latch)->flow != FLOW_BRANCH && latch->nr_preds == 1;

	return (struct loop){ head, latch,
			      only_prepares ? &code->blocks[latch->preds->block] : latch };
}

struct error *place__find_loops(const struct place *place, struct loop_list *list)
{
	const struct dominators *dominators = &place->body->dominators;
	const struct code *code = place->body->code;
	uint32_t own = place->insn->block;

	TRY(body__find_dominators(place->body));
	/* The head of a loop can be reached again. */
	for (uint32_t number = own; dominators->parent[number] != NO_BLOCK &&
				    dominators->order[number] >= dominators->earliest[own];
	     number = dominators->parent[number]) {
		const struct block *head = &code->blocks[number];
		SCOPED(heap) bool *follows = NULL;

		array__for_each(edge, head->preds, head->nr_preds) {
			if (!code->blocks[edge->block].reachable ||
			    !dominators__dominate(dominators, number, edge->block))
				continue;
			if (!follows) {
				TRY_ALLOC(follows = calloc(code->nr_blocks, sizeof(*follows)));
				follows[number] = number != own;
				TRY(code__flood(code, own, false, follows));
				follows[number] = number == own;
			}
			if (follows[edge->block])
				TRY(vec__push(list,
					      loop__of(code, head, &code->blocks[edge->block])));
		}
		if (number == code->entry_block)
			break;
	}
	return NULL;
}

/* The nearest block that leads to @block, or that it leads to, within one round of any loop. */
static const struct block *body__neighbour(const struct body *body, const struct block *block,
					   bool backwards)
{
	const uint32_t *order = body->dominators.order;
	uint32_t own = block - body->code->blocks;
	const struct block *nearest = NULL;

	array__for_each(edge, backwards ? block->preds : block->succs,
			backwards ? block->nr_preds : block->nr_succs) {
		const struct block *other = &body->code->blocks[edge->block];

		if (other->reachable && edge->kind != EDGE_EXCEPTION &&
		    (backwards ? order[edge->block] < order[own] :
				 order[edge->block] > order[own]) &&
		    (!nearest || labs(other - block) < labs(nearest - block)))
			nearest = other;
	}
	return nearest;
}

/* Appends the instructions before the place, the nearest first. */
static struct error *vicinity__look_back(struct vicinity *vicinity, struct insn_list *list)
{
	const struct place *place = vicinity->place;
	const struct code *code = place->body->code;
	const struct insn *insn = place->insn, *edge = place->edge;
	size_t before_join = SIZE_MAX;

	while (list->len < MAX_REACH) {
		const struct block *block = code__block_of(code, insn), *from;

		if (insn > block__first(code, block)) {
			insn--;
		} else if (edge) {
			insn = TAKE(edge);
		} else {
			from = body__neighbour(place->body, block, true);
			if (!from || (block->nr_preds > 1 && before_join != SIZE_MAX))
				break;
			if (block->nr_preds > 1)
				before_join = list->len;
			insn = block__last(code, from);
		}
		TRY(vec__push(list, insn));
	}
	vicinity->joined = before_join == SIZE_MAX ? 0 : list->len - before_join;
	return NULL;
}

static struct error *vicinity__run(struct vicinity *vicinity)
{
	const struct body *body = vicinity->place->body;
	const struct insn *insn = vicinity->place->insn;
	SCOPED(vec) struct insn_list before = {};

	TRY(vicinity__look_back(vicinity, &before));
	TRY(replay__init(&vicinity->replay, body->code, &vicinity->arena));
	for (vicinity->here = before.len; before.len;)
		TRY(replay__run(&vicinity->replay, before.items[--before.len]));
	for (size_t left = MAX_REACH; insn && left; left--) {
		const struct block *block = code__block_of(body->code, insn);

		TRY(replay__run(&vicinity->replay, insn));
		if (insn++ < block__last(body->code, block))
			continue;
		block = body__neighbour(body, block, false);
		insn = block ? block__first(body->code, block) : NULL;
		/* Where other ways come in, one more step shows what this one has led to. */
		if (block && block->nr_preds > 1)
			left = MIN(left, 2);
	}
	vicinity->len = vicinity->replay.steps.len - 1;
	return NULL;
}

/* Where in the place's copy @insn comes from. Its order is left alone. */
static struct error *place__line_of(const struct place *place, const struct insn *insn,
				    struct vicinity_step *ret)
{
	const struct line_row *row = body__row_at(place->body, insn->addr);
	struct instance *owner;

	TRY(instance__at(place->body->instance, insn->addr, &owner));
	ret->is_inlined = owner != place->instance;
	ret->line = row && !insn->is_nop && instance__is_within(owner, place->instance) ?
			    row__position_in(row, owner, place->instance).line :
			    0;
	return NULL;
}

/* A loop's step and test stand above its body, and run after it. */
static struct error *vicinity__order_loop_lines(struct vicinity *vicinity)
{
	const struct place *place = vicinity->place;
	const struct code *code = place->body->code;
	SCOPED(vec) struct loop_list loops = {};

	TRY(place__find_loops(place, &loops));
	vec__for_each(loop, &loops) {
		const struct insn *back = block__last(code, loop->test);
		struct vicinity_step test;
		uint32_t line;

		TRY(place__line_of(place, back, &test));
		line = test.line;
		for (size_t i = 0; line && line <= place->line && i < vicinity->len; i++) {
			if (vicinity->steps[i].line == line &&
			    dominators__dominate(&place->body->dominators,
						 loop->head - code->blocks,
						 vicinity->replay.steps.items[i].insn->block))
				vicinity->steps[i].order =
					back->flow == FLOW_BRANCH && line < place->line ?
						ORDER_LATER :
						ORDER_UNKNOWN;
		}
	}
	return NULL;
}

/*
 * No call is moved up. So if one of a later line has run, that was in an earlier round of a loop.
 */
static void vicinity__forget_last_round(struct vicinity *vicinity)
{
	bool has_called = false;

	for (size_t i = 0; i < vicinity->here; i++) {
		const struct replay_step *step = &vicinity->replay.steps.items[i];

		has_called |= vicinity->steps[i].line > vicinity->place->line &&
			      insn__is_call(step->insn);
		/*
		 * A line is probed at its first call or store, so one before that is another
		 * round's.
		 */
		if (vicinity->steps[i].line == vicinity->place->line &&
		    (step->store.size || step->may_store_anywhere))
			vicinity->round = i + 1;
	}
	for (size_t i = 0; has_called && i < vicinity->here; i++) {
		if (vicinity->steps[i].line > vicinity->place->line)
			vicinity->steps[i].order = ORDER_UNKNOWN;
	}
}

static struct error *vicinity__order_by_lines(struct vicinity *vicinity)
{
	const struct place *place = vicinity->place;

	for (size_t i = 0; i < vicinity->len; i++) {
		struct vicinity_step *step = &vicinity->steps[i];

		TRY(place__line_of(place, vicinity->replay.steps.items[i].insn, step));
		if (step->line)
			step->order = step->line < place->line ? ORDER_EARLIER : ORDER_LATER;
	}
	if (place->role != ROLE_LINE)
		return NULL;
	vicinity__forget_last_round(vicinity);
	return vicinity__order_loop_lines(vicinity);
}

/*
 * A store belongs to the statement row of its line, if all such statement rows are on one side of
 * the place.
 */
static enum order vicinity__order_by_rows(const struct vicinity *vicinity, size_t step)
{
	const struct place *place = vicinity->place;
	const struct replay_step *steps = vicinity->replay.steps.items;
	const struct line_row *own = body__row_at(place->body, steps[step].insn->addr);
	bool is_earlier = false, is_later = false;

	for (size_t i = 0; own && i < vicinity->len; i++) {
		struct row_span span = body__rows_at(place->body, steps[i].insn->addr);

		row_span__for_each(row, span) {
			if (!row__starts_statement(row) || row->line != own->line ||
			    row->file != own->file)
				continue;
			if (i < vicinity->here ||
			    (i == vicinity->here && row->view < place->instant.view))
				is_earlier = true;
			else
				is_later = true;
		}
	}
	if (is_earlier == is_later)
		return ORDER_UNKNOWN;
	return is_earlier ? ORDER_EARLIER : ORDER_LATER;
}

struct error *vicinity__init(struct vicinity *vicinity, const struct place *place)
{
	*vicinity = (struct vicinity){ .place = place };
	TRY(body__find_dominators(place->body));
	TRY(vicinity__run(vicinity));
	TRY_ALLOC(vicinity->steps =
			  arena__array(&vicinity->arena, struct vicinity_step, vicinity->len));
	if (place->is_blurred)
		return vicinity__order_by_lines(vicinity);
	for (size_t i = 0; i < vicinity->len; i++) {
		if (vicinity->replay.steps.items[i].store.size)
			vicinity->steps[i].order = vicinity__order_by_rows(vicinity, i);
	}
	return NULL;
}

void vicinity__cleanup(struct vicinity *vicinity)
{
	replay__cleanup(&vicinity->replay);
	arena__cleanup(&vicinity->arena);
}

struct error *vicinity__bring_back(const struct vicinity *vicinity, size_t step,
				   const struct expr **expr, struct arena *arena)
{
	TRY_ALLOC(*expr = expr__copy(arena, *expr));
	while (*expr && step-- > vicinity->here) {
		const struct insn *insn = vicinity->replay.steps.items[step].insn;

		/* Past a branch, it is the value on one way only. */
		if (insn->flow == FLOW_BRANCH || (*expr)->nr_nodes > EXPR_MAX_NODES / 8)
			*expr = NULL;
		else
			TRY(expr__carry(expr, vicinity->replay.code, insn, BACKWARDS, arena));
	}
	return NULL;
}

/* It would pass for any other flag, as often as not. */
static bool sample__is_flag(struct sample sample)
{
	return __builtin_popcountll(sample.in[0] ^ sample.in[1]) == 1;
}

/* Equal results prove nothing: a test of a register that has changed may well come out the same. */
static bool vicinity__keeps_inputs(const struct vicinity *vicinity, size_t step,
				   const struct expr *expr, uint32_t size)
{
	const struct expr *operand;

	if (expr->kind == EXPR_REG || expr->kind == EXPR_LOAD)
		return sample__equal(replay__evaluate(&vicinity->replay, step, expr),
				     replay__evaluate(&vicinity->replay, vicinity->here, expr),
				     size);
	for (size_t i = 0; expr->kind != EXPR_ENTRY && (operand = expr__operand(expr, i)); i++) {
		if (!vicinity__keeps_inputs(vicinity, step, operand, sizeof(uint64_t)))
			return false;
	}
	return true;
}

const struct expr *vicinity__find_value(const struct vicinity *vicinity, size_t step,
					const struct expr *earlier, uint32_t size,
					struct arena *arena)
{
	struct sample value = replay__evaluate(&vicinity->replay, step, earlier);
	const struct sample *regs = vicinity->replay.steps.items[vicinity->here].regs;
	const struct arch *arch = dso__arch(vicinity->replay.code->dso);
	int64_t least = MAX_DISTANCE, distance;
	unsigned int nearest = NO_REG;

	if (vicinity__keeps_inputs(vicinity, step, earlier, size))
		return expr__copy(arena, earlier);
	if (sample__is_constant(value, size) || sample__is_flag(value))
		return NULL;
	/* A byte could lie a constant from anything, by chance. */
	if (size < sizeof(uint32_t))
		least = 1;
	for (unsigned int reg = 0; reg < NR_REPLAYED_REGS; reg++) {
		if (arch__reg(arch, reg) && sample__distance(value, regs[reg], size, &distance) &&
		    distance > -labs(least) && distance < labs(least)) {
			nearest = reg;
			least = distance;
		}
	}
	return nearest == NO_REG ? NULL : expr__add(arena, expr__reg(arena, nearest), least);
}
