/* Which variable a name means at a place in the code. */
#pragma once

#include "dso/symbols/symtab.h"
#include "dwarf/instance.h"

struct variable {
	const char *name;
	Dwarf_Die die; /* the one that holds its location, if any does */
	enum {
		VARIABLE_PARAMETER,
		VARIABLE_LOCAL,
		VARIABLE_STATIC, /* in or outside a function */
	} kind;
	uint32_t decl_line;
	bool is_ambiguous; /* the name could also mean another variable here */
};

struct variable_list {
	VEC_FIELDS(struct variable);
};

struct lexical_position {
	struct instance *instance;
	uint32_t line; /* variables declared later are not yet visible; 0 if unknown */
	struct elf_addr addr;
	/* False for a statement without instructions, which may lie outside its block. */
	bool addr_is_inside;
};

/* Appends the parameters and locals that can be named at @point: parameters first, in order. */
struct error *variables__visible(const struct lexical_position *point, struct variable_list *list);
/* The same, leaving out every inner block. */
struct error *variables__outermost(struct instance *instance, struct variable_list *list);
/* Appends the parameters in order. Some may have no name. */
struct error *variables__parameters(struct instance *instance, struct variable_list *list);
/* Appends every parameter and local of @instance's function, whatever its block. */
struct error *variables__declared(struct instance *instance, struct variable_list *list);
/* Appends the variables that @instance's unit defines or declares outside functions. */
struct error *variables__of_unit(struct instance *instance, struct variable_list *list);

/* The unit's own variable, else an external one, else the only static. @instance may be NULL. */
struct error *variables__find_global(struct debuginfo *debuginfo, struct instance *instance,
				     const char *name, struct variable *ret, bool *found);

/*
 * For arm64, gcc gives thread-locals no location. This finds the symbol of an external one;
 * ret->name is NULL for any other DIE.
 */
struct error *die_thread_local_symbol(struct dso *dso, Dwarf_Die *die, struct symbol *ret);

struct variable *variable_list__find(const struct variable_list *list, const char *name);
/* Otherwise one location is claimed for its whole scope, even where it holds nothing yet. */
bool variable__has_location_list(struct variable *variable);
/* Go lists the results of a function among its parameters. */
bool variable__is_result(struct variable *variable);
/* Whether it has a type, and that is not const. */
bool variable__may_change(struct variable *variable);
