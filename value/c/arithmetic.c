/* C's promotions, conversions and operators. Signed overflow wraps, as the machine has it. */
#include "value/basic-type.h"
#include "value/c/internal.h"

#define INT_TYPE integer_type(sizeof(int32_t), true)

const struct expr *expr__provided(struct arena *arena, const struct expr *holds,
				  const struct expr *expr, enum unavailable reason)
{
	return expr__cond(arena, holds, expr, expr__fail(arena, reason));
}

static const struct expr *expr__truth(struct arena *arena, const struct expr *expr, bool is_wanted)
{
	return expr__arith(arena, is_wanted ? OP_NE : OP_EQ, expr, expr__const(arena, 0));
}

struct number number__convert(struct number number, struct type *type, struct arena *arena)
{
	if (type->kind == TYPE_BOOL)
		return (struct number){ type, expr__truth(arena, number.expr, true) };
	return (struct number){ type, expr__bits(arena, number.expr, 0, type->size * 8,
						 type->is_signed) };
}

static struct type *promoted(const struct type *type)
{
	return type->size < sizeof(int32_t) ? INT_TYPE : integer_type(type->size, type->is_signed);
}

/* The usual arithmetic conversions. */
static struct type *common_type(const struct type *left, const struct type *right)
{
	struct type *a = promoted(left), *b = promoted(right);

	if (a->size != b->size)
		return a->size > b->size ? a : b;
	return a->is_signed ? b : a;
}

static bool number__is_pointer(struct number number)
{
	return number.type->kind == TYPE_POINTER;
}

/* Both architectures are little-endian. */
static const struct expr *expr__swap_bytes(struct arena *arena, const struct expr *expr,
					   unsigned int size)
{
	const struct expr *swapped = expr__const(arena, 0);

	for (unsigned int i = 0; i < size; i++)
		swapped = expr__arith(arena, OP_OR, swapped,
				      expr__arith(arena, OP_SHL,
						  expr__bits(arena, expr, 8 * i, 8, false),
						  expr__const(arena, 8 * (size - 1 - i))));
	return swapped;
}

struct error *number__unary(enum syntax_kind kind, struct number *number, struct arena *arena)
{
	const struct expr *expr = number->expr;
	struct type *type = promoted(number->type);

	if (kind == SYNTAX_NOT) {
		*number = (struct number){ INT_TYPE, expr__truth(arena, expr, false) };
		return NULL;
	}
	if (number__is_pointer(*number))
		return error__new(ERR_NO_MEMBER, "this takes an integer, not '%s'",
				  number->type->name);
	if (kind == SYNTAX_MINUS) {
		expr = expr__arith(arena, OP_SUB, expr__const(arena, 0), expr);
	} else if (kind == SYNTAX_COMPLEMENT) {
		expr = expr__arith(arena, OP_XOR, expr, expr__const(arena, UINT64_MAX));
	} else if (kind != SYNTAX_PLUS) {
		type = integer_type(kind == SYNTAX_SWAP_16 ? sizeof(uint16_t) : sizeof(uint32_t),
				    false);
		expr = expr__swap_bytes(arena, expr, type->size);
	}
	*number = number__convert((struct number){ type, expr }, type, arena);
	return NULL;
}

/* As in GNU C, a void has the size 1. */
static struct error *pointer__stride(struct type *pointer, uint64_t *ret)
{
	TRY(type__fill(pointer));
	if (!pointer->target)
		return error__new(ERR_NO_MEMBER, "nothing says what '%s' points at", pointer->name);
	TRY(type__fill(pointer->target));
	*ret = pointer->target->kind == TYPE_VOID ? 1 : pointer->target->size;
	return *ret ? NULL :
		      error__new(ERR_NO_MEMBER, "the size of '%s' is not known",
				 pointer->target->name);
}

static struct error *operator__refuse(const struct syntax *operator, struct number left,
				      struct number right)
{
	return error__new(ERR_NO_MEMBER, "'%s' does not take '%s' and '%s'", operator->name,
			  left.type->name, right.type->name);
}

static struct error *pointer__binary(const struct syntax *operator, struct number left,
				     struct number right, struct arena *arena, struct number *ret)
{
	uint64_t stride, other;

	if (operator->kind == SYNTAX_ADD && !number__is_pointer(left))
		return pointer__binary(operator, right, left, arena, ret);
	if (!number__is_pointer(left) ||
	    (operator->kind !=
	     SYNTAX_SUB &&(operator->kind != SYNTAX_ADD || number__is_pointer(right))))
		return error__hint(operator__refuse(operator, left, right),
				   "cast a pointer to (unsigned long) to use it as a number");
	TRY(pointer__stride(left.type, &stride));
	if (!number__is_pointer(right)) {
		*ret = (struct number){
			left.type,
			expr__arith(
				arena, operator->kind == SYNTAX_ADD ? OP_ADD : OP_SUB, left.expr,
				expr__arith(arena, OP_MUL, right.expr, expr__const(arena, stride)))
		};
		return NULL;
	}
	TRY(pointer__stride(right.type, &other));
	if (other != stride)
		return operator__refuse(operator, left, right);
	*ret = (struct number){ integer_type(sizeof(int64_t), true),
				expr__arith(arena, OP_SDIV,
					    expr__arith(arena, OP_SUB, left.expr, right.expr),
					    expr__const(arena, stride)) };
	return NULL;
}

static struct number number__shift(enum syntax_kind kind, struct number left, struct number count,
				   struct arena *arena)
{
	struct type *type = promoted(left.type);
	enum arith_op op = kind == SYNTAX_SHL ? OP_SHL : type->is_signed ? OP_SAR : OP_SHR;
	const struct expr *fits =
		expr__arith(arena, OP_ULT, count.expr, expr__const(arena, type->size * 8));

	left = number__convert(
		(struct number){ type, expr__arith(arena, op, left.expr, count.expr) }, type,
		arena);
	left.expr = expr__provided(arena, fits, left.expr, UNAVAIL_OUT_OF_RANGE);
	return left;
}

static const struct machine_op {
	enum arith_op op[2]; /* unsigned and signed */
	bool compares, is_mirrored;
} operations[] = {
	[SYNTAX_EQ] = { { OP_EQ, OP_EQ }, true, false },
	[SYNTAX_NE] = { { OP_NE, OP_NE }, true, false },
	[SYNTAX_LT] = { { OP_ULT, OP_SLT }, true, false },
	[SYNTAX_LE] = { { OP_ULE, OP_SLE }, true, false },
	[SYNTAX_GT] = { { OP_ULT, OP_SLT }, true, true },
	[SYNTAX_GE] = { { OP_ULE, OP_SLE }, true, true },
	[SYNTAX_BIT_OR] = { .op = { OP_OR, OP_OR } },
	[SYNTAX_XOR] = { .op = { OP_XOR, OP_XOR } },
	[SYNTAX_BIT_AND] = { .op = { OP_AND, OP_AND } },
	[SYNTAX_ADD] = { .op = { OP_ADD, OP_ADD } },
	[SYNTAX_SUB] = { .op = { OP_SUB, OP_SUB } },
	[SYNTAX_MUL] = { .op = { OP_MUL, OP_MUL } },
	[SYNTAX_DIV] = { .op = { OP_UDIV, OP_SDIV } },
	[SYNTAX_MOD] = { .op = { OP_UMOD, OP_SMOD } },
};

struct error *number__binary(const struct syntax *operator, struct number left, struct number right,
			     struct arena *arena, struct number *ret)
{
	enum syntax_kind kind = operator->kind;
	const struct machine_op *operation = &operations[kind];
	struct type *type = common_type(left.type, right.type);
	const struct expr *a = number__convert(left, type, arena).expr,
			  *b = number__convert(right, type, arena).expr;
	const struct expr *result =
		expr__arith(arena, operation->op[type->is_signed], operation->is_mirrored ? b : a,
			    operation->is_mirrored ? a : b);

	if (kind == SYNTAX_AND || kind == SYNTAX_OR) {
		const struct expr *second = expr__truth(arena, right.expr, true),
				  *settled = expr__const(arena, kind == SYNTAX_OR);

		*ret = (struct number){ INT_TYPE,
					expr__cond(arena, left.expr,
						   kind == SYNTAX_AND ? second : settled,
						   kind == SYNTAX_AND ? settled : second) };
	} else if (operation->compares) {
		*ret = (struct number){ INT_TYPE, result };
	} else if (number__is_pointer(left) || number__is_pointer(right)) {
		return pointer__binary(operator, left, right, arena, ret);
	} else if (kind == SYNTAX_SHL || kind == SYNTAX_SHR) {
		*ret = number__shift(kind, left, right, arena);
	} else {
		*ret = number__convert((struct number){ type, result }, type, arena);
		if (kind == SYNTAX_DIV || kind == SYNTAX_MOD)
			ret->expr = expr__provided(arena, b, ret->expr, UNAVAIL_DIVISION_BY_ZERO);
	}
	return NULL;
}

struct error *number__choose(struct number test, struct number then, struct number otherwise,
			     struct arena *arena, struct number *ret)
{
	struct type *type = common_type(then.type, otherwise.type);

	if (number__is_pointer(then) || number__is_pointer(otherwise)) {
		struct number other = number__is_pointer(then) ? otherwise : then;

		if (!number__is_pointer(other) &&
		    (other.expr->kind != EXPR_CONST || other.expr->constant))
			return error__new(ERR_NO_MEMBER, "'?' cannot choose between '%s' and '%s'",
					  then.type->name, otherwise.type->name);
		type = number__is_pointer(then) && then.expr->kind != EXPR_CONST ? then.type :
		       number__is_pointer(otherwise)				 ? otherwise.type :
										   then.type;
	}
	*ret = (struct number){ type, expr__cond(arena, test.expr,
						 number__convert(then, type, arena).expr,
						 number__convert(otherwise, type, arena).expr) };
	return NULL;
}
