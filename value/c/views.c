/* The operators on objects that have a view: strings, containers, smart pointers and enums. */
#include <ctype.h>

#include "lib/suggest.h"
#include "value/basic-type.h"
#include "value/c/internal.h"
#include "value/lang/lang.h"

/* How many pointers and wrappers one operator goes through. */
#define MAX_LAYERS 16

/* It is an EXPR_FAIL if it cannot be read. The object's guard is left out. */
static struct error *object__field(struct object object, struct field field,
				   struct environment *env, const struct expr **ret)
{
	struct value value = { .expr = expr__const(env->arena, 0) };

	object.type = integer_type(sizeof(uint64_t), false);
	object.bit_offset += field.bit_offset;
	object.bit_size = 0;
	object.guard = NULL;
	if (field.bits)
		TRY(object__read(&object, field.bits, env, &value));
	TRY_ALLOC(*ret = expr__bits(env->arena, value__expr(value, env->arena), 0, field.bits ?: 64,
				    false));
	return NULL;
}

/* What a parameter owns is part of its value, and may be changed or freed before the return. */
static struct error *object__follow_on_entry(struct object *object, struct environment *env)
{
	const struct expr *address;

	TRY(object__field(*object, (struct field){ 0, 64 }, env, &address));
	TRY(object__place(object, LOC_MEMORY, address));
	object->location.is_on_entry = true;
	return NULL;
}

/* To the object that @view stands for, or to the first of them. */
static struct error *object__enter_view(struct object *object, const struct view *view,
					struct environment *env)
{
	if (view->pointer.bits) {
		object->bit_offset += view->pointer.bit_offset;
		TRY_ALLOC(object->type = pointer_type(env->arena, view->inner));
		TRY(object->location.is_on_entry && !view->is_borrowed ?
			    object__follow_on_entry(object, env) :
			    object__follow(object, false, env));
	}
	object->type = view->inner;
	object->bit_offset += view->offset * 8;
	object->is_variant = false;
	return NULL;
}

static struct error *object__is_active(const struct object *object,
				       const struct alternative *wanted, struct environment *env,
				       const struct expr **ret)
{
	const struct view *view = object->type->view;
	struct arena *arena = env->arena;
	const struct expr *tag;

	TRY(object__field(*object, view->tag, env, &tag));
	*ret = wanted->is_default ? expr__const(arena, 1) :
				    expr__arith(arena, OP_EQ, tag, expr__const(arena, wanted->tag));
	array__for_each(other, view->alternatives, wanted->is_default ? view->nr_alternatives : 0) {
		if (other != wanted)
			*ret = expr__arith(
				arena, OP_MUL, *ret,
				expr__arith(arena, OP_NE, tag, expr__const(arena, other->tag)));
	}
	return *ret ? NULL : error__no_memory();
}

static struct error *object__choose(struct object *object, const struct alternative *wanted,
				    struct environment *env)
{
	const struct expr *is_active;

	TRY(object__is_active(object, wanted, env, &is_active));
	if (!wanted->type)
		return object__init(
			object, keyword_type("_Bool"),
			object->guard ? expr__arith(env->arena, OP_MUL, object->guard, is_active) :
					is_active);
	object->type = wanted->type;
	object->is_variant = wanted->name;
	return object__require(object, is_active, wanted->name ? UNAVAIL_INACTIVE : UNAVAIL_EMPTY,
			       env->arena);
}

/* What an optional holds; NULL for any other type. */
static const struct alternative *type__optional_value(const struct type *type)
{
	return type__has_view(type, VIEW_CHOICE) && type->view->is_smart_pointer &&
			       type->view->nr_alternatives == 2 ?
		       &type->view->alternatives[1] :
		       NULL;
}

static bool type__is_wrapper(const struct type *type)
{
	return type__has_view(type, VIEW_ONE) || type__optional_value(type);
}

static struct error *object__unwrap(struct object *object, struct environment *env)
{
	if (type__optional_value(object->type))
		TRY(object__choose(object, type__optional_value(object->type), env));
	return object__enter_view(object, object->type->view, env) ?: type__find_view(object->type);
}

struct error *object__open(struct object *object, struct environment *env)
{
	TRY(type__find_view(object->type));
	for (size_t i = 0; i < MAX_LAYERS && type__is_wrapper(object->type); i++)
		TRY(object__unwrap(object, env));
	return NULL;
}

static struct error *object__plain_sequence(const struct object *object, const struct view *view,
					    struct environment *env, struct sequence *ret)
{
	struct arena *arena = env->arena;
	const struct expr *start;

	*ret = (struct sequence){ *object, expr__const(arena, view->fixed_length),
				  view->kind == VIEW_TEXT };
	if (view->length.bits)
		TRY(object__field(*object, view->length, env, &ret->length));
	if (view->length_is_end) {
		TRY(object__field(*object, view->pointer, env, &start));
		ret->length =
			expr__arith(arena, OP_UDIV, expr__arith(arena, OP_SUB, ret->length, start),
				    expr__const(arena, view->inner->size));
	}
	TRY_ALLOC(ret->length);
	return object__enter_view(&ret->first, view, env);
}

/* Text that lies in the object itself while it is short. */
static struct error *object__either_sequence(const struct object *object, struct environment *env,
					     struct sequence *ret)
{
	const struct alternative *both = object->type->view->alternatives;
	struct arena *arena = env->arena;
	const struct expr *is_first;
	struct sequence ways[2];
	struct value starts[2];

	TRY(object__is_active(object, both, env, &is_first));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		TRY(object__plain_sequence(object, both[i].type->view, env, &ways[i]));
		TRY(location__address(ways[i].first.location, ways[i].first.bit_offset, 8, arena,
				      &starts[i]));
	}
	*ret = ways[1];
	TRY_ALLOC(ret->length = expr__cond(arena, is_first, ways[0].length, ways[1].length));
	TRY(object__place(&ret->first, LOC_MEMORY,
			  expr__cond(arena, is_first, value__expr(starts[0], arena),
				     value__expr(starts[1], arena))));
	ret->first.location.is_on_entry = object->location.is_on_entry;
	return NULL;
}

struct error *object__sequence(const struct object *object, struct environment *env,
			       struct sequence *ret)
{
	const struct view *view = object->type->view;

	*ret = (struct sequence){};
	if (view && view__has_length(view))
		return object__plain_sequence(object, view, env, ret);
	if (view && view->kind == VIEW_CHOICE && view->nr_alternatives == 2 &&
	    !view->alternatives->name && view->alternatives->type)
		return object__either_sequence(object, env, ret);
	return NULL;
}

/* A Go map that was never made is a null pointer. */
static struct error *object__count(struct object object, struct environment *env,
				   const struct expr **ret)
{
	const struct view *view = object.type->view;
	const struct expr *pointer;

	TRY(object__field(object, view->pointer, env, &pointer));
	TRY(object__enter_view(&object, view, env));
	TRY(object__field(object, (struct field){ 0, object.type->size * 8 }, env, ret));
	if (view->pointer.bits)
		*ret = expr__cond(env->arena, pointer, *ret, expr__const(env->arena, 0));
	return NULL;
}

struct error *object__length(struct object object, struct environment *env, struct number *ret)
{
	struct sequence sequence = {};
	struct value length;

	for (size_t i = 0; i < MAX_LAYERS; i++) {
		TRY(object__open(&object, env));
		if (object.type->kind != TYPE_POINTER || object.type->view)
			break;
		TRY(object__follow(&object, false, env));
	}
	if (type__has_view(object.type, VIEW_COUNT))
		TRY(object__count(object, env, &sequence.length));
	else if (object.type->kind == TYPE_ARRAY && object.type->count)
		sequence.length = expr__const(env->arena, object.type->count);
	else
		TRY(object__sequence(&object, env, &sequence));
	if (!sequence.length)
		return error__hint(
			error__new(ERR_NO_MEMBER, "'%s' has no length", object.type->name),
			"len() takes an array, or a string or container of C++, Rust or Go");
	length = (struct value){ .expr = sequence.length };
	TRY(object__guard_value(&object, &length, env->arena));
	*ret = (struct number){ integer_type(sizeof(int64_t), true),
				value__expr(length, env->arena) };
	return NULL;
}

static struct error *object__variant(struct object *object, const char *name,
				     struct environment *env)
{
	const struct view *view = object->type->view;
	struct suggestions near = { .wanted = name };

	array__for_each(variant, view->alternatives, view->nr_alternatives) {
		if (!strcmp(variant->name, name))
			return object__choose(object, variant, env);
		suggestions__offer(&near, variant->name);
	}
	return suggestions__hint(&near, error__new(ERR_NO_MEMBER, "'%s' has no variant '%s'",
						   object->type->name, name));
}

static struct error *object__direct_member(struct object *object, const char *name,
					   struct environment *env)
{
	const struct language *language = object->type->language;
	const struct view *view = object->type->view;
	bool is_number = isdigit((unsigned char)*name);

	if (type__has_view(object->type, VIEW_CHOICE) && view->nr_alternatives &&
	    view->alternatives->name && (is_number || !object->type->nr_members))
		return object__variant(object, name, env);
	if (is_number && language && language->tuple_prefix)
		TRY_ALLOC(name = arena__printf(env->arena, "%s%s", language->tuple_prefix, name));
	return object__own_member(object, name, env);
}

/* Either sign does for either case: there is only one thing that it can mean. */
static struct error *object__seek_member(struct object *object, const char *name, bool to_user,
					 unsigned int depth, struct environment *env)
{
	struct object inner = *object, own = *object;
	SCOPED(error) struct error *not_inner = NULL;
	SCOPED(error) struct error *not_own = NULL;
	struct type *type = object->type;

	TRY(type__find_view(type));
	if (depth < MAX_LAYERS && type->kind == TYPE_POINTER && !type__is_wrapper(type)) {
		TRY(object__follow(object, to_user, env));
		if (object->type->kind != TYPE_POINTER ||
		    (type->language && type->language->dot_follows_pointers))
			return object__seek_member(object, name, to_user, depth + 1, env);
	}
	if (depth >= MAX_LAYERS || !type__is_wrapper(object->type))
		return object__direct_member(object, name, env);
	not_own = object__direct_member(&own, name, env);
	not_inner = object__unwrap(&inner, env) ?:
			    object__seek_member(&inner, name, to_user, depth + 1, env);
	if (not_own && not_inner)
		return TAKE(not_inner);
	*object = not_own || (!not_inner && type->view->is_smart_pointer) ? inner : own;
	return NULL;
}

struct error *object__member(struct object *object, const char *name, bool to_user,
			     struct environment *env)
{
	return object__seek_member(object, name, to_user, 0, env);
}

struct error *object__index(struct object *object, struct number index, bool to_user,
			    struct environment *env)
{
	struct arena *arena = env->arena;
	struct sequence sequence;
	struct type *type;

	TRY(object__open(object, env));
	type = object->type;
	/* Rust and Go have no arithmetic on pointers, and index the array that one points at. */
	if (type->kind == TYPE_POINTER && type->language && type->language->dot_follows_pointers &&
	    type->target->kind == TYPE_ARRAY)
		TRY(object__follow(object, to_user, env));
	TRY(object__sequence(object, env, &sequence));
	if (!sequence.first.type)
		return object__element(object, index, to_user, env);
	*object = sequence.first;
	TRY(object__require(object, expr__arith(arena, OP_ULT, index.expr, sequence.length),
			    UNAVAIL_OUT_OF_RANGE, arena));
	if (index.expr->kind != EXPR_CONST || index.expr->constant > INT32_MAX)
		return object__step(object, index.expr, env);
	object->bit_offset += index.expr->constant * object->type->size * 8;
	return NULL;
}

struct error *object__dereference(struct object *object, bool to_user, struct environment *env)
{
	struct number first = { NULL, expr__const(env->arena, 0) };

	TRY_ALLOC(first.expr);
	TRY(type__find_view(object->type));
	for (size_t i = 0; i < MAX_LAYERS && type__is_wrapper(object->type); i++) {
		const struct view *view = object->type->view;

		TRY(object__unwrap(object, env));
		/* Otherwise it has only held a pointer, which is still to be followed. */
		if (view->pointer.bits || view->kind == VIEW_CHOICE)
			return NULL;
	}
	return object__element(object, first, to_user, env);
}

/* Of a variant, the last test of its guard. */
static const struct expr *guard__as_flag(const struct expr *guard, struct arena *arena)
{
	if (guard->kind == EXPR_FAIL && guard->constant == UNAVAIL_INACTIVE)
		return expr__const(arena, 0);
	if (guard->kind != EXPR_COND)
		return guard;
	return expr__cond(arena, guard->cond.test, guard__as_flag(guard->cond.then, arena),
			  guard__as_flag(guard->cond.otherwise, arena));
}

struct error *object__reduce(struct object *object, struct environment *env)
{
	if (object->is_variant)
		return object__init(object, keyword_type("_Bool"),
				    guard__as_flag(object->guard, env->arena));
	if (object->type->kind != TYPE_RECORD)
		return NULL;
	TRY(object__open(object, env));
	/* An interface is nil if it has no type. */
	if (type__has_view(object->type, VIEW_DYNAMIC)) {
		object->bit_offset += object->type->view->tag.bit_offset;
		TRY_ALLOC(object->type = pointer_type(env->arena, keyword_type("void")));
	}
	return NULL;
}
