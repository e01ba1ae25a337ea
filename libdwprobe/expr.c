/* Walking an expression tree. */
#include "libdwprobe/internal.h"

static const enum dwprobe_op exported_ops[] = {
#define X(id, name, sign) [OP_##id] = DWPROBE_OP_##id,
	ARITH_OPS(X)
#undef X
};

static const struct expr *expr__import(const struct dwprobe_expr *expr)
{
	return (const struct expr *)expr;
}

struct dwprobe_register register__export(const struct arch *arch, unsigned int number)
{
	/* A plan uses only registers that a probe can read. */
	const struct arch_reg *reg = arch__reg(arch, number);

	return (struct dwprobe_register){ reg->name, reg->number, reg->pt_regs_offset };
}

/* With no default, a new kind of node breaks the build until the header has it too. */
static struct dwprobe_expr_info expr__describe(const struct expr *expr, const struct arch *arch)
{
#define NODE(name, ...) ((struct dwprobe_expr_info){ .kind = DWPROBE_EXPR_##name, __VA_ARGS__ })
	switch (expr->kind) {
	case EXPR_REG:
		return NODE(REGISTER, .reg = register__export(arch, expr->reg));
	case EXPR_CONST:
		return NODE(CONSTANT, .constant = expr->constant);
	case EXPR_ADDR:
		return NODE(ADDRESS, .constant = expr->addr.addr.v,
			    .symbol = expr->addr.anchor.symbol,
			    .offset = (int64_t)expr->addr.anchor.offset);
	case EXPR_TLS:
		return NODE(TLS, .offset = (int64_t)expr->constant);
	case EXPR_LOAD:
		return NODE(LOAD, .nr_operands = 1, .offset = expr->load.offset,
			    .size = expr->load.size, .is_user = expr->load.user);
	case EXPR_ARITH:
		return NODE(ARITH, .nr_operands = 2, .op = exported_ops[expr->arith.op]);
	case EXPR_BITS:
		return NODE(BITS, .nr_operands = 1, .offset = expr->bits.offset,
			    .size = expr->bits.width, .is_signed = expr->bits.is_signed);
	case EXPR_COND:
		return NODE(COND, .nr_operands = 3);
	case EXPR_PIECES:
		return NODE(PIECES, .nr_operands = expr->pieces.len);
	case EXPR_ENTRY:
		return NODE(ENTRY, .nr_operands = 1);
	case EXPR_FIRST_ROUND:
		return NODE(FIRST_ROUND, .nr_operands = 0);
	case EXPR_FAIL:
		return NODE(FAIL, .text = unavailable__name(expr->constant));
	case EXPR_TASK:
		return NODE(TASK, .text = task_fact_names[expr->constant]);
	case EXPR_COMM:
		return NODE(COMM, .nr_operands = 0);
	case EXPR_TEXT:
		break;
	}
	return NODE(TEXT, .text = expr->text);
#undef NODE
}

void dwprobe_site_get_expr(const struct dwprobe_site *site, const struct dwprobe_expr *expr,
			   struct dwprobe_expr_info *info, size_t info_size)
{
	struct dwprobe_expr_info ours =
		expr__describe(expr__import(expr), site->probe->binary->arch);

	abi__write_info(&ours, sizeof(ours), info, info_size);
}

const struct dwprobe_expr *dwprobe_expr_get_operand(const struct dwprobe_expr *expr, size_t index,
						    uint32_t *piece_bits)
{
	const struct expr *node = expr__import(expr);
	struct expr_piece operand = {};

	if (node->kind != EXPR_PIECES)
		operand.value = expr__operand(node, index);
	else if (index < node->pieces.len)
		operand = node->pieces.items[index];
	if (piece_bits)
		*piece_bits = operand.bits;
	return expr__export(operand.value);
}
