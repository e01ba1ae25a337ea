/* Finds the one entry of .debug_frame that an address needs, and shows libdw only that. */
#pragma once

#include "dwarf/debuginfo.h"
#include "lib/strbuf.h"

struct cfi_span {
	struct addr_range range;
	uint64_t offset; /* of its FDE */
};

/* .debug_frame, and a window of the FDE that was last asked for. A zeroed one is ready. */
struct cfi_table {
	VEC(struct cfi_span) spans;
	size_t nr_lookups;
	struct window_image *image;
	Dwarf *window;
	struct strbuf shown;
	struct addr_range shown_range;
};

/* What .debug_frame says of @addr, valid until the next call. *ret is NULL if nothing. */
struct error *cfi_table__at(struct cfi_table *table, struct debuginfo *debuginfo,
			    struct elf_addr addr, Dwarf_CFI **ret);
void cfi_table__cleanup(struct cfi_table *table);
