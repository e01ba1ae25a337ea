/*
 * Answers the first query of a large file from the few units that matter, and so spares it the wait
 * for the index. Each gives a table that holds all that the index would give for that question, or
 * NULL where the index is at hand, is needed or is the better buy.
 */
#pragma once

#include "dwarf/index/load.h"

const struct index_table *index__glance_for(struct debuginfo *debuginfo, const char *pattern);
const struct index_table *index__glance_around(struct debuginfo *debuginfo, struct elf_addr addr);
/* For @units of the catalog, in order. */
const struct index_table *index__glance_into(struct debuginfo *debuginfo,
					     const struct node_list *units);
