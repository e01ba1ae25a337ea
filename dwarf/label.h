/* The labels of a function: its own, and not those of what was inlined into it. */
#pragma once

#include "dwarf/die.h"

struct label {
	const char *name; /* or NULL */
	uint32_t line;
	struct elf_addr addr; /* 0 if it has none */
};

struct label_list {
	VEC_FIELDS(struct label);
};

struct error *die_find_label(Dwarf_Die *function, const char *name, struct label *ret, bool *found);
/* Appends them all. */
struct error *die_list_labels(Dwarf_Die *function, struct label_list *list);
