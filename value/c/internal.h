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
struct error *object__member(struct object *object, const char *name, bool to_user,
			     struct environment *env);
struct error *object__element(struct object *object, struct number index, bool to_user,
			      struct environment *env);
struct error *object__take_address(struct object *object, struct environment *env);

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
