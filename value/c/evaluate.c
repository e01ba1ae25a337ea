/* From a syntax tree to the object that it means. */
#include "lib/errno-name.h"
#include "value/basic-type.h"
#include "value/c/internal.h"

/* An integer or a pointer, which an array or a function decays to. */
static struct error *syntax__number(const struct syntax *syntax, struct environment *env,
				    struct number *ret)
{
	struct object object;
	struct error *err;

	TRY(syntax__reach(syntax, env, false, &object));
	err = object__number(object, env, ret);
	return err ? error__at(err, syntax->text, syntax->span) : NULL;
}

struct error *syntax__integer(const struct syntax *syntax, struct environment *env,
			      struct number *ret)
{
	TRY(syntax__number(syntax, env, ret));
	if (ret->type->kind == TYPE_POINTER)
		return error__at(
			error__new(ERR_NO_MEMBER, "expected an integer, not '%s'", ret->type->name),
			syntax->text, syntax->span);
	return NULL;
}

struct error *environment__find_type(struct environment *env, const char *name, struct type **ret)
{
	*ret = env->char_is_unsigned && !strcmp(name, "char") ? unsigned_plain_char() :
								keyword_type(name);
	if (!*ret && env->find_type)
		TRY(env->find_type(env, name, ret));
	*ret = *ret ?: customary_type(name);
	return NULL;
}

static struct error *syntax__type(const struct syntax *syntax, struct environment *env,
				  struct type **ret)
{
	struct type *inner;

	if (syntax->kind == SYNTAX_TYPE) {
		TRY(syntax__blame(syntax, environment__find_type(env, syntax->name, ret)));
		return *ret ? NULL :
			      syntax__blame(syntax, error__new(ERR_NO_VARIABLE, "no type '%s'",
							       syntax->name));
	}
	TRY(syntax__type(syntax->operands[0], env, &inner));
	if (syntax->kind == SYNTAX_ARRAY_TYPE)
		TRY(type__fill(inner));
	TRY_ALLOC(*ret = syntax->kind == SYNTAX_ARRAY_TYPE ?
				 array_type(env->arena, inner, syntax->number) :
				 pointer_type(env->arena, inner));
	return NULL;
}

static struct error *object__init_int(struct object *object, uint64_t number, struct arena *arena)
{
	return object__init(object, integer_type(sizeof(int32_t), true),
			    expr__const(arena, number));
}

/* A few names are macros in nearly every program, and so have no DWARF. */
static struct error *environment__name(struct environment *env, const char *name,
				       struct object *ret)
{
	*ret = (struct object){};
	TRY(env->find_name(env, name, ret));
	if (ret->type)
		return NULL;
	if (!strcmp(name, "NULL") || !strcmp(name, "nullptr") || !strcmp(name, "nil")) {
		struct type *pointer = pointer_type(env->arena, keyword_type("void"));

		TRY_ALLOC(pointer);
		return object__init(ret, pointer, expr__const(env->arena, 0));
	}
	if (!strcmp(name, "true") || !strcmp(name, "false"))
		return object__init_int(ret, *name == 't', env->arena);
	return errno_named(name) ? object__init_int(ret, errno_named(name), env->arena) :
				   env->explain_name(env, name);
}

/* The first of C's list that can hold it. */
static struct type *literal__type(const struct syntax *literal)
{
	uint64_t number = literal->number;

	if (!literal->is_long &&
	    number <= (literal->is_unsigned || !literal->is_decimal ? UINT32_MAX : INT32_MAX))
		return integer_type(sizeof(int32_t), !literal->is_unsigned && number <= INT32_MAX);
	return integer_type(sizeof(int64_t), !literal->is_unsigned && number <= INT64_MAX);
}

/* Only the last pointer is known to be the user's; a kernel read of the others works. */
static struct error *syntax__access(const struct syntax *syntax, struct environment *env,
				    bool to_user, struct object *ret)
{
	struct number index = { NULL, expr__const(env->arena, 0) };

	TRY_ALLOC(index.expr);
	TRY(syntax__reach(syntax->operands[0], env,
			  to_user && syntax->kind != SYNTAX_ARROW && syntax->kind != SYNTAX_DEREF,
			  ret));
	if (ret->type->is_reference)
		TRY(object__follow(ret, false, env));
	if (syntax->kind == SYNTAX_ADDRESS)
		return object__take_address(ret, env);
	if (syntax->kind == SYNTAX_INDEX)
		return syntax__integer(syntax->operands[1], env, &index) ?:
			       object__index(ret, index, to_user, env);
	if (syntax->kind == SYNTAX_DEREF)
		return object__dereference(ret, to_user, env);
	if (syntax->kind == SYNTAX_ARROW && ret->type->kind == TYPE_ARRAY)
		TRY(object__element(ret, index, to_user, env));
	return object__member(ret, syntax->name, to_user, env);
}

/* A pointer to a class moves as it becomes one to a base, or back. */
static struct error *object__cast_pointer(struct object *object, struct type *type,
					  struct environment *env)
{
	struct arena *arena = env->arena;
	struct number pointer;
	int64_t distance = 0;

	TRY(type__fill(object->type) ?: type__fill(type));
	if (object->type->target && type->target)
		TRY(type__distance_to_kin(object->type->target, type->target, &distance));
	object->type = type;
	if (!distance)
		return NULL;
	TRY(object__number(*object, env, &pointer));
	return object__init(object, type,
			    expr__cond(arena, pointer.expr,
				       expr__add(arena, pointer.expr, distance),
				       expr__const(arena, 0)));
}

static struct error *syntax__cast(const struct syntax *syntax, struct environment *env,
				  bool to_user, struct object *ret)
{
	struct number number;
	struct type *type;

	TRY(syntax__type(syntax->operands[1], env, &type));
	TRY(syntax__reach(syntax->operands[0], env, to_user, ret));
	if (ret->type->is_reference)
		TRY(object__follow(ret, false, env));
	if (!type__is_number(type) || type->kind == TYPE_FLOAT)
		return error__hint(error__new(ERR_NO_MEMBER, "'%s' cannot be cast to '%s'",
					      ret->type->name, type->name),
				   "to read memory as that type, write *(%s *)&VALUE", type->name);
	if (type->kind == TYPE_POINTER && ret->type->kind == TYPE_POINTER)
		return object__cast_pointer(ret, type, env);
	TRY(object__number(*ret, env, &number));
	return object__init(ret, type, number__convert(number, type, env->arena).expr);
}

static struct error *syntax__sizeof(const struct syntax *operand, struct environment *env,
				    struct number *ret)
{
	struct object object = {};

	if (operand->kind >= SYNTAX_TYPE && operand->kind <= SYNTAX_ARRAY_TYPE)
		TRY(syntax__type(operand, env, &object.type));
	else
		TRY(syntax__reach(operand, env, false, &object));
	TRY(type__fill(object.type));
	if (object.type->is_reference)
		TRY(type__fill(object.type = object.type->target));
	if (!object.type->size || object.bit_size)
		return error__new(ERR_NO_MEMBER, "the size of '%s' is not known",
				  object.bit_size ? "a bitfield" : object.type->name);
	*ret = (struct number){ integer_type(sizeof(uint64_t), false),
				expr__const(env->arena, object.type->size) };
	return NULL;
}

/* ret->type is a pointer to the member. */
static struct error *syntax__offsetof(const struct syntax *member, struct environment *env,
				      struct number *ret)
{
	struct object object;

	TRY(syntax__reach(member, env, false, &object));
	return object__take_address(&object, env) ?: object__number(object, env, ret);
}

static struct error *syntax__container_of(const struct syntax *syntax, struct environment *env,
					  struct number *ret)
{
	struct number pointer, offset;
	struct type *container, *given;

	TRY(syntax__number(syntax->operands[0], env, &pointer) ?: type__fill(pointer.type));
	TRY(syntax__type(syntax->operands[1], env, &container));
	TRY(syntax__offsetof(syntax->operands[2], env, &offset));
	given = pointer.type->target;
	if (given && given->kind == TYPE_RECORD && offset.type->target->kind != TYPE_ARRAY) {
		TRY(type__fill(given) ?: type__fill(offset.type->target));
		if (given->size != offset.type->target->size && given->size)
			return error__new(ERR_NO_MEMBER,
					  "the member is '%s', but the pointer is '%s'",
					  offset.type->target->name, pointer.type->name);
	}
	TRY_ALLOC(ret->type = pointer_type(env->arena, container));
	ret->expr = expr__arith(env->arena, OP_SUB, pointer.expr, offset.expr);
	return NULL;
}

static struct error *number__on_this_cpu(struct number *pointer, struct environment *env)
{
	const struct expr *offset;

	if (pointer->type->kind != TYPE_POINTER)
		return error__new(ERR_NO_MEMBER, "this takes a per-CPU pointer, not '%s'",
				  pointer->type->name);
	if (!env->cpu_offset)
		return error__new(ERR_NO_MEMBER,
				  "only the kernel's debuginfo knows of per-CPU data");
	TRY(env->cpu_offset(env, &offset));
	/* The address of a per-CPU variable is this CPU's already. */
	if (!expr__has_term(pointer->expr, offset))
		pointer->expr = expr__arith(env->arena, OP_ADD, pointer->expr, offset);
	return NULL;
}

static struct error *syntax__compute(const struct syntax *syntax, struct environment *env,
				     struct number *ret)
{
	struct number operands[ARRAY_SIZE(syntax->operands)] = {};
	struct object object;

	switch (syntax->kind) {
	case SYNTAX_NUMBER:
		*ret = (struct number){ literal__type(syntax),
					expr__const(env->arena, syntax->number) };
		return NULL;
	case SYNTAX_SIZEOF:
		return syntax__sizeof(syntax->operands[0], env, ret);
	case SYNTAX_LENGTH:
		return syntax__reach(syntax->operands[0], env, false, &object) ?:
			       object__length(object, env, ret);
	case SYNTAX_OFFSETOF:
		TRY(syntax__offsetof(syntax->operands[0], env, ret));
		ret->type = integer_type(sizeof(uint64_t), false);
		return NULL;
	case SYNTAX_CONTAINER_OF:
		return syntax__container_of(syntax, env, ret);
	case SYNTAX_REAL:
		return error__new(
			ERR_SPEC,
			"a probe cannot compute with floats; a filter can compare one with a constant");
	case SYNTAX_TEXT:
	case SYNTAX_MATCH:
	case SYNTAX_MISMATCH:
	case SYNTAX_STARTS_WITH:
	case SYNTAX_SHOWN:
		return error__new(ERR_SPEC,
				  "this can only be a whole test of --if, or one side of it");
	default:
		break;
	}
	for (size_t i = 0; i < ARRAY_SIZE(operands) && syntax->operands[i]; i++)
		TRY(syntax__number(syntax->operands[i], env, &operands[i]));
	*ret = operands[0];
	if (syntax__is_binary(syntax))
		return number__binary(syntax, operands[0], operands[1], env->arena, ret);
	if (syntax->kind == SYNTAX_CHOICE)
		return number__choose(operands[0], operands[1], operands[2], env->arena, ret);
	return syntax->kind == SYNTAX_THIS_CPU ? number__on_this_cpu(ret, env) :
						 number__unary(syntax->kind, ret, env->arena);
}

struct error *syntax__reach(const struct syntax *syntax, struct environment *env, bool to_user,
			    struct object *ret)
{
	struct number number;

	switch (syntax->kind) {
	case SYNTAX_NAME:
		return syntax__blame(syntax, environment__name(env, syntax->name, ret));
	case SYNTAX_ARROW:
	case SYNTAX_DOT:
	case SYNTAX_INDEX:
	case SYNTAX_DEREF:
	case SYNTAX_ADDRESS:
		return syntax__blame(syntax, syntax__access(syntax, env, to_user, ret));
	case SYNTAX_CAST:
		return syntax__blame(syntax, syntax__cast(syntax, env, to_user, ret));
	default:
		TRY(syntax__blame(syntax, syntax__compute(syntax, env, &number)));
		TRY_ALLOC(number.expr);
		if (number.expr->nr_nodes > EXPR_MAX_NODES)
			return error__at(error__new(ERR_LIMIT,
						    "this takes more than %d steps to compute",
						    EXPR_MAX_NODES),
					 syntax->text, syntax->span);
		return object__init(ret, number.type, number.expr);
	}
}

struct error *syntax__evaluate(const struct syntax *syntax, struct environment *env,
			       struct object *ret)
{
	return syntax__reach(syntax, env, false, ret);
}

struct error *environment__compute(struct environment *env, const char *text,
				   const struct expr **ret)
{
	SCOPED(arena) struct arena scratch = {};
	const struct syntax *syntax;
	struct number number;
	struct error *err =
		syntax__parse_all((struct syntax_source){ text, .arena = &scratch }, &syntax) ?:
			syntax__number(syntax, env, &number);

	if (err) {
		free(TAKE(err->text));
		return error__wrap(err, "cannot compute %s", text);
	}
	*ret = number.expr;
	return NULL;
}

struct error *task_fact__object(const char *name, struct arena *arena, struct object *ret)
{
	for (enum task_fact fact = TASK_CPU; fact <= TASK_TID; fact++) {
		if (!strcmp(task_fact_names[fact], name))
			return object__init(ret, integer_type(sizeof(int32_t), true),
					    expr__task(arena, fact));
	}
	return NULL;
}
