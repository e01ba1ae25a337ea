/*
 * Applies C's rules to typed objects, and gives expressions: no backend learns anything about C.
 * What the names mean is up to an environment.
 */
#pragma once

#include "value/c/syntax.h"
#include "value/location.h"
#include "value/type.h"
#include "value/unfold.h"

/* Something that has a type: a variable, a part of one, or the result of an operator. */
struct object {
	struct type *type;
	struct location location;
	uint64_t bit_offset;
	uint32_t bit_size;    /* of a bitfield */
	const char *variable; /* that it was reached from, or NULL */
	/*
	 * 1, or an EXPR_FAIL where it does not exist, as in a variant that is not active. Or NULL.
	 */
	const struct expr *guard;
	bool is_variant; /* as a number, it says whether it is the active one */
};

struct environment {
	struct arena *arena; /* for expressions and derived types */
	bool char_is_unsigned;
	bool shows_plainly; /* a value with no format given is its members, and has no view */
	/* *ret has no type if nothing has that name. */
	struct error *(*find_name)(struct environment *env, const char *name, struct object *ret);
	/* Then, why. */
	struct error *(*explain_name)(struct environment *env, const char *name);

	/* The rest may be NULL. */
	/* @name may start with `struct` and the like. *ret is NULL if there is none. */
	struct error *(*find_type)(struct environment *env, const char *name, struct type **ret);
	/* Where the target of a LOC_POINTER is. */
	struct error *(*locate)(struct environment *env, void *pointee, struct location *ret);
	/* Corrects what has just been read of @variable. */
	struct error *(*check_read)(struct environment *env, const char *variable,
				    struct value *value);
	/* Where a pointer from the function's entry points by now. */
	const struct expr *(*move_pointer)(struct environment *env, const struct expr *pointer);
	/* What turns a per-CPU address into that of this CPU's copy. */
	struct error *(*cpu_offset)(struct environment *env, const struct expr **ret);

	bool is_constructing; /* so an object may not have its vtable yet */
};

/* How a value is to be recorded: what follows it in a spec. */
struct showing {
	bool has_format;
	struct value_format format; /* size 0 takes the size from the value */
	const struct syntax *length;
	uint8_t bits_used; /* by a bitfield that is taken from the result, or 0 */
	bool as_number;	   /* a filter compares it */
	bool user;	   /* the last pointer is into user memory */
	struct span span;
};

struct recording {
	struct type *type;
	struct value_format format;
	bool is_pointer;
	bool is_from_entry; /* see plan_arg.is_from_entry */
	struct value value;
};

/*
 * Errors are ERR_NO_VARIABLE or ERR_NO_MEMBER where it could mean something elsewhere, and carry a
 * caret.
 */
struct error *syntax__record(const struct syntax *syntax, struct showing showing,
			     struct environment *env, struct recording *ret);

struct error *syntax__evaluate(const struct syntax *syntax, struct environment *env,
			       struct object *ret);
/* For C that is ours and not the user's. A number is extended to 64 bits. */
struct error *environment__compute(struct environment *env, const char *text,
				   const struct expr **ret);
/* Goes on to a member, through a pointer if it is one. */
struct error *object__enter(struct object *object, const char *member, struct environment *env);
/* One that is nowhere in memory. */
struct error *object__init(struct object *object, struct type *type, const struct expr *value);
/* What "pid", "tid" and "cpu" mean in a filter. *ret stays as it is for any other name. */
struct error *task_fact__object(const char *name, struct arena *arena, struct object *ret);
