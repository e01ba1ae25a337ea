/* What differs between languages. Nothing outside this folder knows a type by its name. */
#pragma once

#include "value/location.h"
#include "value/view.h"

/* A function, as far as its language's calling convention cares. */
struct signature {
	const struct arch *arch;
	const char *producer; /* the compiler and its version, as the debuginfo says; or "" */
	struct type *const *parameters, *const *results;
	size_t nr_parameters, nr_results;
	uint64_t arguments_size; /* on the stack, as Go's own tables say; else UINT64_MAX */
	bool is_private; /* the compiler knows every caller, and may have changed the rules */
	enum passing result_passing; /* as the code shows it; often PASSED_IN_DOUBT */
};

struct language {
	/* Gives @type, which is filled, a view if it is one that the language's library has. */
	struct error *(*find_view)(struct type *type, struct arena *arena);
	/* Where a result is as the function returns, and a parameter as it starts. */
	struct error *(*locate_result)(const struct signature *signature, size_t index,
				       struct arena *arena, struct location *ret);
	struct error *(*locate_parameter)(const struct signature *signature, size_t index,
					  struct arena *arena, struct location *ret);
	/* Corrects a variable's location, as the compiler writes it. */
	struct error *(*mend_location)(struct location *location, struct type *type,
				       struct arena *arena);
	bool dot_follows_pointers; /* however many there are */
	/* What the debuginfo puts before the number of a tuple's member. */
	const char *tuple_prefix;
};

/* Any of their operations may be NULL. */
extern const struct language c_language, cplusplus_language, rust_language, go_language,
	other_language;

/* Fills @type, and sets its view if it has one. */
struct error *type__find_view(struct type *type);
