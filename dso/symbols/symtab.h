/* Symbols, from the fullest table that can be found. Never a PLT stub or a __pfx_ symbol. */
#pragma once

#include "dso/dso.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_IFUNC, /* the address is the resolver's */
	SYMBOL_DATA,
	SYMBOL_TLS,	  /* the address is an offset in the binary's thread-local block */
	SYMBOL_UNDEFINED, /* what a module imports */
};

struct symbol {
	const char *name;    /* without the version */
	const char *version; /* or NULL */
	struct elf_addr addr;
	uint64_t size; /* a function that states none reaches to the next symbol */
	enum symbol_kind kind;
	bool is_global;
	bool is_default_version;
};

struct symbol_list {
	VEC_FIELDS(struct symbol);
};

/* Appends the symbols called @name, in every version. "name@VERSION" picks one. */
struct error *dso__symbols_named(struct dso *dso, const char *name, struct symbol_list *list);
/* Whether a program or library only refers to @name, and leaves it to the dynamic linker. */
struct error *dso__imports(struct dso *dso, const char *name, bool *ret);
/* Appends the functions whose symbol matches the glob. */
struct error *dso__functions_matching(struct dso *dso, const char *glob, struct symbol_list *list);
/* Appends every symbol that starts at @addr: a function and its aliases. */
struct error *dso__symbols_starting_at(struct dso *dso, struct elf_addr addr,
				       struct symbol_list *list);
/* The same for each address of @range, in no particular order. The cost grows with its length. */
struct error *dso__symbols_starting_in(struct dso *dso, struct addr_range range,
				       struct symbol_list *list);
/*
 * Whether "NAME+OFFSET/@size" can mean @symbol. The kernel prints the distance to the next symbol,
 * which *@printed is set to, and other tools the size that the symbol states.
 */
struct error *dso__symbol_has_size(struct dso *dso, const struct symbol *symbol, uint64_t size,
				   uint64_t *printed, bool *ret);
/* Leaves those in @list for which that holds. */
struct error *dso__keep_symbols_of_size(struct dso *dso, struct symbol_list *list, uint64_t size,
					uint64_t *printed);
/* ERR_MISMATCH, for when no symbol of that name has the @wanted size. */
RETURNS_ERROR struct error *dso__size_differs(const struct dso *dso, const char *name,
					      uint64_t found, uint64_t wanted);
/* Appends the parts of @range that mapping symbols ("$d" and "$x") mark as data. */
struct error *dso__marked_data(struct dso *dso, struct addr_range range, struct range_list *list);
/* The best-named symbol that covers @addr. ret->name is NULL if there is none. */
struct error *dso__symbol_at(struct dso *dso, struct elf_addr addr, struct symbol *ret);
