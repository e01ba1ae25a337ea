#include "dwarf/compiler-faults.h"

#include <dwarf.h>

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
