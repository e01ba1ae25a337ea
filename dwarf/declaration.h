/*
 * What a name means outside a function's own variables: in its classes, its namespaces, or any
 * unit.
 */
#pragma once

#include "dwarf/index/index.h"
#include "dwarf/instance.h"

enum declared {
	DECLARED_VARIABLE = 1 << 0, /* also a static member */
	DECLARED_ENUMERATOR = 1 << 1,
	DECLARED_TAG = 1 << 2, /* a struct, class, union or enum */
	DECLARED_TYPEDEF = 1 << 3,
	DECLARED_TYPE = DECLARED_TAG | DECLARED_TYPEDEF,
};

struct declaration {
	enum declared kind; /* 0 if there is none */
	Dwarf_Die die;
	Dwarf_Die enumeration; /* of an enumerator */
};

/* The function, then the classes and namespaces around it, and last its unit. */
struct error *instance__enclosing(struct instance *instance, struct die_list *list);
/*
 * Looks for one of @kinds in @scope, and in what that inherits or takes in. @name may be qualified.
 */
struct error *die_find_declaration(Dwarf_Die *scope, const char *name, enum declared kinds,
				   struct declaration *ret);
/* The same in each unit until one has it, which reads them all if none does. */
struct error *debuginfo__find_declaration(struct debuginfo *debuginfo, const char *name,
					  enum declared kinds, struct declaration *ret);
/*
 * Moves from the declaration of a variable in a class or namespace to where it is defined, if it
 * is.
 */
struct error *debuginfo__define_variable(struct debuginfo *debuginfo, Dwarf_Die *die);
/* False unless the variable's location is one link-time address. */
bool die_static_address(Dwarf_Die *die, struct elf_addr *ret);
