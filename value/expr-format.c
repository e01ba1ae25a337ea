/* Expressions as people read them. */
#include "value/expr.h"

#include <inttypes.h>

static const char *const signs[] = {
#define X(id, name, sign) [OP_##id] = (sign),
	ARITH_OPS(X)
#undef X
};

static void format_number(uint64_t number, struct strbuf *out)
{
	if (number + 0x10000 < 0x20000)
		strbuf__printf(out, "%" PRId64, (int64_t)number);
	else
		strbuf__printf(out, "%#" PRIx64, number);
}

static void format_offset(int64_t offset, struct strbuf *out)
{
	if (offset)
		strbuf__printf(out, "%+" PRId64, offset);
}

static void format_operand(const struct expr *expr, const struct arch *arch, struct strbuf *out)
{
	bool needs_brackets = expr->kind == EXPR_ARITH || expr->kind == EXPR_COND;

	strbuf__puts(out, needs_brackets ? "(" : "");
	expr__format(expr, arch, out);
	strbuf__puts(out, needs_brackets ? ")" : "");
}

static void format_arith(const struct expr *expr, const struct arch *arch, struct strbuf *out)
{
	int64_t offset;
	const struct expr *base = expr__split_offset(expr, &offset);

	format_operand(expr->arith.left, arch, out);
	if (base != expr) {
		format_offset(offset, out);
		return;
	}
	strbuf__printf(out, " %s ", signs[expr->arith.op]);
	format_operand(expr->arith.right, arch, out);
}

static void format_pieces(const struct expr *expr, const struct arch *arch, struct strbuf *out)
{
	strbuf__putc(out, '{');
	array__for_each(piece, expr->pieces.items, expr->pieces.len) {
		strbuf__puts(out, piece == expr->pieces.items ? "" : ", ");
		if (piece->value)
			expr__format(piece->value, arch, out);
		else
			strbuf__putc(out, '?');
	}
	strbuf__putc(out, '}');
}

static void format_address(const struct expr *expr, struct strbuf *out)
{
	if (!expr->addr.anchor.symbol) {
		strbuf__printf(out, "@%#" PRIx64, expr->addr.addr.v);
		return;
	}
	strbuf__printf(out, "@%s", expr->addr.anchor.symbol);
	format_offset((int64_t)expr->addr.anchor.offset, out);
}

void expr__format(const struct expr *expr, const struct arch *arch, struct strbuf *out)
{
	const struct arch_reg *reg;

	switch (expr->kind) {
	case EXPR_REG:
		reg = arch__reg(arch, expr->reg);
		strbuf__printf(out, "%%%s", reg ? reg->name : "?");
		break;
	case EXPR_CONST:
		format_number(expr->constant, out);
		break;
	case EXPR_ADDR:
		format_address(expr, out);
		break;
	case EXPR_TLS:
		strbuf__puts(out, "tls");
		format_offset((int64_t)expr->constant, out);
		break;
	case EXPR_LOAD:
		strbuf__putc(out, '[');
		expr__format(expr->load.base, arch, out);
		format_offset(expr->load.offset, out);
		strbuf__putc(out, ']');
		break;
	case EXPR_ARITH:
		format_arith(expr, arch, out);
		break;
	case EXPR_BITS:
		format_operand(expr->bits.from, arch, out);
		strbuf__printf(out, ".%c%u@%u", expr->bits.is_signed ? 's' : 'u', expr->bits.width,
			       expr->bits.offset);
		break;
	case EXPR_COND:
		format_operand(expr->cond.test, arch, out);
		strbuf__puts(out, " ? ");
		format_operand(expr->cond.then, arch, out);
		strbuf__puts(out, " : ");
		format_operand(expr->cond.otherwise, arch, out);
		break;
	case EXPR_PIECES:
		format_pieces(expr, arch, out);
		break;
	case EXPR_ENTRY:
		strbuf__puts(out, "entry(");
		expr__format(expr->entry, arch, out);
		strbuf__putc(out, ')');
		break;
	case EXPR_FAIL:
		strbuf__printf(out, "<%s>", unavailable__name(expr->constant));
		break;
	case EXPR_TASK:
		strbuf__printf(out, "$%s", task_fact_names[expr->constant]);
		break;
	case EXPR_FIRST_ROUND:
		strbuf__puts(out, "first_round()");
		break;
	case EXPR_COMM:
		strbuf__puts(out, "$comm");
		break;
	case EXPR_TEXT:
		strbuf__printf(out, "\"%s\"", expr->text);
		break;
	}
}
