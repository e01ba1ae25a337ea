#include "probe/displace.h"

#include <elf.h>

#include "lib/path.h"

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

const struct expr *expr__replace(struct arena *arena, const struct expr *expr, unsigned int reg,
				 const struct expr *with)
{
	const struct expr *operands[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(operands) && expr__operand(expr, i); i++)
		operands[i] = expr__replace(arena, expr__operand(expr, i), reg, with);
	switch (expr->kind) {
	case EXPR_REG:
		return expr->reg == reg ? with : expr;
	case EXPR_LOAD:
		return expr__load(arena, expr__add(arena, operands[0], expr->load.offset),
				  expr->load.size, expr->load.user);
	case EXPR_ARITH:
		return expr__arith(arena, expr->arith.op, operands[0], operands[1]);
	case EXPR_BITS:
		return expr__bits(arena, operands[0], expr->bits.offset, expr->bits.width,
				  expr->bits.is_signed);
	case EXPR_COND:
		return expr__cond(arena, operands[0], operands[1], operands[2]);
	default:
		return expr;
	}
}

static const struct expr *operand__expr(const struct operand *operand, bool is_signed,
					struct arena *arena)
{
	if (operand->kind == OPERAND_CONST)
		return expr__const(arena, operand->value);
	if (operand->kind != OPERAND_REG)
		return NULL;
	return expr__bits(arena, expr__reg(arena, operand->reg), 0, operand->size * 8, is_signed);
}

/* What the instruction puts in its result register, if that is simple to say. */
static const struct expr *operation__result(const struct operation *op, struct arena *arena)
{
	const struct expr *result = NULL;

	if (op->result.kind != OPERAND_REG || op->result.size < sizeof(uint32_t))
		return NULL;
	if (op->kind == OPERATION_MOVE || op->kind == OPERATION_MOVE_SIGNED)
		result = operand__expr(&op->left, op->kind == OPERATION_MOVE_SIGNED, arena);
	else if (op->kind == OPERATION_ADDRESS && op->left.kind == OPERAND_MEMORY &&
		 op->left.reg != NO_REG && op->left.index == NO_REG)
		result = expr__add(arena, expr__reg(arena, op->left.reg), (int64_t)op->left.value);
	else if (op->kind == OPERATION_ADD || op->kind == OPERATION_SUBTRACT)
		result = expr__arith(arena, op->kind == OPERATION_ADD ? OP_ADD : OP_SUB,
				     operand__expr(&op->left, false, arena),
				     operand__expr(&op->right, false, arena));
	return expr__bits(arena, result, 0, op->result.size * 8, false);
}

/* The kernel puts alternatives in place, and the low bits of addresses in an arm64 module. */
static bool op__runs_as_read(const struct operation *op, const struct insn_effects *patched,
			     const struct dso *dso)
{
	bool may_add_low_bits = dso__arch(dso)->elf_machine == EM_AARCH64 &&
				op->kind == OPERATION_ADD && op->right.kind == OPERAND_CONST;

	return op->effects.regs_written == patched->regs_written &&
	       !(dso__kind(dso) == DSO_MODULE && may_add_low_bits);
}

struct error *expr__carry(const struct expr **expr, const struct code *code,
			  const struct insn *insn, enum direction direction, struct arena *arena)
{
	struct expr_inputs inputs = expr__inputs(*expr);
	struct insn_effects effects;
	const struct expr *result;
	struct operation op;
	uint64_t clobbered;

	TRY(code__effects(code, insn, &effects));
	clobbered = inputs.regs & (effects.regs_written | REG_BIT(dso__arch(code->dso)->pc));
	if (inputs.memory && effects.writes_memory) {
		*expr = NULL;
	} else if (clobbered) {
		TRY(insn__operation(code->dso, insn, &op));
		result = direction == BACKWARDS && (*expr)->kind != EXPR_PIECES &&
					 op__runs_as_read(&op, &effects, code->dso) ?
				 operation__result(&op, arena) :
				 NULL;
		*expr = result && clobbered == REG_BIT(op.result.reg) ?
				expr__replace(arena, *expr, op.result.reg, result) :
				NULL;
	}
	return NULL;
}

struct error *plan_arg__carry(struct plan_arg *arg, const struct code *code,
			      const struct insn *insn, enum direction direction,
			      struct arena *arena, bool *lost)
{
	struct insn_effects effects;

	/* A probe cache has only the text of a fetch, which may read anything. */
	*lost |= !arg->value && arg->raw && dso__kind(code->dso) == DSO_USER && !insn->is_nop;
	if (!arg->value || arg->value->kind == EXPR_COMM || arg->value->kind == EXPR_TEXT)
		return NULL;
	arg->raw = NULL;
	TRY(code__effects(code, insn, &effects));
	if (effects.writes_memory && value_format__is_string(arg->format))
		arg->value = NULL;
	else
		TRY(expr__carry(&arg->value, code, insn, direction, arena));
	if (!arg->value) {
		arg->unavailable = UNAVAIL_DISPLACED;
		*lost = true;
	}
	return NULL;
}

/* Text behind a pointer to const is the caller's, and a callee is to leave it as it is. */
static bool plan_arg__reads_changing_text(const struct plan_arg *arg)
{
	return value_format__is_string(arg->format) &&
	       !(arg->type && starts_with(arg->type->name, "const char"));
}

enum unavailable expr__why_awaited(const struct expr *value, const struct arch *arch)
{
	return expr__inputs(value).regs & REG_BIT(arch->return_reg) ? UNAVAIL_NO_RETVAL :
								      UNAVAIL_TAIL_CALL;
}

void plan_arg__await_callee(struct plan_arg *arg, const struct arch *arch)
{
	const struct expr *value = arg->value;
	struct expr_inputs inputs;

	if (!value || value->kind == EXPR_COMM || value->kind == EXPR_TEXT)
		return;
	inputs = expr__inputs(value);
	if (!inputs.regs && !inputs.memory && !plan_arg__reads_changing_text(arg))
		return;
	plan_arg__mark_unavailable(arg, expr__why_awaited(value, arch));
	arg->after_callee = value;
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
