/* The functions that a glob matches, from DWARF and the symbol table. */
#pragma once

#include "dso/target.h"
#include "lib/arena.h"

struct function_row {
	const char *name, *binary;
	size_t binary_number;
	size_t nr_bodies, nr_inlined, nr_symbols;
};

/* Without DWARF, each symbol is a body. */
static inline size_t function_row__bodies(const struct function_row *row)
{
	return row->nr_bodies ?: row->nr_symbols;
}

struct function_listing {
	bool all;     /* go on after the first binary that has a match */
	bool mangled; /* C++ and Rust names */
	struct arena arena;
	VEC(struct function_row) rows; /* by name; one for each name in each binary */

	/* The binary at hand. */
	size_t binary_number;
	struct dso *dso;
	struct debuginfo *debuginfo; /* or NULL */
};

/* Start with only the two options set. @target must outlive the listing. */
struct error *function_listing__fill(struct function_listing *listing, struct target *target,
				     const char *glob);
/* Also serves SCOPED(function_listing). */
void function_listing__cleanup(struct function_listing *listing);
