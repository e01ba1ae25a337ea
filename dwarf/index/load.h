/* What every query of the index does: get a table, find entries in it, and turn them into DIEs. */
#pragma once

#include "dwarf/index/index.h"
#include "dwarf/index/match.h"
#include "dwarf/internal.h"

struct entry_list {
	VEC_FIELDS(uint32_t);
};

void glance__cleanup(struct glance *glance);
/* Whether a query may still be answered without the index of functions. See glance.h. */
bool index__may_glance(struct debuginfo *debuginfo);
struct error *index__catalog(struct debuginfo *debuginfo, struct catalog **ret);
/* Whether it is in memory, or has now been loaded from the cache. */
bool index__is_at_hand(struct debuginfo *debuginfo, enum index_part part);
/* From memory, else from the cache, else from a scan. */
struct error *index__table(struct debuginfo *debuginfo, enum index_part part,
			   const struct index_table **ret);
/* These append the entries that have any of @names, or that @pattern matches, in order. */
struct error *index_table__entries_of(const struct index_table *table,
				      const struct name_numbers *names, struct entry_list *list);
struct error *index_table__find(const struct index_table *table, const char *pattern,
				bool may_be_glob, struct entry_list *list);
struct error *index__append_die(struct debuginfo *debuginfo, const struct index_table *table,
				uint32_t entry, struct die_list *list);
