/* What the unwind tables say about functions: their bounds, and where exceptions land. */
#pragma once

#include "dso/dso.h"

struct frame_entry {
	struct elf_addr start;
	struct elf_addr record;
};

struct frame_table {
	bool loaded;
	struct elf_addr header;		 /* .eh_frame_hdr */
	struct bytes sorted;		 /* its search table */
	VEC(struct frame_entry) entries; /* our own, where the linker made none */
};

struct frame_info {
	struct addr_range range; /* empty if no record covers the address */
	struct elf_addr lsda;	 /* the table of call sites, or 0 */
	bool starts_in_frame;	 /* so it is no function, but a cold part of one */
};

struct landing_pad {
	struct addr_range calls;
	struct elf_addr pad;
};

struct landing_pad_list {
	VEC_FIELDS(struct landing_pad);
};

struct error *dso__frame_at(struct dso *dso, struct elf_addr addr, struct frame_info *ret);
/* Appends the frame's landing pads. *@understood tells whether the whole table could be read. */
struct error *dso__landing_pads(struct dso *dso, const struct frame_info *frame,
				struct landing_pad_list *list, bool *understood);
