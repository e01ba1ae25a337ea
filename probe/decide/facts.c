/*
 * What is known of registers and stack slots where no probe tells, and how instructions change it.
 */
#include "probe/decide/internal.h"

struct fact aim__fact(const struct aim *aim)
{
	return (struct fact){ aim->is_constant ? FACT_NUMBER : FACT_OURS,
			      aim->is_constant ? aim->number : 0 };
}

bool aim__is(const struct aim *aim, struct fact fact)
{
	return fact.kind == aim__fact(aim).kind &&
	       same_low_bytes(fact.number, aim__fact(aim).number, aim->size);
}

/* A constant that was loaded with and without its sign is still the same. */
static struct fact aim__join(const struct aim *aim, struct fact a, struct fact b)
{
	return (a.kind == b.kind && a.number == b.number) || (aim__is(aim, a) && aim__is(aim, b)) ?
		       a :
		       (struct fact){};
}

struct fact facts__at(const struct facts *facts, struct spot spot, uint8_t size)
{
	if (spot.kind == SPOT_REG)
		return facts->regs[spot.at];
	array__for_each(slot, facts->slots, spot.kind ? MAX_SLOTS : 0) {
		if (slot->fact.kind && slot->address == spot.at && slot->size >= size)
			return slot->fact;
	}
	return (struct fact){};
}

void facts__set(struct facts *facts, const struct aim *aim, struct spot spot, uint8_t size,
		struct fact fact)
{
	struct slot *room = NULL;

	if (spot.kind == SPOT_REG)
		facts->regs[spot.at] = fact;
	array__for_each(slot, facts->slots, spot.kind == SPOT_MEMORY ? MAX_SLOTS : 0) {
		if (slot->address < spot.at + size && spot.at < slot->address + slot->size)
			slot->fact = (struct fact){};
		if (!slot->fact.kind || (!room && aim__is(aim, fact) && !aim__is(aim, slot->fact)))
			room = slot;
	}
	if (room && fact.kind)
		*room = (struct slot){ spot.at, size, fact };
}

static struct spot facts__locate(const struct facts *facts, const struct operand *operand)
{
	struct fact zero = { FACT_NUMBER, 0 }, base, index;

	if (operand->kind == OPERAND_REG)
		return (struct spot){ SPOT_REG, operand->reg };
	if (operand->kind != OPERAND_MEMORY || operand->reg == NO_REG)
		return (struct spot){};
	base = facts->regs[operand->reg];
	index = operand->index == NO_REG ? zero : facts->regs[operand->index];
	if (base.kind != FACT_NUMBER || index.kind != FACT_NUMBER)
		return (struct spot){};
	return (struct spot){ SPOT_MEMORY, operand__locate(operand, base.number, index.number) };
}

static struct fact facts__read(const struct facts *facts, const struct operand *operand)
{
	if (operand->kind == OPERAND_CONST)
		return (struct fact){ FACT_NUMBER, operand->value };
	return facts__at(facts, facts__locate(facts, operand), operand->size);
}

static void facts__write(struct facts *facts, const struct aim *aim, const struct operand *to,
			 struct fact fact)
{
	struct spot spot = facts__locate(facts, to);

	if (to->kind == OPERAND_REG && to->size < sizeof(uint32_t) && fact.kind == FACT_NUMBER &&
	    aim->size > to->size) {
		fact.kind = facts->regs[to->reg].kind == FACT_NUMBER ? FACT_NUMBER : FACT_NONE;
		fact.number |= facts->regs[to->reg].number & UINT64_MAX << to->size * 8;
	}
	facts__set(facts, aim, spot, to->size, fact.kind ? fact : (struct fact){});
}

static void facts__act(struct facts *facts, const struct aim *aim, const struct action *action,
		       struct fact *flags)
{
	struct fact left = facts__read(facts, &action->left), result = {};
	struct fact right = action->kind < OPERATION_ADD ? (struct fact){ FACT_NUMBER, 0 } :
							   facts__read(facts, &action->right);
	struct spot address = facts__locate(facts, &action->left);

	if (action->kind == OPERATION_ADDRESS)
		left = (struct fact){ address.kind == SPOT_MEMORY ? FACT_NUMBER : FACT_NONE,
				      address.at };
	if (left.kind == FACT_OURS && action->kind < OPERATION_ADDRESS)
		result = left;
	if (left.kind == FACT_NUMBER && right.kind == FACT_NUMBER) {
		if (action__compute(action, left.number, right.number, &result.number))
			result.kind = FACT_NUMBER;
		if (action__flags(action, aim->arch, left.number, right.number, &flags->number))
			flags->kind = FACT_NUMBER;
	}
	facts__write(facts, aim, &action->result, result);
}

static void facts__select(struct facts *facts, const struct aim *aim,
			  const struct selection *selection)
{
	struct fact tested = facts->regs[selection->test.reg];
	struct fact then = facts__read(facts, &selection->then);
	struct fact otherwise = facts__read(facts, &selection->otherwise), result;

	if (tested.kind == FACT_NUMBER)
		result = branch_test__holds(&selection->test, tested.number) ? then : otherwise;
	else
		result = aim__join(aim, then, otherwise);
	result.number = low_bits(result.number, selection->result.size * 8);
	facts__write(facts, aim, &selection->result,
		     selection->result.reg == selection->test.reg ? (struct fact){} : result);
}

void facts__execute(struct facts *facts, const struct aim *aim, const struct insn *insn,
		    const struct meaning *meaning)
{
	const struct arch *arch = aim->arch;
	struct fact flags = {};

	if (meaning->selects)
		facts__select(facts, aim, &meaning->selection);
	array__for_each(action, meaning->actions, meaning->nr_actions)
		facts__act(facts, aim, action, &flags);
	for (uint64_t left = meaning->clobbered; left; left &= left - 1)
		facts->regs[__builtin_ctzll(left)] = (struct fact){};
	/* Only the value in question is known to have outlasted such a doubt. */
	for (uint64_t left = meaning->doubted; left; left &= left - 1) {
		if (!aim__is(aim, facts->regs[__builtin_ctzll(left)]))
			facts->regs[__builtin_ctzll(left)] = (struct fact){};
	}
	if (meaning->sets_flags || insn__is_call(insn))
		facts->regs[arch->flags] = flags;
	if (meaning->calls && insn__is_call(insn) &&
	    !(meaning->doubted & REG_BIT(arch->return_reg)))
		facts->regs[arch->return_reg] = (struct fact){};
	/* A callee may have written any other slot. */
	array__for_each(slot, facts->slots, meaning->calls ? MAX_SLOTS : 0)
		slot->fact = aim__is(aim, slot->fact) ? slot->fact : (struct fact){};
}

bool facts__join(struct facts *facts, const struct facts *other, const struct aim *aim)
{
	bool has_changed = false;

	for (size_t i = 0; i < NR_REGS + MAX_SLOTS; i++) {
		struct slot *slot = i < NR_REGS ? NULL : &facts->slots[i - NR_REGS];
		struct fact *fact = slot ? &slot->fact : &facts->regs[i];

		if (!fact->kind)
			continue;
		*fact = aim__join(aim, *fact,
				  slot ? facts__at(other,
						   (struct spot){ SPOT_MEMORY, slot->address },
						   slot->size) :
					 other->regs[i]);
		has_changed |= !fact->kind;
	}
	return has_changed;
}

bool edge__is_ruled_out(const struct block_edge *edge, const struct meaning *last,
			const struct facts *facts)
{
	const struct branch_test *test = &last->selection.test;

	if (!last->is_conditional || last->selects || facts->regs[test->reg].kind != FACT_NUMBER)
		return false;
	return edge->kind ==
	       (branch_test__holds(test, facts->regs[test->reg].number) ? EDGE_NEXT : EDGE_JUMP);
}
