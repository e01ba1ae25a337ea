/* Runs an expression: its stack, its jumps and its end. */
#include "dwarf/location/machine.h"

#include "dso/symbols/dynamic.h"
#include "dwarf/location/caller.h"
#include "dwarf/location/compiler-faults.h"
#include "lib/path.h"

#define MAX_NESTING 16

static void machine__finish(struct machine *machine, struct location result)
{
	if (!machine->done)
		machine->result = result;
	machine->done = true;
}

void machine__give_up(struct machine *machine, enum unavailable reason)
{
	machine__finish(machine, location__missing(reason));
}

bool machine__check(struct machine *machine, struct error *err)
{
	if (!err)
		return true;
	if (machine->evaluation->err)
		error__delete(err);
	else
		machine->evaluation->err = err;
	machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	return false;
}

static void machine__push_typed(struct machine *machine, const struct expr *expr,
				struct base_type type)
{
	if (machine->done)
		return;
	if (type.size && !type.is_float)
		expr = expr__bits(machine__arena(machine), expr, 0, type.size * 8, type.is_signed);
	if (!expr)
		machine__check(machine, error__no_memory());
	else if (machine->depth == STACK_SIZE || expr->nr_nodes > EXPR_MAX_NODES / 2)
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	else
		machine->stack[machine->depth++] = (struct operand_value){ expr, type, {} };
}

static void machine__push(struct machine *machine, const struct expr *expr)
{
	machine__push_typed(machine, expr, (struct base_type){});
}

/* Says what the number that was pushed last is made of. */
static void machine__note_sources(struct machine *machine, struct operand_sources sources)
{
	if (!machine->done)
		machine->stack[machine->depth - 1].sources = sources;
}

static void machine__push_value(struct machine *machine, struct value value)
{
	if (value.expr)
		machine__push(machine, value.expr);
	else
		machine__give_up(machine, value.reason);
}

/* After a failure the machine is done, and the NULL that these give is never pushed. */
static struct operand_value machine__pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	return (struct operand_value){};
}

static struct operand_value machine__pop_integer(struct machine *machine)
{
	struct operand_value value = machine__pop(machine);

	if (value.type.is_float)
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	return value;
}

/* @offset counts from the start of the unit; 0 is the generic type. */
static struct base_type machine__base_type(struct machine *machine, uint64_t offset)
{
	Dwarf_Die *root = &machine->evaluation->unit->die, die;
	uint64_t size, encoding;

	if (!offset)
		return (struct base_type){};
	offset += dwarf_dieoffset(root) - dwarf_cuoffset(root);
	size = dwarf_offdie(dwarf_cu_getdwarf(root->cu), offset, &die) ?
		       die_number(&die, DW_AT_byte_size, 0) :
		       0;
	if (!size || size > sizeof(uint64_t)) {
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
		return (struct base_type){};
	}
	encoding = die_number(&die, DW_AT_encoding, 0);
	return (struct base_type){
		.size = size,
		.is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char,
		.is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
			    encoding == DW_ATE_decimal_float,
	};
}

static void machine__jump(struct machine *machine, uint64_t distance)
{
	machine->reader = reader__at(machine->program,
				     machine->reader.pos - machine->program.data + distance);
	if (machine->reader.failed)
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
}

static struct location machine__run(struct machine *machine);

/* Where the condition is not known, both ways run to the end and their results are joined. */
static void machine__branch(struct machine *machine, uint64_t distance)
{
	const struct expr *test = machine__pop_integer(machine).expr;
	struct location then, otherwise;
	struct machine fork;

	if (!test || test->kind == EXPR_CONST) {
		if (test && test->constant)
			machine__jump(machine, distance);
		return;
	}
	machine->nesting++;
	fork = *machine;
	machine__jump(&fork, distance);
	then = machine__run(&fork);
	fork = *machine;
	otherwise = machine__run(&fork);
	if (then.kind != otherwise.kind || !then.expr) {
		machine__give_up(machine, then.reason ?: otherwise.reason ?: UNAVAIL_UNSUPPORTED);
		return;
	}
	then.expr = expr__cond(machine__arena(machine), test, then.expr, otherwise.expr);
	if (machine__check(machine, then.expr ? NULL : error__no_memory()))
		machine__finish(machine, then);
}

static void machine__implicit_pointer(struct machine *machine, const struct opcode *op)
{
	struct location result = { .kind = LOC_POINTER, .offset = (int64_t)op->second };
	Dwarf_Die pointee;

	if (!unit__die_at(machine->evaluation->unit, op->first, &pointee)) {
		machine__give_up(machine, UNAVAIL_IMPLICIT_POINTER);
		return;
	}
	result.pointee = arena__copy(machine__arena(machine), &pointee, 1, sizeof(pointee));
	if (machine__check(machine, result.pointee ? NULL : error__no_memory()))
		machine__finish(machine, result);
}

static void machine__finish_with_top(struct machine *machine, enum location_kind kind)
{
	if (machine->depth)
		machine__finish(machine, (struct location){
						 .kind = kind,
						 .expr = machine->stack[machine->depth - 1].expr });
	else
		machine__give_up(machine, UNAVAIL_OPTIMIZED_OUT);
}

static void machine__push_register(struct machine *machine, uint64_t reg, int64_t offset);

/* A parameter that gcc has removed. @offset, that of its DIE, counts from the start of the unit. */
static void machine__push_passed(struct machine *machine, uint64_t offset)
{
	struct evaluation *evaluation = machine->evaluation;
	struct value value = { .reason = UNAVAIL_CALLER_ONLY };
	Dwarf_Die *root = &evaluation->unit->die, parameter;

	offset += dwarf_dieoffset(root) - dwarf_cuoffset(root);
	if (!evaluation->asks_nobody &&
	    dwarf_offdie(dwarf_cu_getdwarf(root->cu), offset, &parameter))
		machine__check(machine,
			       moment__ask_callers(evaluation->moment,
						   (struct passed){ &parameter, 0 }, &value));
	evaluation->found_by = value.expr ? FOUND_AT_CALL_SITE : evaluation->found_by;
	machine__push_value(machine, value);
}

/* Operations that steer the expression or end it. */
static void machine__control(struct machine *machine, const struct opcode *op)
{
	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_skip:
		machine__jump(machine, op->first);
		break;
	case DW_OP_bra:
		machine__branch(machine, op->first);
		break;
	case DW_OP_regx:
		machine__push_register(machine, op->first, 0);
		/* clang goes on to compute with a register that it names in this way. */
		if (!reader__left(&machine->reader))
			machine__finish_with_top(machine, LOC_VALUE);
		if (machine->result.reason == UNAVAIL_VECTOR_REGISTER &&
		    !reader__left(&machine->reader) && !machine->nesting && op->first <= UINT8_MAX)
			machine->result.vector_reg = op->first;
		break;
	case DW_OP_stack_value:
		machine__finish_with_top(machine, LOC_VALUE);
		break;
	case DW_OP_implicit_value:
		machine__finish(machine,
				(struct location){ .kind = LOC_BYTES, .bytes = op->block });
		break;
	case DW_OP_implicit_pointer:
		machine__implicit_pointer(machine, op);
		break;
	case DW_OP_GNU_parameter_ref:
		machine__push_passed(machine, op->first);
		break;
	default:
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	}
}

static bool machine__compute(struct machine *machine, const struct opcode *op);

static bool machine__produce(struct machine *machine, const struct opcode *op);

static struct location machine__run(struct machine *machine)
{
	struct evaluation *evaluation = machine->evaluation;
	struct opcode op;

	while (!machine->done && reader__left(&machine->reader)) {
		if (!evaluation->steps_left || machine->nesting > MAX_NESTING ||
		    !opcode__read(&machine->reader, evaluation->unit->offset_size, &op))
			return location__missing(UNAVAIL_UNSUPPORTED);
		evaluation->steps_left--;
		if (opcode__starts_known_fault(&op, machine->reader, evaluation->unit))
			machine__give_up(machine, UNAVAIL_WRONG_DWARF);
		else if (!machine__produce(machine, &op) && !machine__compute(machine, &op))
			machine__control(machine, &op);
	}
	machine__finish_with_top(machine, LOC_MEMORY);
	return machine->result;
}

struct location evaluation__run(struct evaluation *evaluation, struct bytes program)
{
	struct machine machine = { .evaluation = evaluation,
				   .program = program,
				   .reader = reader__at(program, 0) };

	return machine__run(&machine);
}

/* The operations that put a new number on the stack. */

static const struct expr *machine__register(struct machine *machine, uint64_t reg)
{
	const struct moment *moment = machine->evaluation->moment;
	struct arena *arena = moment->arena;

	if (reg >= 64 || !arch__reg(dso__arch(moment->frames->dso), reg))
		machine__give_up(machine, UNAVAIL_VECTOR_REGISTER);
	if (machine->at_entry && (!moment__is_at_entry(moment) || moment->is_any_round))
		return expr__entry(arena, expr__reg(arena, reg));
	return expr__reg(arena, reg);
}

static void machine__push_register(struct machine *machine, uint64_t reg, int64_t offset)
{
	struct operand_sources sources = {};

	machine__push(machine,
		      expr__add(machine__arena(machine), machine__register(machine, reg), offset));
	*(machine->at_entry ? &sources.entry_regs : &sources.regs) = REG_BIT(reg % 64);
	machine__note_sources(machine, sources);
}

/* Runs another expression, such as the frame base, and pushes the number that it gives. */
static void machine__call(struct machine *machine, struct bytes program, bool at_entry)
{
	struct machine inner = {
		.evaluation = machine->evaluation,
		.program = program,
		.reader = reader__at(program, 0),
		.nesting = machine->nesting + 1,
		.at_entry = at_entry,
	};
	struct location result = machine__run(&inner);

	if (result.kind == LOC_MEMORY || result.kind == LOC_VALUE)
		machine__push_typed(machine, result.expr,
				    inner.depth ? inner.stack[0].type : (struct base_type){});
	else
		machine__give_up(machine, result.reason ?: UNAVAIL_UNSUPPORTED);
	if (at_entry && inner.depth)
		machine__note_sources(machine, inner.stack[0].sources);
}

static void machine__push_frame_base(struct machine *machine)
{
	const struct moment *moment = machine->evaluation->moment;
	struct bytes program = {};
	Dwarf_Attribute attribute;

	if (moment->body && !machine->at_entry &&
	    dwarf_attr(&moment->body->scope.die, DW_AT_frame_base, &attribute))
		machine__check(machine, loclist__find(moment->body->unit, &moment->body->scope.die,
						      &attribute, moment__described_instant(moment),
						      moment->padding, &program));
	if (program.size)
		machine__call(machine, program, false);
	else
		machine__give_up(machine, UNAVAIL_NO_FRAME);
}

static void machine__push_address(struct machine *machine, uint64_t addr)
{
	struct reader ahead = machine->reader;
	struct value value = {};
	struct opcode next;

	/* Some compilers give a thread-local's offset as an address. */
	if (opcode__read(&ahead, 0, &next) && next.atom == DW_OP_form_tls_address)
		machine__push(machine, expr__const(machine__arena(machine), addr));
	else if (machine__check(machine, moment__address(machine->evaluation->moment,
							 (struct elf_addr){ addr }, &value)))
		machine__push_value(machine, value);
}

/* Each runs @op if it is of its kind, and returns whether it was. */
static bool machine__produce(struct machine *machine, const struct opcode *op)
{
	struct arena *arena = machine__arena(machine);
	struct reader block = reader__at(op->block, 0);
	struct value value = {};
	uint64_t number = op->first;

	if ((op->atom == DW_OP_addrx || op->atom == DW_OP_constx) &&
	    !unit__address(machine->evaluation->unit, op->first, &number))
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	switch (op->atom) {
	case DW_OP_constu:
	case DW_OP_constx:
		machine__push(machine, expr__const(arena, number));
		break;
	case DW_OP_const_type:
		machine__push_typed(machine,
				    expr__const(arena, reader__uint(&block, op->block.size)),
				    machine__base_type(machine, op->second));
		break;
	case DW_OP_addr:
	case DW_OP_addrx:
		machine__push_address(machine, number);
		break;
	case DW_OP_bregx:
		machine__push_register(machine, op->first, (int64_t)op->second);
		break;
	case DW_OP_regval_type:
		value.expr = machine__register(machine, op->first);
		machine__push_typed(machine, value.expr, machine__base_type(machine, op->second));
		break;
	case DW_OP_fbreg:
		machine__push_frame_base(machine);
		machine__push(machine,
			      expr__add(arena, machine__pop(machine).expr, (int64_t)op->first));
		break;
	case DW_OP_call_frame_cfa:
		if (machine__check(machine, moment__cfa(machine->evaluation->moment, &value)))
			machine__push_value(machine, value);
		break;
	case DW_OP_entry_value:
		machine__call(machine, op->block, true);
		break;
	case DW_OP_pick:
		if (op->first < machine->depth) {
			struct operand_value picked =
				machine->stack[machine->depth - 1 - op->first];

			machine__push_typed(machine, picked.expr, picked.type);
			machine__note_sources(machine, picked.sources);
		} else {
			machine__give_up(machine, UNAVAIL_UNSUPPORTED);
		}
		break;
	default:
		return false;
	}
	return true;
}

/* The operations that work on what the stack holds. */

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
						  struct operand_value right, bool is_clang)
{
	/* With this mask clang names the lower half of a register, whatever its sign. */
	if (is_clang && atom == DW_OP_and && !left.type.size && right.expr &&
	    right.expr->kind == EXPR_CONST && right.expr->constant == UINT32_MAX)
		return (struct operand_sources){ .widths = WIDTH_NARROW };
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
	bool is_clang = strstr(machine->evaluation->unit->producer, "clang");
	/* The generic type is signed, except in a remainder. There clang means it as signed too. */
	bool is_signed = left.type.size ? left.type.is_signed : op->atom != DW_OP_mod || is_clang;
	struct operand_sources sources = operand_sources__of(op->atom, left, right, is_clang);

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

static bool machine__compute(struct machine *machine, const struct opcode *op)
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
