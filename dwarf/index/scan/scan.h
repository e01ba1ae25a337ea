/* Builds the index straight from the DWARF sections, on all CPUs. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/index/table.h"

/* With @only_at, indexes just the units that may have code there, and nothing if they are many. */
struct error *scan__build(struct debuginfo *debuginfo, enum index_part part,
			  const struct elf_addr *only_at, struct index_table *ret);

/* Whether a function or type of this DW_LANG can qualify the names in it. */
bool language_has_scopes(uint64_t language);
