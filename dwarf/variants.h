/* Records that hold one of several others, as Rust's enums do. */
#pragma once

#include "dwarf/type.h"

/*
 * @part is a DW_TAG_variant_part. *ret stays as it is unless a probe can tell its variants apart.
 */
struct error *type_table__read_variants(struct type_table *table, Dwarf_Die *part,
					struct view **ret);
