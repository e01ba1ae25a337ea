/*
 * The variable is followed through the vicinity, and each change of its value is an assignment.
 * An assignment stands where the instruction stands that made the value. Here line 12 was moved up:
 *
 *	12  lea  8(%rax), %ecx		x is in %rax
 *	11  mov  %rax, (%rbx)	<-	x is in %rcx, says the DWARF
 *
 * so a probe on line 11 must read %rax, or nothing. An assignment that has no instruction, such as
 * that of a constant, lies between the lines around it.
 */
#include "probe/args/check/history.h"

#include "value/step.h"

#define NO_STEP SIZE_MAX

/* What the DWARF says of the variable before one step. */
struct claim {
	const struct expr *expr; /* NULL if nothing that can be compared */
	struct sample value;
	bool is_from_entry;
};

struct history {
	const struct vicinity *vicinity;
	const struct replay_step *steps;
	struct claim *claims;
	uint32_t size; /* that is compared: the upper half of a register is often left to chance */
};

/* One change of the variable's value. */
struct assignment {
	size_t step;   /* the first that sees the new value */
	size_t maker;  /* the first instruction that computes it, or NO_STEP */
	size_t former; /* the last step that sees the old value, or NO_STEP */
};

static struct error *history__read(struct history *history, struct moment moment,
				   struct variable *variable, uint32_t size)
{
	const struct vicinity *vicinity = history->vicinity;

	for (size_t i = 0; i < vicinity->len; i++) {
		struct location location;
		struct value value;

		moment.instant.addr = history->steps[i].insn->addr;
		TRY(moment__locate(&moment, &variable->die, &location));
		TRY(location__read(location, 0, size * 8, moment.arena, &value));
		if (value.expr && expr__contains(value.expr, EXPR_ENTRY))
			history->claims[i].is_from_entry = true;
		else if (value.expr)
			history->claims[i] = (struct claim){
				.expr = value.expr,
				.value = replay__evaluate(&vicinity->replay, i, value.expr),
			};
	}
	return NULL;
}

static bool history__agree(const struct history *history, size_t a, size_t b)
{
	return history->claims[a].expr &&
	       sample__equal(history->claims[a].value, history->claims[b].value, history->size);
}

static bool history__is_constant(const struct history *history, size_t step)
{
	return history->claims[step].expr->kind == EXPR_CONST;
}

static bool history__makes(const struct history *history, size_t number, struct sample value)
{
	const struct replay_step *step = &history->steps[number];

	for (uint32_t regs = step->regs_written; regs; regs &= regs - 1) {
		if (sample__equal(step[1].regs[__builtin_ctz(regs)], value, history->size))
			return true;
	}
	return step->store.size && sample__equal(step->store.value, value, history->size);
}

static size_t history__find_maker(const struct history *history, size_t step)
{
	const struct claim *claim = &history->claims[step];
	/* A load that comes later only fetches what is in the variable's slot already. */
	size_t end = claim->expr->kind == EXPR_LOAD ? step : history->vicinity->len;

	if (sample__is_constant(claim->value, history->size))
		return NO_STEP;
	array__for_each(reg, history->steps->regs, NR_REPLAYED_REGS) {
		if (sample__equal(*reg, claim->value, history->size))
			return NO_STEP;
	}
	for (size_t i = 0; i < end; i++) {
		if (history__makes(history, i, claim->value))
			return i;
	}
	return NO_STEP;
}

/* The one that gave the value at @step. */
static struct assignment history__last_assignment(const struct history *history, size_t step)
{
	struct assignment found = { .step = step, .former = NO_STEP };

	for (size_t i = step; i-- > 0 && found.former == NO_STEP;) {
		if (history__agree(history, i, step))
			found.step = i;
		else if (history->claims[i].expr)
			found.former = i;
	}
	found.maker = history__find_maker(history, found.step);
	return found;
}

/* The first step after @step that sees another value, or NO_STEP. */
static size_t history__next_change(const struct history *history, size_t step)
{
	for (size_t i = step; i < history->vicinity->len; i++) {
		if (history->claims[i].expr && !history__agree(history, i, step))
			return i;
	}
	return NO_STEP;
}

/* The nearest step that has a line, from @step on in either direction. */
static struct vicinity_step vicinity__line_from(const struct vicinity *vicinity, size_t step,
						int direction)
{
	for (; step < vicinity->len; step += direction) {
		if (vicinity->steps[step].line)
			return vicinity->steps[step];
	}
	return (struct vicinity_step){};
}

static enum order history__maker_order(const struct history *history, struct assignment assignment)
{
	return assignment.maker == NO_STEP ? ORDER_UNKNOWN :
					     history->vicinity->steps[assignment.maker].order;
}

/* Whether the place's line has an instruction before @end; with @value, one that makes it. */
static bool history__line_runs(const struct history *history, size_t end,
			       const struct sample *value)
{
	const struct vicinity *vicinity = history->vicinity;

	for (size_t i = vicinity->joined; i < end; i++) {
		if (vicinity->steps[i].line == vicinity->place->line &&
		    (!value ||
		     (!history->steps[i].store.size && history__makes(history, i, *value))))
			return true;
	}
	return false;
}

/* Whether the value at @step is read from a register after the place; or by its @own_line. */
static bool history__is_read(const struct history *history, size_t step, bool own_line)
{
	const struct vicinity *vicinity = history->vicinity;

	if (history->claims[step].expr->kind != EXPR_REG)
		return !own_line;
	for (size_t i = vicinity->here; i < vicinity->len; i++) {
		if (own_line && vicinity->steps[i].line != vicinity->place->line)
			continue;
		for (uint32_t regs = history->steps[i].regs_read; regs; regs &= regs - 1) {
			if (sample__equal(history->steps[i].regs[__builtin_ctz(regs)],
					  history->claims[step].value, history->size))
				return true;
		}
	}
	return false;
}

/* Whether an assignment that has been done at the place may belong to its line, or a later one. */
static bool history__may_be_early(const struct history *history, struct assignment done)
{
	const struct vicinity *vicinity = history->vicinity;
	struct vicinity_step before = vicinity__line_from(vicinity, done.step - 1, -1);
	struct vicinity_step after = vicinity__line_from(vicinity, done.step, 1);
	uint32_t line = vicinity->place->line;
	bool is_constant = history__is_constant(history, done.step);
	int64_t step;

	if (!done.step || vicinity->place->role != ROLE_LINE)
		return done.former != NO_STEP && history__maker_order(history, done) == ORDER_LATER;
	/* clang gives the result of an inlined call the constant of one of its ways out. */
	if (done.former == NO_STEP)
		return is_constant && before.is_inlined && !after.is_inlined;
	/* The counter has taken one step since the line's last round. */
	if (vicinity->round && done.maker == NO_STEP && done.step >= vicinity->round &&
	    history__last_assignment(history, done.former).step < vicinity->round)
		return false;
	if (history__is_read(history, done.former, true) &&
	    !history__is_read(history, done.step, false))
		return true;
	if (history__maker_order(history, done) == ORDER_LATER ||
	    history__line_runs(history, done.step, NULL))
		return true;
	if (done.maker != NO_STEP && done.maker + 1 == done.step)
		return false;
	if (before.order == ORDER_LATER || (after.order == ORDER_LATER && after.line != line))
		return true;
	/*
	 * clang describes a deleted computation where its operands are ready, even amid another
	 * line.
	 */
	if (after.line != line)
		return done.maker == NO_STEP && before.line == after.line &&
		       expr__split_offset(history->claims[done.step].expr, &step)->nr_nodes > 2;
	/* With no line in between, it is on one of the two. */
	if (before.line + 1 == line || done.step == vicinity->joined)
		return true;
	return is_constant &&
	       history__line_runs(history, vicinity->len, &history->claims[done.step].value);
}

static bool history__may_be_late(const struct history *history, struct assignment pending)
{
	return history__maker_order(history, pending) == ORDER_EARLIER ||
	       vicinity__line_from(history->vicinity, pending.step - 1, -1).order == ORDER_EARLIER;
}

/* Whether it takes effect with its own instruction, in the place's block, and steers no loop. */
static bool history__is_plain(const struct history *history, struct assignment assignment,
			      enum order order)
{
	const struct vicinity *vicinity = history->vicinity;

	if (history__maker_order(history, assignment) != order ||
	    assignment.maker + 1 != assignment.step)
		return false;
	for (size_t i = 0; i < vicinity->len; i++) {
		if (history->steps[i].insn->flow == FLOW_BRANCH &&
		    vicinity->steps[i].line == vicinity->steps[assignment.maker].line)
			return false;
	}
	return history->steps[assignment.maker].insn->block == vicinity->place->insn->block;
}

/* The value from before the assignments that came early; NULL if it is gone or in doubt. */
static const struct expr *history__undo(const struct history *history, struct assignment done,
					uint32_t size, struct arena *arena)
{
	const struct vicinity *vicinity = history->vicinity;
	const struct claim *former;

	do {
		if (done.former == NO_STEP || !history__is_plain(history, done, ORDER_LATER) ||
		    history__line_runs(history, done.maker, NULL))
			return NULL;
		former = &history->claims[done.former];
		done = history__last_assignment(history, done.former);
	} while (history__may_be_early(history, done));
	return vicinity__find_value(vicinity, former - history->claims, former->expr, size, arena);
}

/*
 * clang restates a value in terms of the operands of an instruction that it means to delete. If the
 * instruction stays and overwrites one of them, the operation is done twice.
 */
static bool history__repeats_operation(const struct history *history, size_t step)
{
	const struct expr *expr = history->claims[step].expr;
	const struct replay_step *last = &history->steps[step - 1];
	uint64_t changed = last->regs_written & expr__inputs(expr).regs;

	return expr->kind != EXPR_REG && expr->kind != EXPR_LOAD && changed &&
	       sample__equal(replay__evaluate(&history->vicinity->replay, step - 1, expr),
			     last[1].regs[__builtin_ctzll(changed)], history->size);
}

/*
 * A value that ends though nothing has overwritten it was replaced by one that the compiler did not
 * keep. If that is before the line's last instruction, the assignment is that of an earlier line.
 */
static bool history__ends_within_line(const struct history *history)
{
	const struct vicinity *vicinity = history->vicinity;
	size_t end = vicinity->here;
	struct vicinity_step before, after;

	while (end < vicinity->len && history__agree(history, end, vicinity->here))
		end++;
	if (end == vicinity->len || history->claims[end].expr ||
	    history->claims[end].is_from_entry ||
	    history->steps[end].insn->block != vicinity->place->insn->block ||
	    !sample__equal(replay__evaluate(&vicinity->replay, end, history->claims[end - 1].expr),
			   history->claims[end - 1].value, history->size))
		return false;
	before = vicinity__line_from(vicinity, end - 1, -1);
	after = vicinity__line_from(vicinity, end, 1);
	return before.order == ORDER_EARLIER ||
	       (before.line == vicinity->place->line && after.line == before.line);
}

static struct error *history__settle(const struct history *history, uint32_t size,
				     struct arena *arena, struct value *ret)
{
	const struct vicinity *vicinity = history->vicinity;
	struct assignment done = history__last_assignment(history, vicinity->here), pending;
	size_t next = history__next_change(history, vicinity->here), last = NO_STEP;
	bool is_plain = true;

	for (; next != NO_STEP && vicinity->place->role == ROLE_LINE;
	     next = history__next_change(history, next)) {
		pending = history__last_assignment(history, next);
		if (!history__may_be_late(history, pending))
			break;
		is_plain &= history__is_plain(history, pending, ORDER_EARLIER);
		last = next;
	}
	if (last != NO_STEP) {
		*ret = (struct value){ is_plain ? history->claims[last].expr : NULL,
				       UNAVAIL_REORDERED };
		return ret->expr ? vicinity__bring_back(vicinity, last, &ret->expr, arena) : NULL;
	}
	if (done.step && history__repeats_operation(history, done.step))
		ret->reason = UNAVAIL_WRONG_DWARF;
	else if (vicinity->place->role == ROLE_LINE && history__ends_within_line(history))
		ret->reason = UNAVAIL_REORDERED;
	else if (history__may_be_early(history, done))
		*ret = (struct value){ history__undo(history, done, size, arena),
				       UNAVAIL_REORDERED };
	return NULL;
}

struct error *history__settle_variable(const struct vicinity *vicinity, const struct moment *moment,
				       struct variable *variable, uint32_t size,
				       struct location *location)
{
	SCOPED(arena) struct arena scratch = {};
	struct history history = { .vicinity = vicinity,
				   .steps = vicinity->replay.steps.items,
				   .size = MIN(size, sizeof(uint32_t)) };
	struct moment elsewhere = *moment;
	struct value settled = {};

	elsewhere.arena = &scratch;
	TRY_ALLOC(history.claims = arena__array(&scratch, struct claim, vicinity->len));
	TRY(history__read(&history, elsewhere, variable, size));
	if (history.claims[vicinity->here].expr)
		TRY(history__settle(&history, size, moment->arena, &settled));
	if (settled.expr)
		*location = (struct location){ .kind = LOC_VALUE, .expr = settled.expr };
	else if (settled.reason)
		*location = location__missing(settled.reason);
	return NULL;
}
