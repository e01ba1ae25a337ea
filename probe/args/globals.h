/* The types, constants and variables of a whole binary, and of the kernel that a module is in. */
#pragma once

#include "dwarf/declaration.h"
#include "probe/args/lookup.h"
#include "value/c/evaluate.h"

/* *ret is NULL if there is none. */
struct error *lookup__find_type(struct lookup *lookup, const char *name, struct type **ret);
/* What a declaration in @image stands for: a variable or an enumerator. */
struct error *lookup__take_declared(struct lookup *lookup, struct image *image,
				    struct declaration declared, struct environment *env,
				    struct object *ret);
/* A name that the place's unit does not define. *ret keeps no type if there is none. */
struct error *lookup__find_far(struct lookup *lookup, const char *name, struct environment *env,
			       struct object *ret);
/* Gives a per-CPU variable, which is missing so far, the location of this CPU's copy. */
struct error *lookup__locate_per_cpu(struct lookup *lookup, struct image *image, Dwarf_Die *die,
				     struct environment *env, struct location *location);
struct error *lookup__cpu_offset(struct lookup *lookup, const struct expr **ret);
