/* Reading objects, and getting from one to its parts and to what it points at. */
#include <inttypes.h>

#include "value/basic-type.h"
#include "value/c/internal.h"
#include "value/step.h"

bool type__is_number(const struct type *type)
{
	return type->kind != TYPE_VOID && type->kind != TYPE_ARRAY && type->kind != TYPE_RECORD &&
	       type->kind != TYPE_FUNCTION && is_integer_size(type->size);
}

struct error *object__place(struct object *object, enum location_kind kind, const struct expr *expr)
{
	TRY_ALLOC(expr);
	object->is_variant = false;
	object->bit_offset = object->bit_size = 0;
	object->location = expr->kind == EXPR_FAIL ?
				   location__missing(expr->constant) :
				   (struct location){ .kind = kind, .expr = expr };
	return NULL;
}

struct error *object__init(struct object *object, struct type *type, const struct expr *value)
{
	*object = (struct object){ .type = type };
	return object__place(object, LOC_VALUE, value);
}

/* Puts @expr in the place of the guard's 1. */
static const struct expr *guard__apply(const struct expr *guard, const struct expr *expr,
				       struct arena *arena)
{
	if (!guard || guard->kind == EXPR_CONST)
		return expr;
	if (guard->kind != EXPR_COND)
		return guard;
	return expr__cond(arena, guard->cond.test, guard__apply(guard->cond.then, expr, arena),
			  guard->cond.otherwise);
}

struct error *object__require(struct object *object, const struct expr *holds,
			      enum unavailable reason, struct arena *arena)
{
	const struct expr *last = expr__provided(arena, holds, expr__const(arena, 1), reason);

	TRY_ALLOC(object->guard = guard__apply(object->guard, last, arena));
	return NULL;
}

/* Only a number can be chosen, so of a larger object its address or its first piece is. */
static const struct expr *guard__apply_to_any(const struct expr *guard, const struct expr *expr,
					      struct arena *arena)
{
	struct expr_piece *pieces, *first;

	if (expr->kind == EXPR_LOAD && expr->load.size > sizeof(uint64_t))
		return expr__load(arena,
				  expr__add(arena, guard__apply(guard, expr->load.base, arena),
					    expr->load.offset),
				  expr->load.size, expr->load.user);
	if (expr->kind != EXPR_PIECES || guard->kind == EXPR_FAIL)
		return guard__apply(guard, expr, arena);
	first = pieces = arena__copy(arena, expr->pieces.items, expr->pieces.len, sizeof(*pieces));
	while (first && !first->value)
		first++;
	if (!first || !(first->value = guard__apply(guard, first->value, arena)))
		return NULL;
	return expr__pieces(arena, pieces, expr->pieces.len);
}

struct error *object__guard_value(const struct object *object, struct value *value,
				  struct arena *arena)
{
	if (object->guard && object->guard->kind == EXPR_FAIL)
		value->expr = object->guard;
	else if (object->guard && value->expr)
		TRY_ALLOC(value->expr = guard__apply_to_any(object->guard, value->expr, arena));
	if (value->expr && value->expr->kind == EXPR_FAIL)
		*value = (struct value){ .reason = value->expr->constant };
	return NULL;
}

struct error *object__read(const struct object *object, unsigned int bits, struct environment *env,
			   struct value *ret)
{
	TRY(location__read(object->location, object->bit_offset,
			   object->bit_size ? MIN(object->bit_size, 64) : bits, env->arena, ret));
	if (ret->expr && object->bit_size)
		TRY_ALLOC(ret->expr = expr__bits(env->arena, ret->expr, 0, object->bit_size,
						 object->type->is_signed));
	if (env->check_read)
		TRY(env->check_read(env, object->variable, ret));
	return object__guard_value(object, ret, env->arena);
}

struct error *object__address(const struct object *object, struct environment *env,
			      struct value *ret)
{
	TRY(location__address(object->location, object->bit_offset, object->type->size * 8,
			      env->arena, ret));
	return object__guard_value(object, ret, env->arena);
}

struct error *object__number(struct object object, struct environment *env, struct number *ret)
{
	struct value value;

	if (object.type->is_reference)
		TRY(object__follow(&object, false, env));
	TRY(object__reduce(&object, env));
	if (object.type->kind == TYPE_ARRAY) {
		TRY(type__fill(object.type));
		object.type = object.type->target;
		TRY(object__take_address(&object, env));
	} else if (object.type->kind == TYPE_FUNCTION) {
		TRY(object__take_address(&object, env));
	}
	if (!type__is_number(object.type) || object.type->kind == TYPE_FLOAT)
		return error__new(
			ERR_NO_MEMBER,
			"a probe can compute with integers of up to 64 bits and with pointers, but not with '%s'",
			object.type->name);
	TRY(object__read(&object, object.type->size * 8, env, &value));
	*ret = (struct number){ object.type, value__expr(value, env->arena) };
	/* An int holds every value of such a bitfield. */
	if (object.bit_size && object.bit_size + !object.type->is_signed <= 32)
		ret->type = integer_type(sizeof(int32_t), true);
	else if (object.bit_size == 32)
		ret->type = integer_type(sizeof(int32_t), false);
	ret->expr = expr__bits(env->arena, ret->expr, 0, ret->type->size * 8, ret->type->is_signed);
	TRY_ALLOC(ret->expr);
	return NULL;
}

struct error *object__follow(struct object *object, bool to_user, struct environment *env)
{
	uint64_t bit_offset = object->bit_offset;
	struct location pointer = location__narrow(object->location, &bit_offset, 64);
	struct object unguarded = *object;
	struct value address;

	TRY(type__fill(object->type));
	if (!object->type->target)
		return error__new(ERR_NO_MEMBER, "nothing says what '%s' points at",
				  object->type->name);
	/* tracefs can follow a pointer, but not a choice. So the guard waits for the last read. */
	unguarded.guard = NULL;
	TRY(object__read(&unguarded, 64, env, &address));
	if (address.expr && pointer.is_on_entry && env->move_pointer)
		TRY_ALLOC(address.expr = env->move_pointer(env, address.expr));
	object->type = object->type->target;
	TRY(object__place(object, LOC_MEMORY, value__expr(address, env->arena)));
	object->location.in_user_memory = to_user;
	if (pointer.kind != LOC_POINTER || pointer.is_on_entry)
		return NULL;
	object->bit_offset = (uint64_t)pointer.offset * 8;
	return env->locate(env, pointer.pointee, &object->location);
}

/* Only the object's vtable says where its virtual base is. */
static struct error *object__enter_virtual(struct object *object, const struct type_member *base,
					   const struct environment *env)
{
	struct arena *arena = env->arena;
	const struct expr *start, *vtable, *offset;
	struct value address;

	TRY(location__address(object->location, object->bit_offset + base->bit_offset, 64, arena,
			      &address));
	start = value__expr(address, arena);
	vtable = expr__load(arena, start, sizeof(uint64_t), false);
	offset = env->is_constructing ?
			 expr__fail(arena, UNAVAIL_UNINITIALIZED) :
			 expr__load(arena, expr__add(arena, vtable, -(int64_t)base->vtable_slot),
				    sizeof(uint64_t), false);
	object->type = base->type;
	return object__place(object, LOC_MEMORY, expr__arith(arena, OP_ADD, start, offset));
}

struct error *object__own_member(struct object *object, const char *name, struct environment *env)
{
	struct type_member member;

	TRY(type__fill(object->type));
	if (object->type->kind == TYPE_VOID)
		return error__hint(
			error__new(ERR_NO_MEMBER, "'%s' has no members", object->type->name),
			"cast the pointer, as in ((struct NAME *)p)->%s", name);
	if (object->type->kind != TYPE_RECORD)
		return error__new(ERR_NO_MEMBER, "'%s' has no members", object->type->name);
	TRY(type__find_member(object->type, name, &member));
	while (member.vtable_slot) {
		TRY(object__enter_virtual(object, &member, env));
		TRY(type__find_member(object->type, name, &member));
	}
	object->type = member.type;
	object->bit_offset += member.bit_offset;
	object->bit_size = member.bit_size;
	object->is_variant = false;
	return NULL;
}

struct error *object__enter(struct object *object, const char *member, struct environment *env)
{
	return object__member(object, member, false, env);
}

struct error *object__step(struct object *object, const struct expr *index, struct environment *env)
{
	struct location before = object->location;
	struct expr_inputs inputs = expr__inputs(index);
	struct arena *arena = env->arena;
	struct value start;

	TRY(location__address(before, object->bit_offset, object->type->size * 8, arena, &start));
	if (before.is_on_entry && (inputs.regs || inputs.memory))
		start = (struct value){ .reason = UNAVAIL_OPTIMIZED_OUT };
	TRY(object__place(object, LOC_MEMORY,
			  expr__arith(arena, OP_ADD, value__expr(start, arena),
				      expr__arith(arena, OP_MUL, index,
						  expr__const(arena, object->type->size)))));
	object->location.in_user_memory = before.in_user_memory;
	object->location.is_on_entry = before.is_on_entry;
	return NULL;
}

struct error *object__element(struct object *object, struct number index, bool to_user,
			      struct environment *env)
{
	struct type *type = object->type;
	uint64_t count = 0, at = index.expr->constant;
	int64_t distance;

	if (type->kind == TYPE_POINTER) {
		TRY(object__follow(object, to_user, env));
	} else if (type->kind == TYPE_ARRAY) {
		TRY(type__fill(type));
		/* Old code declares a flexible array with one element. */
		count = type->count > 1 ? type->count : 0;
		object->type = type->target;
	} else {
		return error__new(ERR_NO_MEMBER, "'%s' is neither an array nor a pointer",
				  type->name);
	}
	TRY(type__fill(object->type));
	if ((index.expr->kind != EXPR_CONST || at) && !object->type->size)
		return error__new(ERR_NO_MEMBER, "the size of '%s' is not known",
				  object->type->name);
	if (index.expr->kind != EXPR_CONST && count)
		TRY(object__require(
			object,
			expr__arith(env->arena, OP_ULT, index.expr, expr__const(env->arena, count)),
			UNAVAIL_OUT_OF_RANGE, env->arena));
	if (index.expr->kind != EXPR_CONST)
		return object__step(object, index.expr, env);
	if (type->kind == TYPE_ARRAY && at >= (count ?: INT64_MAX))
		return error__new(ERR_NO_MEMBER, "index %" PRId64 " is outside '%s'", (int64_t)at,
				  type->name);
	if (__builtin_mul_overflow((int64_t)at, object->type->size * 8, &distance))
		return error__new(ERR_NO_MEMBER, "index %" PRId64 " is too large", (int64_t)at);
	object->bit_offset += (uint64_t)distance;
	return NULL;
}

struct error *object__take_address(struct object *object, struct environment *env)
{
	struct value address;

	if (object->bit_size)
		return error__new(ERR_NO_MEMBER, "a bitfield has no address");
	TRY(object__address(object, env, &address));
	TRY_ALLOC(object->type = pointer_type(env->arena, object->type));
	object->guard = NULL;
	return object__place(object, LOC_VALUE, value__expr(address, env->arena));
}
