/* Runs an expression: its stack, its jumps and its end. */
#include "dwarf/location/machine.h"

#include "dwarf/location/compiler-faults.h"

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

void machine__push_typed(struct machine *machine, const struct expr *expr, struct base_type type)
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

void machine__push(struct machine *machine, const struct expr *expr)
{
	machine__push_typed(machine, expr, (struct base_type){});
}

void machine__note_sources(struct machine *machine, struct operand_sources sources)
{
	if (!machine->done)
		machine->stack[machine->depth - 1].sources = sources;
}

void machine__push_value(struct machine *machine, struct value value)
{
	if (value.expr)
		machine__push(machine, value.expr);
	else
		machine__give_up(machine, value.reason);
}

struct operand_value machine__pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	return (struct operand_value){};
}

struct operand_value machine__pop_integer(struct machine *machine)
{
	struct operand_value value = machine__pop(machine);

	if (value.type.is_float)
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	return value;
}

struct base_type machine__base_type(struct machine *machine, uint64_t offset)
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
		machine__give_up(machine, UNAVAIL_CALLER_ONLY);
		break;
	default:
		machine__give_up(machine, UNAVAIL_UNSUPPORTED);
	}
}

struct location machine__run(struct machine *machine)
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
