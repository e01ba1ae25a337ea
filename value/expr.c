#include "value/expr.h"

#include <string.h>

const char *const task_fact_names[] = { "current", "cpu", "pid", "tid", "record" };

static const struct expr *expr__new(struct arena *arena, struct expr node)
{
	const struct expr *operand;

	for (size_t i = 0; i < (node.kind == EXPR_COND ? 1 : 2) && node.kind != EXPR_PIECES &&
			   (operand = expr__operand(&node, i));
	     i++) {
		if (operand->kind == EXPR_FAIL)
			return operand;
	}
	node.nr_nodes = 1;
	for (size_t i = 0; node.nr_nodes <= EXPR_MAX_NODES && (operand = expr__operand(&node, i));
	     i++)
		node.nr_nodes += operand->nr_nodes;
	node.nr_nodes = MIN(node.nr_nodes, EXPR_MAX_NODES + 1);
	return arena__copy(arena, &node, 1, sizeof(node));
}

const struct expr *expr__reg(struct arena *arena, unsigned int reg)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_REG, .reg = reg });
}

const struct expr *expr__const(struct arena *arena, uint64_t constant)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_CONST, .constant = constant });
}

const struct expr *expr__addr(struct arena *arena, struct elf_addr addr, struct anchor anchor)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_ADDR, .addr = { addr, anchor } });
}

const struct expr *expr__tls(struct arena *arena, int64_t offset)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_TLS, .constant = offset });
}

const struct expr *expr__load(struct arena *arena, const struct expr *address, uint32_t size,
			      bool user)
{
	struct expr node = { .kind = EXPR_LOAD, .load = { .size = size, .user = user } };

	if (!address)
		return NULL;
	node.load.base = expr__split_offset(address, &node.load.offset);
	return expr__new(arena, node);
}

uint64_t arith_op__apply(enum arith_op op, uint64_t left, uint64_t right)
{
	int64_t a = (int64_t)left, b = (int64_t)right;

	switch (op) {
	case OP_ADD:
		return left + right;
	case OP_SUB:
		return left - right;
	case OP_MUL:
		return left * right;
	case OP_SDIV: /* INT64_MIN / -1 traps */
		return b == 0 ? 0 : b == -1 ? -left : (uint64_t)(a / b);
	case OP_UDIV:
		return right ? left / right : 0;
	case OP_SMOD:
		return b == 0 ? left : b == -1 ? 0 : (uint64_t)(a % b);
	case OP_UMOD:
		return right ? left % right : left;
	case OP_AND:
		return left & right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_SHL:
		return left << (right & 63);
	case OP_SHR:
		return left >> (right & 63);
	case OP_SAR:
		return a >> (right & 63);
	case OP_EQ:
		return left == right;
	case OP_NE:
		return left != right;
	case OP_SLT:
		return a < b;
	case OP_SLE:
		return a <= b;
	case OP_ULT:
		return left < right;
	case OP_ULE:
		return left <= right;
	}
	return 0;
}

static const struct expr *expr__binary(struct arena *arena, enum arith_op op,
				       const struct expr *left, const struct expr *right)
{
	if (!left || !right)
		return NULL;
	return expr__new(arena, (struct expr){ .kind = EXPR_ARITH, .arith = { op, left, right } });
}

const struct expr *expr__add(struct arena *arena, const struct expr *base, int64_t offset)
{
	int64_t earlier;
	uint64_t sum;

	if (!base || !offset)
		return base;
	if (base->kind == EXPR_CONST)
		return expr__const(arena, base->constant + offset);
	base = expr__split_offset(base, &earlier);
	sum = (uint64_t)earlier + offset;
	return sum ? expr__binary(arena, OP_ADD, base, expr__const(arena, sum)) : base;
}

static bool arith_op__commutes(enum arith_op op)
{
	return op == OP_ADD || op == OP_MUL || op == OP_AND || op == OP_OR || op == OP_XOR;
}

/* Masks and right shifts become bit ranges, which tracefs can fetch. */
static const struct expr *expr__with_const(struct arena *arena, enum arith_op op,
					   const struct expr *left, uint64_t right)
{
	if (op == OP_ADD || op == OP_SUB)
		return expr__add(arena, left, (int64_t)(op == OP_ADD ? right : -right));
	if (op == OP_SHR || op == OP_SAR)
		return expr__bits(arena, left, right & 63, 64 - (right & 63), op == OP_SAR);
	if (right == 0 && (op == OP_AND || op == OP_MUL) && !expr__contains(left, EXPR_FAIL))
		return expr__const(arena, 0);
	if (op == OP_AND && right && (right & (right + 1)) == 0)
		return expr__bits(arena, left, 0, __builtin_popcountll(right), false);
	if ((right == 0 && (op == OP_OR || op == OP_XOR || op == OP_SHL)) ||
	    (right == 1 && (op == OP_MUL || op == OP_SDIV || op == OP_UDIV)))
		return left;
	return expr__binary(arena, op, left, expr__const(arena, right));
}

const struct expr *expr__arith(struct arena *arena, enum arith_op op, const struct expr *left,
			       const struct expr *right)
{
	if (!left || !right)
		return NULL;
	if (left->kind == EXPR_CONST && right->kind == EXPR_CONST)
		return expr__const(arena, arith_op__apply(op, left->constant, right->constant));
	if (right->kind == EXPR_CONST)
		return expr__with_const(arena, op, left, right->constant);
	if (left->kind == EXPR_CONST && arith_op__commutes(op))
		return expr__with_const(arena, op, right, left->constant);
	return expr__binary(arena, op, left, right);
}

/* The left shift of "(x << n) >> m", which is how DWARF spells an extension; otherwise 0. */
static unsigned int expr__left_shift(const struct expr *expr)
{
	if (expr->kind != EXPR_ARITH || expr->arith.op != OP_SHL ||
	    expr->arith.right->kind != EXPR_CONST)
		return 0;
	return expr->arith.right->constant & 63;
}

const struct expr *expr__bits(struct arena *arena, const struct expr *from, unsigned int offset,
			      unsigned int width, bool is_signed)
{
	unsigned int shift;

	if (!from || width >= 64)
		return from;
	if (from->kind == EXPR_CONST) {
		uint64_t field = from->constant >> offset & ((1ULL << width) - 1);

		return expr__const(arena, is_signed ? (uint64_t)sign_extend(field, width) : field);
	}
	if (from->kind == EXPR_BITS && offset + width <= from->bits.width)
		return expr__bits(arena, from->bits.from, from->bits.offset + offset, width,
				  is_signed);
	if (from->kind == EXPR_BITS && !from->bits.is_signed && offset < from->bits.width)
		return expr__bits(arena, from, offset, from->bits.width - offset, false);
	if (from->kind == EXPR_LOAD && offset == 0 && width >= from->load.size * 8 + is_signed)
		return from;
	shift = expr__left_shift(from);
	if (shift && shift <= offset)
		return expr__bits(arena, from->arith.left, offset - shift, width, is_signed);
	return expr__new(arena, (struct expr){ .kind = EXPR_BITS,
					       .bits = { from, offset, width, is_signed } });
}

const struct expr *expr__cond(struct arena *arena, const struct expr *test, const struct expr *then,
			      const struct expr *otherwise)
{
	if (!test || !then || !otherwise)
		return NULL;
	if (test->kind == EXPR_CONST)
		return test->constant ? then : otherwise;
	if (then->kind == EXPR_FAIL && otherwise->kind == EXPR_FAIL)
		return then;
	return expr__new(arena,
			 (struct expr){ .kind = EXPR_COND, .cond = { test, then, otherwise } });
}

const struct expr *expr__pieces(struct arena *arena, const struct expr_piece *items, size_t len)
{
	items = arena__copy(arena, items, len, sizeof(*items));
	return items ? expr__new(arena,
				 (struct expr){ .kind = EXPR_PIECES, .pieces = { items, len } }) :
		       NULL;
}

static const struct expr *without_entry(const struct expr *expr, void *data UNUSED)
{
	return expr->kind == EXPR_ENTRY ? expr->entry : expr;
}

const struct expr *expr__at_entry(struct arena *arena, const struct expr *expr)
{
	return expr ? expr__rewrite(arena, expr, without_entry, NULL) : NULL;
}

const struct expr *expr__entry(struct arena *arena, const struct expr *operand)
{
	operand = expr__at_entry(arena, operand);
	if (!operand || operand->kind == EXPR_CONST || operand->kind == EXPR_ADDR)
		return operand;
	return expr__new(arena, (struct expr){ .kind = EXPR_ENTRY, .entry = operand });
}

const struct expr *expr__first_round(struct arena *arena)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_FIRST_ROUND });
}

const struct expr *expr__fail(struct arena *arena, enum unavailable reason)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_FAIL, .constant = reason });
}

const struct expr *expr__task(struct arena *arena, enum task_fact fact)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_TASK, .constant = fact });
}

const struct expr *expr__comm(struct arena *arena)
{
	return expr__new(arena, (struct expr){ .kind = EXPR_COMM });
}

const struct expr *expr__text(struct arena *arena, const char *text)
{
	text = arena__strdup(arena, text);
	return text ? expr__new(arena, (struct expr){ .kind = EXPR_TEXT, .text = text }) : NULL;
}

const struct expr *expr__split_offset(const struct expr *expr, int64_t *offset)
{
	bool has_offset = expr->kind == EXPR_ARITH && expr->arith.op == OP_ADD &&
			  expr->arith.right->kind == EXPR_CONST;

	*offset = has_offset ? (int64_t)expr->arith.right->constant : 0;
	return has_offset ? expr->arith.left : expr;
}

static bool copy_operand(struct arena *arena, const struct expr **operand)
{
	return !*operand || (*operand = expr__copy(arena, *operand));
}

static bool copy_parts(struct arena *arena, struct expr *copy)
{
	struct expr_piece *pieces;

	switch (copy->kind) {
	case EXPR_LOAD:
		return copy_operand(arena, &copy->load.base);
	case EXPR_BITS:
		return copy_operand(arena, &copy->bits.from);
	case EXPR_ENTRY:
		return copy_operand(arena, &copy->entry);
	case EXPR_ARITH:
		return copy_operand(arena, &copy->arith.left) &&
		       copy_operand(arena, &copy->arith.right);
	case EXPR_COND:
		return copy_operand(arena, &copy->cond.test) &&
		       copy_operand(arena, &copy->cond.then) &&
		       copy_operand(arena, &copy->cond.otherwise);
	case EXPR_PIECES:
		copy->pieces.items = pieces =
			arena__copy(arena, copy->pieces.items, copy->pieces.len, sizeof(*pieces));
		array__for_each(piece, pieces, copy->pieces.len) {
			if (!copy_operand(arena, &piece->value))
				return false;
		}
		return pieces;
	case EXPR_ADDR:
		return !copy->addr.anchor.symbol ||
		       (copy->addr.anchor.symbol = arena__strdup(arena, copy->addr.anchor.symbol));
	case EXPR_TEXT:
		return (copy->text = arena__strdup(arena, copy->text));
	case EXPR_REG:
	case EXPR_CONST:
	case EXPR_TLS:
	case EXPR_FAIL:
	case EXPR_TASK:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
		break;
	}
	return true;
}

const struct expr *expr__copy(struct arena *arena, const struct expr *expr)
{
	struct expr *copy = expr ? arena__copy(arena, expr, 1, sizeof(*expr)) : NULL;

	return copy && copy_parts(arena, copy) ? copy : NULL;
}

const struct expr *expr__operand(const struct expr *expr, size_t index)
{
	switch (expr->kind) {
	case EXPR_LOAD:
		return index == 0 ? expr->load.base : NULL;
	case EXPR_BITS:
		return index == 0 ? expr->bits.from : NULL;
	case EXPR_ENTRY:
		return index == 0 ? expr->entry : NULL;
	case EXPR_ARITH:
		return index == 0 ? expr->arith.left : index == 1 ? expr->arith.right : NULL;
	case EXPR_COND:
		if (index == 0)
			return expr->cond.test;
		return index == 1 ? expr->cond.then : index == 2 ? expr->cond.otherwise : NULL;
	case EXPR_PIECES:
		array__for_each(piece, expr->pieces.items, expr->pieces.len) {
			if (piece->value && index-- == 0)
				return piece->value;
		}
		break;
	case EXPR_REG:
	case EXPR_CONST:
	case EXPR_ADDR:
	case EXPR_TLS:
	case EXPR_FAIL:
	case EXPR_TASK:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return NULL;
}

bool expr__contains(const struct expr *expr, enum expr_kind kind)
{
	const struct expr *operand;

	for (size_t i = 0; (operand = expr__operand(expr, i)); i++) {
		if (expr__contains(operand, kind))
			return true;
	}
	return expr->kind == kind;
}

bool expr__has_bits(const struct expr *expr, uint64_t bit_offset, uint64_t bits)
{
	uint64_t start = 0;

	if (!expr || expr->kind != EXPR_PIECES)
		return true;
	array__for_each(piece, expr->pieces.items, expr->pieces.len) {
		if (!piece->value && start < bit_offset + bits && bit_offset < start + piece->bits)
			return false;
		start += piece->bits;
	}
	return bit_offset + bits <= start;
}

bool expr__has_term(const struct expr *expr, const struct expr *term)
{
	if (expr->kind == EXPR_ARITH && expr->arith.op == OP_ADD &&
	    (expr__has_term(expr->arith.left, term) || expr__has_term(expr->arith.right, term)))
		return true;
	return expr__equal(expr, term);
}

static bool pieces__same_layout(const struct expr *a, const struct expr *b)
{
	if (a->pieces.len != b->pieces.len)
		return false;
	for (size_t i = 0; i < a->pieces.len; i++) {
		const struct expr_piece *x = &a->pieces.items[i], *y = &b->pieces.items[i];

		if (x->bits != y->bits || !x->value != !y->value)
			return false;
	}
	return true;
}

/* Compares two nodes of one kind, operands aside. */
static bool expr__same_node(const struct expr *a, const struct expr *b)
{
	switch (a->kind) {
	case EXPR_REG:
		return a->reg == b->reg;
	case EXPR_CONST:
	case EXPR_TLS:
	case EXPR_FAIL:
	case EXPR_TASK:
		return a->constant == b->constant;
	case EXPR_ADDR:
		return a->addr.addr.v == b->addr.addr.v;
	case EXPR_LOAD:
		return a->load.offset == b->load.offset && a->load.size == b->load.size &&
		       a->load.user == b->load.user;
	case EXPR_ARITH:
		return a->arith.op == b->arith.op;
	case EXPR_BITS:
		return a->bits.offset == b->bits.offset && a->bits.width == b->bits.width &&
		       a->bits.is_signed == b->bits.is_signed;
	case EXPR_PIECES:
		return pieces__same_layout(a, b);
	case EXPR_TEXT:
		return strcmp(a->text, b->text) == 0;
	case EXPR_COND:
	case EXPR_ENTRY:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
		break;
	}
	return true;
}

bool expr__equal(const struct expr *a, const struct expr *b)
{
	const struct expr *operand;

	if (a == b)
		return true;
	if (!a || !b || a->kind != b->kind || !expr__same_node(a, b))
		return false;
	for (size_t i = 0; (operand = expr__operand(a, i)); i++) {
		if (!expr__equal(operand, expr__operand(b, i)))
			return false;
	}
	return true;
}

static const struct expr *expr__with_operands(struct arena *arena, const struct expr *expr,
					      const struct expr **operands)
{
	switch (expr->kind) {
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

const struct expr *expr__rewrite(struct arena *arena, const struct expr *expr,
				 const struct expr *(*rewrite)(const struct expr *, void *),
				 void *data)
{
	const struct expr *operands[3] = {};
	bool has_changed = false;

	if (expr->kind == EXPR_PIECES) {
		struct expr_piece *pieces =
			arena__copy(arena, expr->pieces.items, expr->pieces.len, sizeof(*pieces));

		array__for_each(piece, pieces, pieces ? expr->pieces.len : 0) {
			if (piece->value &&
			    !(piece->value = expr__rewrite(arena, piece->value, rewrite, data)))
				return NULL;
		}
		return pieces ? expr__pieces(arena, pieces, expr->pieces.len) : NULL;
	}
	for (size_t i = 0; expr->kind != EXPR_ENTRY && expr__operand(expr, i); i++) {
		operands[i] = expr__rewrite(arena, expr__operand(expr, i), rewrite, data);
		has_changed |= operands[i] != expr__operand(expr, i);
	}
	if (has_changed)
		expr = expr__with_operands(arena, expr, operands);
	return expr ? rewrite(expr, data) : NULL;
}
