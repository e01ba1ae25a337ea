/* From an address to the source: the line, and the inlined calls that led there. */
#pragma once

#include "dwarf/instance.h"
#include "dwarf/source-frame.h"
#include "lib/hashmap.h"

/* The innermost first; the last is the function that has the symbol, or NULL. */
struct source_frames {
	VEC_FIELDS(struct source_frame);
};

/* Keeps what it has read, so that many addresses cost little. Start with only `debuginfo` set. */
struct symbolizer {
	struct debuginfo *debuginfo;
	struct arena arena;
	struct hashmap bodies; /* the address of a DIE to its instance */
};

/* Replaces @frames, which ends up empty if DWARF says nothing of @addr. */
struct error *symbolizer__frames_at(struct symbolizer *symbolizer, struct elf_addr addr,
				    struct source_frames *frames);
/* Leaves the debuginfo alone. */
void symbolizer__cleanup(struct symbolizer *symbolizer);

/* One symbolizer for each binary that is asked about. Start with it zeroed. */
struct symbolizer_set {
	struct hashmap by_dso;
};

/* A binary without DWARF gives no frames, and a note the first time. */
struct error *symbolizer_set__frames_at(struct symbolizer_set *set, struct dso *dso,
					struct elf_addr addr, struct source_frames *frames);
void symbolizer_set__cleanup(struct symbolizer_set *set);
