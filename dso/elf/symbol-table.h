/*
 * Lookups in one array of ELF symbols, used in place. A kernel has 190,000 and most queries need a
 * handful, so nothing is sorted: each index is one pass, made when it is first needed.
 */
#pragma once

#include "dso/elf/elf-file.h"
#include "lib/address.h"

/* Symbols by hash. Heads and links are indices, which rise along a chain until 0 ends it. */
struct chains {
	uint32_t *heads;
	uint32_t *links;
	unsigned int bits;
};

struct large_symbol {
	uint64_t start, size;
	uint32_t index;
};

struct symbol_table {
	const Elf64_Sym *symbols;
	uint32_t count;
	struct bytes names;	    /* ends in a NUL */
	const uint16_t *versym;	    /* of .dynsym; otherwise NULL */
	VEC(const char *) versions; /* by the number in @versym */

	uint8_t *name_tags; /* a hash of the start of each name */
	unsigned int nr_name_scans;
	struct chains by_name, by_page;
	VEC(struct large_symbol) large;
	struct bytes cached; /* holds both chains if they were mapped */
};

struct index_list {
	VEC_FIELDS(uint32_t);
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. The table is left empty if the file has no such section. */
struct error *symbol_table__load(struct symbol_table *table, struct elf_file *file, uint32_t type);
/* Maps the indexes of a large table from the cache, or makes and stores them. */
struct error *symbol_table__use_cache(struct symbol_table *table, const struct elf_file *file);
void symbol_table__cleanup(struct symbol_table *table);

/* With any "@VERSION" that the table stores in it. */
const char *symbol_table__name(const struct symbol_table *table, uint32_t index);

/* These append in the table's order. A name matches up to its "@". */
struct error *symbol_table__named(struct symbol_table *table, const char *name, size_t len,
				  struct index_list *list);
/* The symbols that start in @range. */
struct error *symbol_table__starting_in(struct symbol_table *table, struct addr_range range,
					struct index_list *list);
/*
 * Symbols whose size reaches over @addr: those that start last, and perhaps some around them.
 * Large ones count only where no small one does, or @with_outer.
 */
struct error *symbol_table__covering(struct symbol_table *table, struct elf_addr addr,
				     bool with_outer, struct index_list *list);
