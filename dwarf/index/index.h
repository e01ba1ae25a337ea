/* Every whole-program lookup. Results are appended, in an order that never depends on the cache. */
#pragma once

#include "dso/symbols/symtab.h"
#include "dwarf/debuginfo.h"
#include "lib/hashmap.h"
#include "lib/suggest.h"

/* For debuginfo__new(). It is filled as queries need it. NULL when memory runs out. */
struct index *index__new(void);
void index__delete(struct index *index);

/* Lets an index that has made no glance use the tables that @lender has, which must outlive it. */
void index__borrow(struct index *index, const struct index *lender);
/* Says that the index is worth building at once, since many lookups will follow. */
void index__expect_many(struct debuginfo *debuginfo);

/* One concrete copy of a function. */
struct function_copy {
	Dwarf_Die die;	/* a subprogram with code, or an inlined_subroutine */
	Dwarf_Die body; /* the subprogram whose code holds it; for a subprogram, itself */
};

struct copy_list {
	VEC_FIELDS(struct function_copy);
};

struct die_list {
	VEC_FIELDS(Dwarf_Die);
};

struct unit_list {
	VEC_FIELDS(struct unit *);
};

/*
 * The copies that @pattern names: a name or a glob, bare, partly or fully qualified, with or
 * without template arguments, or a mangled name. A parameter list picks one overload.
 * Copies in dropped code are included.
 */
struct error *index__find_functions(struct debuginfo *debuginfo, const char *pattern,
				    struct copy_list *list);

/* The units that can hold a copy of a function from one source file. */
struct unit_set {
	bool is_narrow; /* where units borrow each other's descriptions, all can */
	struct hashmap roots;
	const struct index_table *table;
};

/* Fills a zeroed set. @units come from index__find_units(). */
struct error *unit_set__init(struct unit_set *set, struct debuginfo *debuginfo,
			     const struct unit_list *units);
bool unit_set__may_have_code_at(const struct unit_set *set, const struct debuginfo *debuginfo,
				struct elf_addr addr);
/* As index__find_functions(). @units may be NULL. */
struct error *index__find_functions_in(struct debuginfo *debuginfo, const char *pattern,
				       const struct unit_set *units, struct copy_list *list);

static inline void unit_set__cleanup(struct unit_set *set)
{
	hashmap__cleanup(&set->roots);
}

/* The function symbols whose demangled names match, by the same rules. Needs no DWARF. */
struct error *index__find_mangled_symbols(struct dso *dso, const char *pattern,
					  struct symbol_list *list);

struct function_summary {
	const char *name; /* as index__function_name() gives it; overloads repeat it */
	size_t nr_bodies, nr_inlined;
};

struct summary_list {
	VEC_FIELDS(struct function_summary);
};

/* Counts the live copies that index__find_functions() would give, in no particular order. */
struct error *index__list_functions(struct debuginfo *debuginfo, const char *pattern,
				    struct summary_list *list);
/* The subprograms with live code at @addr; several where the linker folded them. */
struct error *index__bodies_at(struct debuginfo *debuginfo, struct elf_addr addr,
			       struct die_list *list);
/*
 * The same from a scan of only the units there, where that spares building the index. It finds
 * nothing otherwise, nor after the first few calls.
 */
struct error *index__glance_at(struct debuginfo *debuginfo, struct elf_addr addr,
			       struct die_list *list);
/* The name of a copy as `funcs` prints it: qualified, without parameters. NULL if it has none. */
struct error *index__function_name(struct debuginfo *debuginfo, Dwarf_Die *copy, const char **ret);
struct error *index__suggest_functions(struct debuginfo *debuginfo,
				       struct suggestions *suggestions);

/* The units whose line tables list a file for which unit__file_matches() holds. */
struct error *index__find_units(struct debuginfo *debuginfo, const char *typed,
				struct unit_list *list);
/* The last part of each source file's path. The names live as long as @debuginfo. */
struct error *index__list_file_names(struct debuginfo *debuginfo, struct string_list *list);
struct error *index__suggest_files(struct debuginfo *debuginfo, struct suggestions *suggestions);

/* Definitions of variables outside functions, by bare or qualified name. */
struct error *index__find_variables(struct debuginfo *debuginfo, const char *name,
				    struct die_list *list);
/* The same for structs, classes, unions and enums. */
struct error *index__find_tags(struct debuginfo *debuginfo, const char *name,
			       struct die_list *list);
/* Full definitions for a struct, class, union or enum that one unit only declares. */
struct error *index__find_definitions(struct debuginfo *debuginfo, Dwarf_Die *declaration,
				      struct die_list *list);
