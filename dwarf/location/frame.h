/* Call frame information: where a function's frame is at each instruction. */
#pragma once

#include "dwarf/location/debug-frame.h"
#include "value/location.h"

/* Start with the first two set; @debuginfo may be NULL. The tables are opened on first use. */
struct frames {
	struct dso *dso;
	struct debuginfo *debuginfo;
	Dwarf_CFI *eh_frame;
	bool opened;
	struct cfi_table debug_frame;
};

/* The canonical frame address: the stack pointer before the call. UNAVAIL_NO_FRAME if unknown. */
struct error *frames__cfa(struct frames *frames, struct elf_addr addr, struct arena *arena,
			  struct value *ret);
void frames__cleanup(struct frames *frames);
