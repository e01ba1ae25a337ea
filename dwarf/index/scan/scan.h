/* Builds the index straight from the DWARF sections, on all CPUs. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/index/table.h"
#include "lib/graph.h"

/* The units of the main file and the dwz file, numbered as a table has them, and not yet read. */
struct catalog;

struct error *catalog__new(struct debuginfo *debuginfo, struct catalog **ret);
void catalog__delete(struct catalog *catalog);
/*
 * Whether each unit holds all of its own description, so that what a search does not find in a unit
 * is not there. That rules out LTO, dwz, split DWARF, type units and Go. The first call finds out.
 */
bool catalog__is_searchable(struct catalog *catalog);
/* These fill @units with a superset, in order. Those that .debug_aranges does not rule out: */
struct error *catalog__units_at(const struct catalog *catalog, struct elf_addr addr,
				struct node_list *units);
/*
 * Those of a searchable catalog in which something is called @word, perhaps with template
 * arguments. *@is_known is false if the word is too common to be worth a search.
 */
struct error *catalog__units_naming(const struct catalog *catalog, const char *word,
				    struct node_list *units, bool *is_known);
/* The unit of the main .debug_info that holds @offset; one more than the last if there is none. */
uint32_t catalog__unit_at(const struct catalog *catalog, uint64_t offset);
/* The share of the DWARF that @units hold, from 0 to 1. */
double catalog__share(const struct catalog *catalog, const struct node_list *units);

/*
 * With @only, indexes just those units, and nothing if one of them is split. INDEX_FILES needs the
 * table of functions or a searchable catalog.
 */
struct error *scan__build(struct debuginfo *debuginfo, enum index_part part,
			  const struct node_list *only, struct index_table *ret);

/* Whether a function or type of this DW_LANG can qualify the names in it. */
bool language_has_scopes(uint64_t language);
