/* The operations that work on what the stack holds. */
#include "dwarf/location/machine.h"

#include "dso/symbols/dynamic.h"
#include "dwarf/location/compiler-faults.h"
#include "lib/path.h"

/* In split DWARF, gcc 12 asks GNU ld for a thread-local's address in place of its offset. */
static bool unit__settle_tls_offset(const struct unit *unit, struct dso *dso, uint64_t *offset)
{
	struct tls_block block;
	bool is_offset;

	if (!dso__tls_block(dso, &block))
		return true;
	is_offset = *offset <= block.image.end.v - block.image.start.v;
	if (!unit->is_split || !starts_with(unit->producer, "GNU") ||
	    !addr_range__contains(block.image, (struct elf_addr){ *offset }))
		return is_offset;
	*offset -= block.image.start.v;
	return !is_offset;
}

static void machine__push_thread_local(struct machine *machine)
{
	const struct expr *offset = machine__pop(machine).expr;
	struct value address = { .reason = UNAVAIL_THREAD_LOCAL };

	if (offset && offset->kind == EXPR_CONST) {
		const struct moment *moment = machine->evaluation->moment;
		uint64_t settled = offset->constant;

		address.reason = UNAVAIL_WRONG_DWARF;
		if (unit__settle_tls_offset(machine->evaluation->unit, moment->frames->dso,
					    &settled))
			machine__check(machine, moment__thread_local(moment, settled, &address));
	}
	machine__push_value(machine, address);
}

static void machine__load(struct machine *machine, uint64_t size, struct base_type type)
{
	struct arena *arena = machine__arena(machine);
	const struct expr *address = machine__pop_integer(machine).expr;

	/* Memory may have changed since the entry, and only registers are saved there. */
	if (machine->at_entry)
		machine__give_up(machine, UNAVAIL_CALLER_ONLY);
	else if (size != 1 && size != 2 && size != 4 && size != 8)
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	machine__push_typed(machine, expr__load(arena, address, size, false), type);
	if (size >= sizeof(uint32_t))
		machine__note_sources(machine,
				      (struct operand_sources){ .widths = size == sizeof(uint32_t) ?
										  WIDTH_NARROW :
										  WIDTH_WIDE });
}

static void machine__convert(struct machine *machine, const struct opcode *op)
{
	struct base_type type = machine__base_type(machine, op->first);
	struct operand_value value = machine__pop(machine);

	if (op->atom == DW_OP_convert && (type.is_float || value.type.is_float) &&
	    (type.is_float != value.type.is_float || type.size != value.type.size))
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	machine__push_typed(machine, value.expr, type);
}

static const struct binary_op {
	uint8_t atom;
	enum arith_op if_signed, if_unsigned;
	bool swapped;
	bool compares;
} binary_ops[] = {
	{ DW_OP_plus, OP_ADD, OP_ADD, false, false },
	{ DW_OP_minus, OP_SUB, OP_SUB, false, false },
	{ DW_OP_mul, OP_MUL, OP_MUL, false, false },
	{ DW_OP_div, OP_SDIV, OP_UDIV, false, false },
	{ DW_OP_mod, OP_SMOD, OP_UMOD, false, false },
	{ DW_OP_and, OP_AND, OP_AND, false, false },
	{ DW_OP_or, OP_OR, OP_OR, false, false },
	{ DW_OP_xor, OP_XOR, OP_XOR, false, false },
	{ DW_OP_shl, OP_SHL, OP_SHL, false, false },
	{ DW_OP_shr, OP_SHR, OP_SHR, false, false },
	{ DW_OP_shra, OP_SAR, OP_SAR, false, false },
	{ DW_OP_eq, OP_EQ, OP_EQ, false, true },
	{ DW_OP_ne, OP_NE, OP_NE, false, true },
	{ DW_OP_lt, OP_SLT, OP_ULT, false, true },
	{ DW_OP_le, OP_SLE, OP_ULE, false, true },
	{ DW_OP_gt, OP_SLT, OP_ULT, true, true },
	{ DW_OP_ge, OP_SLE, OP_ULE, true, true },
};

/* A mask and a left shift are how gcc changes the width of a number. */
static struct operand_sources operand_sources__of(uint8_t atom, struct operand_value left,
						  struct operand_value right)
{
	if (atom == DW_OP_and || atom == DW_OP_shl || left.type.size)
		return (struct operand_sources){};
	/* The upper half of a product, as in a division by a constant. */
	if (atom == DW_OP_shr && left.expr && left.expr->kind == EXPR_ARITH &&
	    left.expr->arith.op == OP_MUL && right.expr && right.expr->kind == EXPR_CONST &&
	    right.expr->constant == 32)
		return (struct operand_sources){ .widths = WIDTH_NARROW };
	if (atom == DW_OP_shr || atom == DW_OP_shra)
		return left.sources;
	return (struct operand_sources){ left.sources.regs | right.sources.regs,
					 left.sources.entry_regs | right.sources.entry_regs,
					 left.sources.widths | right.sources.widths };
}

static void machine__binary(struct machine *machine, const struct binary_op *op)
{
	struct arena *arena = machine__arena(machine);
	struct operand_value right = machine__pop_integer(machine),
			     left = machine__pop_integer(machine);
	/* The generic type is signed, except in a remainder. */
	bool is_signed = left.type.size ? left.type.is_signed : op->atom != DW_OP_mod;
	struct operand_sources sources = operand_sources__of(op->atom, left, right);

	machine__mend_operands(machine, op->atom, &left, &right);
	if (left.type.size && (op->atom == DW_OP_shr || op->atom == DW_OP_shra))
		left.expr =
			expr__bits(arena, left.expr, 0, left.type.size * 8, op->atom == DW_OP_shra);
	machine__push_typed(machine,
			    expr__arith(arena, is_signed ? op->if_signed : op->if_unsigned,
					op->swapped ? right.expr : left.expr,
					op->swapped ? left.expr : right.expr),
			    op->compares ? (struct base_type){} : left.type);
	machine__note_sources(machine, op->compares ? (struct operand_sources){} : sources);
}

static void machine__unary(struct machine *machine, const struct opcode *op)
{
	struct arena *arena = machine__arena(machine);
	struct operand_value value = machine__pop_integer(machine);
	const struct expr *zero = expr__const(arena, 0), *result;

	if (op->atom == DW_OP_plus_uconst)
		result = expr__add(arena, value.expr, (int64_t)op->first);
	else if (op->atom == DW_OP_not)
		result = expr__arith(arena, OP_XOR, value.expr, expr__const(arena, UINT64_MAX));
	else
		result = expr__arith(arena, OP_SUB, zero, value.expr);
	if (op->atom == DW_OP_abs)
		result = expr__cond(arena, expr__arith(arena, OP_SLT, value.expr, zero), result,
				    value.expr);
	machine__push_typed(machine, result, value.type);
	machine__note_sources(machine, value.sources);
}

/* Moves the top of the stack below the @count - 1 entries under it. */
static void machine__rotate(struct machine *machine, size_t count)
{
	struct operand_value *lowest, top;

	if (machine->depth < count) {
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
		return;
	}
	lowest = &machine->stack[machine->depth - count];
	top = lowest[count - 1];
	memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
	*lowest = top;
}

bool machine__compute(struct machine *machine, const struct opcode *op)
{
	switch (op->atom) {
	case DW_OP_drop:
		machine__pop(machine);
		return true;
	case DW_OP_swap:
	case DW_OP_rot:
		machine__rotate(machine, op->atom == DW_OP_swap ? 2 : 3);
		return true;
	case DW_OP_deref_size:
	case DW_OP_deref_type:
		machine__load(machine, op->first, machine__base_type(machine, op->second));
		return true;
	case DW_OP_convert:
	case DW_OP_reinterpret:
		machine__convert(machine, op);
		return true;
	case DW_OP_plus_uconst:
	case DW_OP_not:
	case DW_OP_neg:
	case DW_OP_abs:
		machine__unary(machine, op);
		return true;
	case DW_OP_form_tls_address:
		machine__push_thread_local(machine);
		return true;
	default:
		break;
	}
	array__for_each(binary, binary_ops, ARRAY_SIZE(binary_ops)) {
		if (binary->atom == op->atom) {
			machine__binary(machine, binary);
			return true;
		}
	}
	return false;
}
