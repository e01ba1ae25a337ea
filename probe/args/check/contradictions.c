#include "probe/args/check/contradictions.h"

#include <elf.h>

#include "dwarf/die.h"
#include "flow/writers.h"
#include "probe/args/check/vicinity.h"
#include "value/step.h"

#define MAX_STORE_DISTANCE 256

struct check {
	const struct place *place;
	const struct code *code;
	struct moment moment;
	struct variable *variable;
	struct location said;
	enum unavailable fault;
};

static struct error *check__locate(const struct check *check, const struct insn *insn,
				   uint32_t view, struct location *ret)
{
	struct moment moment =
		body__moment(check->place->body, (struct instant){ insn->addr, view, view },
			     check->moment.arena);

	return moment__locate(&moment, &check->variable->die, ret);
}

static bool locations__agree(struct location a, struct location b)
{
	return a.kind == b.kind && a.expr && b.expr && expr__equal(a.expr, b.expr);
}

static bool location__is_register(struct location location)
{
	return location.kind == LOC_VALUE && location.expr->kind == EXPR_REG;
}

/* Whether the block has code of the line that declares the variable, as a "for" has its counter. */
static bool check__is_declared_in(const struct check *check, const struct block *block)
{
	struct row_span span = body__block_rows(check->place->body, block - check->code->blocks);

	row_span__for_each(row, span) {
		if (row->line == check->variable->decl_line)
			return check->variable->kind == VARIABLE_LOCAL;
	}
	return false;
}

/* Notes in @set the constants that @block ends by loading, and whether any @differ from before. */
static struct error *block__note_constants(const struct code *code, const struct block *block,
					   const struct expr **set, struct arena *arena,
					   bool *differ)
{
	for (uint32_t i = block->nr_insns - MIN(block->nr_insns, 3); i < block->nr_insns; i++) {
		const struct expr *result;
		struct operation op;

		TRY(code__operation(code, block__first(code, block) + i, &op));
		result = operation__result(&op, arena);
		if (!result || result->kind != EXPR_CONST || op.result.kind != OPERAND_REG ||
		    op.result.reg >= NR_REPLAYED_REGS)
			continue;
		*differ |= set[op.result.reg] && !expr__equal(set[op.result.reg], result);
		set[op.result.reg] = result;
	}
	return NULL;
}

/* Where ways meet that each chose a constant, clang may give all of them the constant of one. */
static struct error *check__chosen_constant(struct check *check)
{
	const struct code *code = check->code;
	const uint32_t *parent = check->place->body->dominators.parent;

	for (uint32_t number = check->place->insn->block;
	     number != code->entry_block && parent[number] != NO_BLOCK; number = parent[number]) {
		const struct expr *set[NR_REPLAYED_REGS] = {};
		const struct block *block = &code->blocks[number];
		bool starts_here = false, differ = false;
		struct location there;

		TRY(check__locate(check, block__first(code, block), 0, &there));
		if (!locations__agree(there, check->said))
			break;
		array__for_each(edge, block->preds, block->nr_preds > 1 ? block->nr_preds : 0) {
			const struct block *from = &code->blocks[edge->block];

			TRY(check__locate(check, block__last(code, from), LAST_VIEW - 1, &there));
			starts_here |= !locations__agree(there, check->said);
			TRY(block__note_constants(code, from, set, check->moment.arena, &differ));
		}
		if (starts_here && differ)
			check->fault = UNAVAIL_WRONG_DWARF;
	}
	return NULL;
}

/* When gcc deletes a variable that a loop changes, its first value may stand for all rounds. */
static struct error *check__constant(struct check *check)
{
	SCOPED(vec) struct loop_list loops = {};

	TRY(place__find_loops(check->place, &loops));
	vec__for_each(loop, &loops) {
		struct location at_start, at_end;
		bool is_counter = check__is_declared_in(check, loop->latch) ||
				  (loop->latch->nr_preds == 1 &&
				   check__is_declared_in(
					   check, &check->code->blocks[loop->latch->preds->block]));

		TRY(check__locate(check, block__first(check->code, loop->head), 0, &at_start));
		TRY(check__locate(check, block__last(check->code, loop->latch), LAST_VIEW - 1,
				  &at_end));
		if (locations__agree(at_start, check->said) &&
		    (locations__agree(at_end, check->said) ?
			     is_counter :
			     at_end.kind == LOC_VALUE && at_end.expr->kind == EXPR_CONST))
			check->fault = UNAVAIL_WRONG_DWARF;
	}
	return check->place->is_blurred ? check__chosen_constant(check) : NULL;
}

/*
 * The first views at a label may still be those of the code that falls into it. A location
 * that lasts no longer, and that another way comes in without, is true on the one way only.
 */
static struct error *check__join(struct check *check, const struct block *block)
{
	const struct insn *first = block__first(check->code, block);
	bool is_constant = check->said.expr->kind == EXPR_CONST, falls_in, lacks_it = false;
	struct location there;

	if (!is_constant && !location__is_register(check->said))
		return NULL;
	TRY(check__locate(check, first, 0, &there));
	falls_in = is_constant && locations__agree(there, check->said);
	TRY(check__locate(check, first, LAST_VIEW - 1, &there));
	if (there.kind != LOC_MISSING && !(there.expr && expr__contains(there.expr, EXPR_ENTRY)))
		return NULL;
	array__for_each(edge, block->preds, block->nr_preds) {
		const struct block *from = &check->code->blocks[edge->block];

		TRY(check__locate(check, block__last(check->code, from), LAST_VIEW - 1, &there));
		if (edge->kind == EDGE_NEXT)
			falls_in |= !is_constant && locations__agree(there, check->said);
		else if (from->reachable)
			lacks_it |= is_constant ? !locations__agree(there, check->said) :
						  !location__is_register(there);
	}
	if (falls_in && lacks_it)
		check->fault = UNAVAIL_WRONG_DWARF;
	return NULL;
}

static struct error *check__ever_lives_in(const struct check *check, const struct expr *slot,
					  bool *ret)
{
	*ret = false;
	array__for_each(block, check->code->blocks, check->code->nr_blocks) {
		struct location location;
		int64_t offset;

		TRY(check__locate(check, block__first(check->code, block), LAST_VIEW - 1,
				  &location));
		*ret |= location.kind == LOC_MEMORY &&
			expr__equal(expr__split_offset(location.expr, &offset), slot->load.base) &&
			offset == slot->load.offset;
	}
	return NULL;
}

/*
 * When gcc adds to a variable in its stack slot, it may lose the variable there, and later describe
 * the sum by the slot as it was before: "slot + 1", though the slot has had its 1 already.
 */
static struct error *check__sum_with_slot(struct check *check, const struct expr *slot,
					  int64_t step)
{
	const struct code *code = check->code;
	bool is_lost = false, is_own = false;

	TRY(body__find_dominators(check->place->body));
	for (const struct insn *insn = code->insns; insn + 1 < code->insns + code->nr_insns;
	     insn++) {
		struct location after;
		struct operation op;

		if (!dominators__dominate(&check->place->body->dominators, insn->block,
					  check->place->insn->block))
			continue;
		TRY(code__operation(code, insn, &op));
		if (op.result.kind != OPERAND_MEMORY || op.result.reg != slot->load.base->reg ||
		    (int64_t)op.result.value != slot->load.offset ||
		    op.right.kind != OPERAND_CONST ||
		    (op.kind == OPERATION_SUBTRACT ? -op.right.value : op.right.value) !=
			    (uint64_t)step)
			continue;
		TRY(check__locate(check, insn + 1, LAST_VIEW - 1, &after));
		is_lost |= after.kind == LOC_MISSING;
	}
	if (is_lost)
		TRY(check__ever_lives_in(check, slot, &is_own));
	if (is_own)
		check->fault = UNAVAIL_WRONG_DWARF;
	return NULL;
}

/* The last store to the slot that every way here passes, if it lies near. Its size is 0 if not. */
static struct error *check__last_store(const struct check *check, const struct expr *slot,
				       struct insn_effects *ret)
{
	const uint32_t *parent = check->place->body->dominators.parent;
	const struct insn *insn = check->place->insn;

	for (size_t left = MAX_STORE_DISTANCE; left; left--) {
		if (insn > block__first(check->code, code__block_of(check->code, insn)))
			insn--;
		else if (insn->block != check->code->entry_block && parent[insn->block] != NO_BLOCK)
			insn = block__last(check->code, &check->code->blocks[parent[insn->block]]);
		else
			break;
		TRY(code__effects(check->code, insn, ret));
		if (ret->regs_written & REG_BIT(slot->load.base->reg))
			break;
		if (ret->store.known && ret->store.base == slot->load.base->reg &&
		    ret->store.offset >= slot->load.offset &&
		    ret->store.offset < slot->load.offset + slot->load.size)
			return NULL;
	}
	*ret = (struct insn_effects){};
	return NULL;
}

/* gcc computes with a spill slot that has since been given to something smaller. */
static struct error *check__spilled_operands(struct check *check, const struct expr *expr)
{
	const struct expr *operand;
	struct insn_effects last;

	if (expr->kind == EXPR_LOAD && expr->load.base->kind == EXPR_REG &&
	    expr->load.base->reg == dso__arch(check->code->dso)->sp) {
		TRY(body__find_dominators(check->place->body));
		TRY(check__last_store(check, expr, &last));
		if (last.store.size && last.store.offset == expr->load.offset &&
		    last.store.size < expr->load.size)
			check->fault = UNAVAIL_WRONG_DWARF;
	}
	for (size_t i = 0; expr->kind != EXPR_ENTRY && (operand = expr__operand(expr, i)); i++)
		TRY(check__spilled_operands(check, operand));
	return NULL;
}

/*
 * The statement row in @block after which the variable first is what it is said to be here, or
 * NULL.
 */
static struct error *check__find_assignment(const struct check *check, uint32_t block,
					    const struct line_row **ret)
{
	struct addr_range range = block__range(check->code, &check->code->blocks[block]);
	struct row_span span;

	if (block == check->place->insn->block)
		range.end.v = check->place->insn->addr.v + 1;
	span = body__rows(check->place->body, range);
	*ret = NULL;
	for (const struct line_row *row = span.rows + span.len; !*ret && row-- > span.rows;) {
		const struct insn *insn = body__insn(check->place->body, row->addr);
		struct location before;

		if (!row__starts_statement(row) || !insn)
			continue;
		TRY(check__locate(check, insn, row->view, &before));
		if (!locations__agree(before, check->said))
			*ret = row;
	}
	return NULL;
}

/* Whether @step lies in a loop that leaves @regs alone, and leads here without passing @start. */
static struct error *check__follows_idle_loop(const struct check *check, uint32_t start,
					      uint32_t step, uint64_t regs, bool *ret)
{
	const struct code *code = check->code;
	SCOPED(heap) bool *after = calloc(2 * code->nr_blocks, sizeof(*after));
	bool *before;

	TRY_ALLOC(after);
	before = after + code->nr_blocks;
	after[start] = before[start] = true;
	array__for_each(edge, code->blocks[step].succs, code->blocks[step].nr_succs) {
		if (!after[edge->block])
			TRY(code__flood(code, edge->block, false, after));
	}
	TRY(code__flood(code, step, true, before));
	after[start] = false;
	*ret = after[step] && after[check->place->insn->block];
	for (size_t i = 0; *ret && regs && i < code->nr_insns; i++) {
		struct insn_effects effects;

		if (!after[code->insns[i].block] || !before[code->insns[i].block])
			continue;
		TRY(code__effects(code, &code->insns[i], &effects));
		*ret = !(effects.regs_written & regs);
	}
	return NULL;
}

/*
 * When gcc replaces a loop's counter by a pointer, it may lose the counter's steps, and go on
 * giving it its first value. That is a value which the line of a "for" assigned, and that line's
 * statement rows in the loop leave as it is.
 */
static struct error *check__first_value_of_counter(struct check *check)
{
	struct body *body = check->place->body;
	uint32_t start = check->place->insn->block, block = NO_BLOCK;
	const struct looped_row *steps = NULL;
	const struct line_row *assignment;
	size_t nr_steps = 0;
	bool is_stuck = false;

	TRY(body__find_dominators(body));
	if (!body->dominators.may_loop)
		return NULL;
	for (;; start = body->dominators.parent[start]) {
		TRY(check__find_assignment(check, start, &assignment));
		if (assignment || start == check->code->entry_block ||
		    body->dominators.parent[start] == NO_BLOCK)
			break;
	}
	if (assignment)
		TRY(body__looped_rows(body, assignment->line, &steps, &nr_steps));
	array__for_each(step, steps, nr_steps) {
		struct location stepped;

		if (is_stuck || step->row->file != assignment->file || step->block == start ||
		    step->block == block)
			continue;
		block = step->block;
		TRY(check__locate(check, block__last(check->code, &check->code->blocks[block]),
				  LAST_VIEW - 1, &stepped));
		if (locations__agree(stepped, check->said))
			TRY(check__follows_idle_loop(check, start, block,
						     expr__inputs(check->said.expr).regs,
						     &is_stuck));
	}
	if (is_stuck)
		check->fault = UNAVAIL_WRONG_DWARF;
	return NULL;
}

/*
 * Whether the block has the statement rows of a loop's step and test, and no instruction for the
 * step.
 */
static struct error *check__has_idle_step(const struct check *check, uint32_t number, bool *ret)
{
	const struct block *block = &check->code->blocks[number];
	struct body *body = check->place->body;
	struct row_span span = body__block_rows(body, number);
	uint32_t line = 0;

	row_span__for_each(row, span) {
		struct instance *owner;

		if (row == span.rows || !row->is_stmt || !row[-1].is_stmt ||
		    row->line != row[-1].line)
			continue;
		TRY(body__owner(body, row, &owner));
		line = owner == check->place->instance ? row->line : line;
	}
	*ret = line >= MAX(check->variable->decl_line, 1);
	array__for_each(insn, block__first(check->code, block), *ret ? block->nr_insns : 0) {
		const struct line_row *row = body__row_at(body, insn->addr);
		struct operation op;

		TRY(code__operation(check->code, insn, &op));
		*ret &= !row || row->line != line || op.result.kind == OPERAND_UNKNOWN;
	}
	return NULL;
}

/*
 * If the first value is all that is left of such a counter, it is given as a constant throughout.
 */
static struct error *check__lifelong_constant(struct check *check)
{
	const struct dominators *dominators = &check->place->body->dominators;
	bool is_stuck = false;

	if (!variable__may_change(check->variable))
		return NULL;
	TRY(body__find_dominators(check->place->body));
	for (uint32_t block = 0;
	     dominators->may_loop && !is_stuck && block < check->code->nr_blocks; block++) {
		if (dominators__may_repeat(dominators, block))
			TRY(check__has_idle_step(check, block, &is_stuck));
		if (is_stuck)
			TRY(check__follows_idle_loop(check, check->code->entry_block, block, 0,
						     &is_stuck));
	}
	if (is_stuck)
		check->fault = UNAVAIL_WRONG_DWARF;
	return NULL;
}

/* gcc overlooks that a product of 128 bits also overwrites %rdx. */
static struct error *check__upper_half(struct check *check, const struct arch *arch)
{
	uint64_t pair = REG_BIT(arch->return_reg) | REG_BIT(arch->second_return_reg);
	SCOPED(vec) struct writers writers = {};

	TRY(code__find_writers(check->code, check->place->insn, arch->second_return_reg, &writers));
	vec__for_each(writer, &writers) {
		struct insn_effects effects;
		struct location before;

		TRY(code__effects(check->code, *writer, &effects));
		if ((effects.regs_written & pair) != pair || insn__is_call(*writer))
			continue;
		TRY(check__locate(check, *writer, LAST_VIEW - 1, &before));
		if (locations__agree(before, check->said))
			check->fault = UNAVAIL_WRONG_DWARF;
	}
	return NULL;
}

static struct error *check__value(struct check *check, uint64_t size)
{
	const struct arch *arch = dso__arch(check->code->dso);
	int64_t step;
	const struct expr *base = expr__split_offset(check->said.expr, &step);

	if (check->place->body->has_statement_rows && check->said.expr->kind != EXPR_REG &&
	    check->place->role == ROLE_LINE && !expr__contains(base, EXPR_ENTRY))
		TRY(check__first_value_of_counter(check));
	if (arch->elf_machine == EM_X86_64 &&
	    expr__inputs(base).regs & REG_BIT(arch->second_return_reg))
		TRY(check__upper_half(check, arch));
	if (base->kind == EXPR_CONST)
		return check__constant(check);
	TRY(check__spilled_operands(check, base));
	if (base->kind == EXPR_LOAD && step && base->load.base->kind == EXPR_REG)
		return check__sum_with_slot(check, base, step);
	/* When clang spills a value it may forget the load, and no address is this small. */
	if (base->kind == EXPR_REG && base->reg == arch->sp && size < sizeof(uint64_t))
		check->fault = UNAVAIL_WRONG_DWARF;
	return NULL;
}

/* Each piece stands or falls alone. */
static struct error *check__pieces(struct check *check, struct location *location)
{
	struct location_piece *pieces = arena__copy(check->moment.arena, location->pieces,
						    location->nr_pieces, sizeof(*pieces));

	TRY_ALLOC(location->pieces = pieces);
	array__for_each(piece, pieces, location->nr_pieces) {
		if (piece->location.kind == LOC_VALUE)
			TRY(check__spilled_operands(check, piece->location.expr));
		if (check->fault)
			piece->location = location__missing(check->fault);
		check->fault = UNAVAIL_NONE;
	}
	return NULL;
}

static struct error *check__listed(struct check *check, uint64_t size, struct location *location)
{
	const struct place *place = check->place;
	const struct block *block = code__block_of(check->code, place->insn);

	if (location->kind == LOC_PIECES)
		TRY(check__pieces(check, location));
	if (location->kind == LOC_VALUE)
		TRY(check__value(check, size));
	if (location->kind == LOC_VALUE && place->body->has_statement_rows && !place->edge &&
	    block->nr_preds > 1 && place->insn == block__first(check->code, block))
		TRY(check__join(check, block));
	return NULL;
}

struct error *place__check_location(const struct place *place, const struct moment *moment,
				    struct variable *variable, uint64_t size,
				    struct location *location)
{
	struct check check = {
		place, place->body->code, *moment, variable, *location, UNAVAIL_NONE
	};

	if (location->kind != LOC_MISSING && variable__has_location_list(variable))
		TRY(check__listed(&check, size, location));
	else if (location->kind == LOC_VALUE && location->expr->kind == EXPR_CONST &&
		 variable->kind == VARIABLE_LOCAL && place->body->has_statement_rows)
		TRY(check__lifelong_constant(&check));
	if (check.fault)
		*location = location__missing(check.fault);
	return NULL;
}
