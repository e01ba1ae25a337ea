/* The copies of functions in one body: a tree of scopes, read only as far as it is used. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/die.h"
#include "lib/arena.h"

/* A body, an inlined copy or a lexical block. */
struct scope {
	Dwarf_Die die;
	struct scope *parent;
	struct instance *instance; /* the one that it is, or is a block of */
	const struct addr_range
		*ranges; /* as listed, empty ones included; after scope__read_ranges() */
	size_t nr_ranges;
	struct scope **children; /* after scope__expand() */
	size_t nr_children;
	struct variable *variables; /* once they are asked for */
	size_t nr_variables;
	struct child_map *map; /* once one of many children is looked for */
};

/* One concrete copy of a function. */
struct instance {
	struct scope scope;
	struct instance *caller; /* NULL for a body */
	struct instance *body;
	struct unit *unit;
	struct arena *arena;
	unsigned int depth; /* of inlining */

	/* The rest is valid after instance__describe(). Files are NULL where unknown. */
	const char *name;
	Dwarf_Die origin; /* the same for all copies of one function in a unit */
	const char *decl_file, *call_file;
	uint32_t decl_line, decl_column, call_line, call_column;
	bool has_entry;
	bool entry_is_stated; /* by DW_AT_entry_pc; otherwise it is just where the code starts */
	struct elf_addr entry;
	uint32_t entry_view;
	struct addr_range lead_in; /* of a body: its first nops, if DWARF describes nothing there */
};

struct instance_list {
	VEC_FIELDS(struct instance *);
};

/* The body that @subprogram describes. Its whole tree lives in @arena. */
struct error *instance__new(struct debuginfo *debuginfo, Dwarf_Die *subprogram, struct arena *arena,
			    struct instance **ret);
/* Also describes its callers. Every function below gives described instances. */
struct error *instance__describe(struct instance *instance);

/* Makes @body start where its symbol does, if only nops lie between. See dso/symbols/lead-in.h. */
struct error *instance__take_lead_in(struct instance *body, struct dso *dso);

/* The copy in @body that @die describes. */
struct error *instance__find(struct instance *body, Dwarf_Die *die, struct instance **ret);
/* The innermost copy that holds the instruction at @addr; @body if none does. */
struct error *instance__at(struct instance *body, struct elf_addr addr, struct instance **ret);
/* Appends @root and the copies below it that touch @addr, callers first. */
struct error *instance__touching(struct instance *root, struct elf_addr addr,
				 struct instance_list *list);
/* Appends @root and every copy below it, callers first. */
struct error *instance__descendants(struct instance *root, struct instance_list *list);

/* Whether @inner is @outer or was inlined into it, however indirectly. */
bool instance__is_within(const struct instance *inner, const struct instance *outer);
bool instance__same_function(const struct instance *a, const struct instance *b);
/* Also true of two instances of one template. */
bool instance__same_source(const struct instance *a, const struct instance *b);
bool instance__has_code(const struct instance *instance);

enum trait {
	TRAIT_RESULT,
	TRAIT_EXTERNAL,
	TRAIT_VIRTUAL,
	TRAIT_THIS,
	TRAIT_ARTIFICIAL,      /* the compiler wrote it */
	TRAIT_ABSTRACT_ORIGIN, /* its function was also inlined or cloned */
	TRAIT_OWN_CONVENTION,  /* the compiler has changed how it is called */
	TRAIT_REGISTER_BASE,   /* its stack slots count from a register, and not from the CFA */
};

bool instance__has(struct instance *instance, enum trait trait);
/* The lines of its call and of its declaration, at a fraction of the cost of describing it. */
void instance__peek_lines(struct instance *instance, uint32_t *call_line, uint32_t *decl_line);

struct error *scope__read_ranges(struct scope *scope);
struct error *scope__expand(struct scope *scope);

struct scope_selection {
	struct scope **items;
	size_t len;
	VEC(struct scope *) own;
};

static inline void scope_selection__cleanup(struct scope_selection *selection)
{
	vec__cleanup(&selection->own);
}

/* In order, at least the children that touch @addr, and those without ranges that hold anything. */
struct error *scope__children_near(struct scope *scope, struct elf_addr addr,
				   struct scope_selection *ret);
bool scope__contains(const struct scope *scope, struct elf_addr addr);
/* Also true at the end of a range, where a statement without instructions may lie. */
bool scope__touches(const struct scope *scope, struct elf_addr addr);

/* Units can spell one file differently, so a path that ends in the other is the same. */
bool same_source_file(const char *a, const char *b);
const struct language *unit__language(const struct unit *unit);
const struct language *die_language(Dwarf_Die *die);
bool unit__is_c(const struct unit *unit);
bool unit__is_cplusplus(const struct unit *unit);
bool unit__is_gcc_lto(const struct unit *unit);
