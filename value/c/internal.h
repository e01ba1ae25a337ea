/* What the parts of the evaluator share. */
#pragma once

#include "value/c/evaluate.h"

/* A number, extended to 64 bits as its type says. One that cannot be had is an EXPR_FAIL. */
struct number {
	struct type *type;
	const struct expr *expr;
};

/* evaluate.c. With @to_user, the last pointer that is followed leads to user memory. */
struct error *syntax__reach(const struct syntax *syntax, struct environment *env, bool to_user,
			    struct object *ret);
struct error *syntax__integer(const struct syntax *syntax, struct environment *env,
			      struct number *ret);
/* *ret is NULL if there is none. */
struct error *environment__find_type(struct environment *env, const char *name, struct type **ret);

/* access.c */
bool type__is_number(const struct type *type);
/* The low @bits; what lies above them is undefined. */
struct error *object__read(const struct object *object, unsigned int bits, struct environment *env,
			   struct value *ret);
struct error *object__address(const struct object *object, struct environment *env,
			      struct value *ret);
struct error *object__number(struct object object, struct environment *env, struct number *ret);
/* Goes from a pointer to what it points at, which may have outlived the pointer. */
struct error *object__follow(struct object *object, bool to_user, struct environment *env);
struct error *object__element(struct object *object, struct number index, bool to_user,
			      struct environment *env);
struct error *object__take_address(struct object *object, struct environment *env);

/* Puts the object at @expr, or makes it that value. Its guard stays. */
struct error *object__place(struct object *object, enum location_kind kind,
			    const struct expr *expr);
/* From now on it exists only where @holds is not 0. */
struct error *object__require(struct object *object, const struct expr *holds,
			      enum unavailable reason, struct arena *arena);
/* Makes @value, which was read of the object, unavailable where its guard says so. */
struct error *object__guard_value(const struct object *object, struct value *value,
				  struct arena *arena);
/* To the object @index places further. */
struct error *object__step(struct object *object, const struct expr *index,
			   struct environment *env);
/* A member as the debuginfo has it. */
struct error *object__own_member(struct object *object, const char *name, struct environment *env);

static inline const struct expr *value__expr(struct value value, struct arena *arena)
{
	return value.expr ?: expr__fail(arena, value.reason);
}

/* views.c */
struct sequence {
	struct object first; /* has no type if the object is no sequence */
	const struct expr *length;
	bool is_text;
};

/* Goes on to what the object stands for, through any number of boxes, wrappers and optionals. */
struct error *object__open(struct object *object, struct environment *env);
/* The object must be open. */
struct error *object__sequence(const struct object *object, struct environment *env,
			       struct sequence *ret);
struct error *object__length(struct object object, struct environment *env, struct number *ret);
/* These are ".", "[]" and "*". */
struct error *object__member(struct object *object, const char *name, bool to_user,
			     struct environment *env);
struct error *object__index(struct object *object, struct number index, bool to_user,
			    struct environment *env);
struct error *object__dereference(struct object *object, bool to_user, struct environment *env);
/* Makes it the number that stands for it in a test, if it is none itself and has one. */
struct error *object__reduce(struct object *object, struct environment *env);

/* arithmetic.c */
struct number number__convert(struct number number, struct type *type, struct arena *arena);
struct error *number__unary(enum syntax_kind kind, struct number *number, struct arena *arena);
struct error *number__binary(const struct syntax *operator, struct number left, struct number right,
			     struct arena *arena, struct number *ret);
struct error *number__choose(struct number test, struct number then, struct number otherwise,
			     struct arena *arena, struct number *ret);
/* @expr where @holds is not 0, and otherwise unavailable for @reason. */
const struct expr *expr__provided(struct arena *arena, const struct expr *holds,
				  const struct expr *expr, enum unavailable reason);
