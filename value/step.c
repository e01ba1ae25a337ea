#include "value/step.h"

#include "value/format.h"

static void expr__add_inputs(const struct expr *expr, struct expr_inputs *inputs)
{
	const struct expr *operand;

	inputs->regs |= expr->kind == EXPR_REG ? REG_BIT(expr->reg) : 0;
	inputs->memory |= expr->kind == EXPR_LOAD;
	for (size_t i = 0; expr->kind != EXPR_ENTRY && (operand = expr__operand(expr, i)); i++)
		expr__add_inputs(operand, inputs);
}

struct expr_inputs expr__inputs(const struct expr *expr)
{
	struct expr_inputs inputs = {};

	expr__add_inputs(expr, &inputs);
	return inputs;
}

struct replacement {
	unsigned int reg;
	const struct expr *with;
};

static const struct expr *replace_register(const struct expr *expr, void *data)
{
	const struct replacement *replacement = data;

	return expr->kind == EXPR_REG && expr->reg == replacement->reg ? replacement->with : expr;
}

const struct expr *expr__replace(struct arena *arena, const struct expr *expr, unsigned int reg,
				 const struct expr *with)
{
	return expr__rewrite(arena, expr, replace_register, &(struct replacement){ reg, with });
}

const struct expr *operand__address(const struct operand *operand, struct arena *arena)
{
	const struct expr *sum = expr__const(arena, 0), *index;

	if (operand->reg != NO_REG)
		sum = expr__reg(arena, operand->reg);
	if (operand->index != NO_REG) {
		index = expr__bits(arena, expr__reg(arena, operand->index), 0,
				   (operand->index_size ?: sizeof(uint64_t)) * 8,
				   operand->is_index_signed);
		sum = expr__arith(
			arena, OP_ADD, sum,
			expr__arith(arena, OP_MUL, index, expr__const(arena, operand->scale ?: 1)));
	}
	return expr__add(arena, sum, (int64_t)operand->value);
}

static const struct expr *operand__expr(const struct operand *operand, bool is_signed,
					struct arena *arena)
{
	const struct expr *whole;

	if (operand->kind == OPERAND_CONST)
		return expr__const(arena, operand->value);
	if (operand->kind == OPERAND_UNKNOWN || !is_integer_size(operand->size))
		return NULL;
	whole = operand->kind == OPERAND_REG ?
			expr__reg(arena, operand->reg) :
			expr__load(arena, operand__address(operand, arena), operand->size, false);
	return expr__bits(arena, whole, 0, operand->size * 8, is_signed);
}

enum arith_op operation_kind__arith(enum operation_kind kind)
{
	static const enum arith_op ops[] = {
		[OPERATION_ADD] = OP_ADD,
		[OPERATION_SUBTRACT] = OP_SUB,
		[OPERATION_AND] = OP_AND,
		[OPERATION_OR] = OP_OR,
		[OPERATION_XOR] = OP_XOR,
		[OPERATION_MULTIPLY] = OP_MUL,
		[OPERATION_SHIFT_LEFT] = OP_SHL,
		[OPERATION_SHIFT_RIGHT] = OP_SHR,
		[OPERATION_SHIFT_RIGHT_SIGNED] = OP_SAR,
		[OPERATION_COMPARE] = OP_SUB,
		[OPERATION_TEST] = OP_AND,
	};

	return ops[kind];
}

static const struct expr *operation__compute(const struct operation *op, struct arena *arena)
{
	const struct expr *right;

	if (op->kind == OPERATION_MOVE || op->kind == OPERATION_MOVE_SIGNED)
		return operand__expr(&op->left, op->kind == OPERATION_MOVE_SIGNED, arena);
	if (op->kind == OPERATION_ADDRESS && op->left.kind == OPERAND_MEMORY)
		return operand__address(&op->left, arena);
	if (op->kind < OPERATION_ADD || op->kind > OPERATION_SHIFT_RIGHT_SIGNED)
		return NULL;
	right = operand__expr(&op->right, false, arena);
	if (op->kind >= OPERATION_SHIFT_LEFT)
		right = expr__bits(arena, right, 0, op->result.size == sizeof(uint64_t) ? 6 : 5,
				   false);
	return expr__arith(
		arena, operation_kind__arith(op->kind),
		operand__expr(&op->left, op->kind == OPERATION_SHIFT_RIGHT_SIGNED, arena), right);
}

const struct expr *operation__result(const struct operation *op, struct arena *arena)
{
	unsigned int bits = op->result.size * 8;
	const struct expr *result, *rest;

	if (op->result.kind == OPERAND_UNKNOWN || !is_integer_size(op->result.size))
		return NULL;
	result = expr__bits(arena, operation__compute(op, arena), 0, bits, false);
	if (op->result.kind != OPERAND_REG || bits >= 32)
		return result;
	/* x86 leaves the rest of the register as it was. */
	rest = expr__arith(arena, OP_AND, expr__reg(arena, op->result.reg),
			   expr__const(arena, UINT64_MAX << bits));
	return expr__arith(arena, OP_OR, rest, result);
}

/* An address in an instruction is not yet that of the running code, and memory may be a device. */
static bool operation__is_portable(const struct operation *op, const struct arch *arch)
{
	const struct operand *memory = op->left.kind == OPERAND_MEMORY ? &op->left : &op->right;

	if (memory->kind != OPERAND_MEMORY)
		return true;
	return op->kind == OPERATION_ADDRESS ? memory->reg != NO_REG :
					       memory->reg == arch->sp && memory->index == NO_REG;
}

struct error *expr__carry(const struct expr **expr, const struct code *code,
			  const struct insn *insn, enum direction direction, struct arena *arena)
{
	const struct arch *arch = dso__arch(code->dso);
	struct expr_inputs inputs = expr__inputs(*expr);
	const struct expr *result = NULL;
	struct operation op;
	uint64_t clobbered;

	TRY(code__operation(code, insn, &op));
	clobbered = inputs.regs & (op.effects.regs_written | REG_BIT(arch->pc));
	if (inputs.memory && op.effects.writes_memory) {
		*expr = NULL;
	} else if (clobbered) {
		if (direction == BACKWARDS && op.result.kind == OPERAND_REG &&
		    clobbered == REG_BIT(op.result.reg) && operation__is_portable(&op, arch))
			result = operation__result(&op, arena);
		*expr = result ? expr__replace(arena, *expr, op.result.reg, result) : NULL;
	}
	return NULL;
}

const struct expr *branch__guard(const struct code *code, const struct insn *insn, bool taken,
				 struct arena *arena)
{
	const struct expr *reg, *any, *parity = expr__const(arena, 0);
	struct branch_test test;

	if (!code__branch_test(code, insn, &test))
		return NULL;
	reg = expr__reg(arena, test.reg);
	any = test.flipped ? expr__arith(arena, OP_XOR, reg, expr__const(arena, test.flipped)) :
			     reg;
	any = expr__arith(arena, OP_AND, any, expr__const(arena, test.any));
	for (uint64_t left = test.odd; left; left &= left - 1)
		parity = expr__arith(arena, OP_XOR, parity,
				     expr__bits(arena, reg, __builtin_ctzll(left), 1, false));
	return expr__arith(arena, taken != test.negated ? OP_NE : OP_EQ,
			   expr__arith(arena, OP_OR, any, parity), expr__const(arena, 0));
}
