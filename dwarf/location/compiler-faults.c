#include "dwarf/location/compiler-faults.h"

#include <dwarf.h>

#include "dwarf/die.h"
#include "dwarf/variable.h"
#include "flow/writers.h"

/*
 * When clang 14 spills the operand of a computed value, it forgets the load, and so computes with
 * the slot's address. Where it does mean a stack address, that is the whole value.
 */
static bool opcode__computes_with_slot(const struct opcode *op, struct reader ahead,
				       const struct unit *unit)
{
	struct opcode next;

	if (op->atom != DW_OP_fbreg &&
	    (op->atom != DW_OP_bregx ||
	     op->first != dso__arch(debuginfo__dso(unit->debuginfo))->sp))
		return false;
	if (!strstr(unit->producer, "clang") || !opcode__read(&ahead, unit->offset_size, &next) ||
	    next.atom == DW_OP_stack_value)
		return false;
	while (next.atom != DW_OP_stack_value) {
		if (next.atom == DW_OP_deref || next.atom == DW_OP_deref_size ||
		    next.atom == DW_OP_piece || next.atom == DW_OP_bit_piece ||
		    !opcode__read(&ahead, unit->offset_size, &next))
			return false;
	}
	return true;
}

static bool opcode__is_below_8(const struct opcode *op)
{
	return op->atom == DW_OP_constu && (int64_t)op->first < 8;
}

/*
 * gcc 12 extracts a bitfield with two shifts, and counts both as if a word had 8 bits. Such counts
 * are below 8, and often negative.
 */
static bool opcode__shifts_by_bytes(const struct opcode *op, struct reader ahead,
				    const struct unit *unit)
{
	struct opcode left, count, right;

	if (!opcode__is_below_8(op) || !strstr(unit->producer, "GNU") ||
	    !opcode__read(&ahead, unit->offset_size, &left) || left.atom != DW_OP_shl)
		return false;
	return (int64_t)op->first < 0 ||
	       (opcode__read(&ahead, unit->offset_size, &count) && opcode__is_below_8(&count) &&
		count.first >= op->first && opcode__read(&ahead, unit->offset_size, &right) &&
		(right.atom == DW_OP_shr || right.atom == DW_OP_shra));
}

bool opcode__starts_known_fault(const struct opcode *op, struct reader ahead,
				const struct unit *unit)
{
	return opcode__computes_with_slot(op, ahead, unit) ||
	       opcode__shifts_by_bytes(op, ahead, unit);
}

/* Adds the widths of the parameters that arrive in one of @regs. */
static struct error *moment__add_entry_widths(struct moment moment, uint64_t regs,
					      unsigned int *widths)
{
	SCOPED(vec) struct variable_list variables = {};

	moment.instant = (struct instant){ moment.body->entry, 0, 0 };
	moment.code = NULL;
	TRY(variables__outermost(moment.body, &variables));
	vec__for_each(variable, &variables) {
		struct location location;
		Dwarf_Die type = die_type(&variable->die);
		Dwarf_Word size;

		if (variable->kind != VARIABLE_PARAMETER)
			continue;
		TRY(moment__locate(&moment, &variable->die, &location));
		if (location.kind == LOC_VALUE && location.expr->kind == EXPR_REG &&
		    regs & REG_BIT(location.expr->reg) && type.addr &&
		    !dwarf_aggregate_size(&type, &size))
			*widths |= size < sizeof(uint64_t) ? WIDTH_NARROW : WIDTH_WIDE;
	}
	return NULL;
}

static struct error *moment__widths(const struct moment *moment, struct operand_sources sources,
				    unsigned int *ret)
{
	const struct insn *insn =
		moment->code ? code__insn_at(moment->code, moment->instant.addr) : NULL;

	*ret = sources.widths;
	for (uint64_t regs = sources.regs; insn && regs; regs &= regs - 1) {
		SCOPED(vec) struct writers writers = {};

		TRY(code__find_writers(moment->code, insn, __builtin_ctzll(regs), &writers));
		vec__for_each(writer, &writers) {
			struct insn_effects effects;

			TRY(code__effects(moment->code, *writer, &effects));
			if (!insn__is_call(*writer))
				*ret |= effects.is_narrow ? WIDTH_NARROW : WIDTH_WIDE;
		}
		if (writers.has_entry)
			sources.entry_regs |= regs & -regs;
	}
	return insn && moment->body && sources.entry_regs ?
		       moment__add_entry_widths(*moment, sources.entry_regs, ret) :
		       NULL;
}

/*
 * Compilers divide and shift a 32-bit number with the operations for 64 bits, and do not extend it
 * first. Only the code that made the number tells which it is.
 */
static void machine__extend(struct machine *machine, bool is_signed, struct operand_value *value)
{
	struct operand_sources sources = value->sources;
	unsigned int widths;

	if (value->type.size || !(sources.regs | sources.entry_regs | sources.widths) ||
	    !machine__check(machine, moment__widths(machine->evaluation->moment, sources, &widths)))
		return;
	/* A wide variable may as well come from an unsigned number that the load has extended. */
	if (widths == WIDTH_NARROW && !(is_signed && machine->evaluation->is_wide))
		value->expr = expr__bits(machine__arena(machine), value->expr, 0, 32, is_signed);
	else if (widths != WIDTH_WIDE && is_signed)
		machine__give_up(machine, UNAVAIL_WRONG_DWARF);
}

/* A division by a constant is a product with a large one, of which the upper half is taken. */
static bool operation__needs_extension(uint8_t atom, const struct expr *right)
{
	int64_t constant = right->kind == EXPR_CONST ? (int64_t)right->constant : 0;

	if (atom == DW_OP_mul)
		return constant == (int32_t)constant && llabs(constant) > INT32_MAX / 8;
	return (atom == DW_OP_shra || atom == DW_OP_shr) && constant < 32;
}

void machine__mend_operands(struct machine *machine, uint8_t atom, struct operand_value *left,
			    struct operand_value *right)
{
	bool is_gcc = strstr(machine->evaluation->unit->producer, "GNU");
	bool is_clang = strstr(machine->evaluation->unit->producer, "clang");
	bool divides = atom == DW_OP_div || (is_clang && atom == DW_OP_mod);

	if (machine->done || !(is_gcc || is_clang))
		return;
	/*
	 * clang counts a loop's rounds as "now - at the start", and may name one register for both.
	 */
	if (is_clang && atom == DW_OP_minus && left->expr->kind != EXPR_CONST &&
	    expr__equal(left->expr, right->expr))
		machine__give_up(machine, UNAVAIL_WRONG_DWARF);
	if (divides ||
	    ((is_gcc || atom == DW_OP_shra) && operation__needs_extension(atom, right->expr)))
		machine__extend(machine, atom != DW_OP_shr, left);
	if (divides)
		machine__extend(machine, true, right);
}
