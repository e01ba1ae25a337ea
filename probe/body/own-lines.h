/* Instructions as lines of one copy's own source: what was inlined into it counts as its call. */
#pragma once

#include "dwarf/source-frame.h"
#include "probe/body/body.h"

/* Whether @inner is @copy, or a split-off part of its function that was inlined back into it. */
bool copy__is_made_of(const struct instance *copy, const struct instance *inner);
/* The outermost copy that is made of @inner. */
struct instance *copy__whole(struct instance *inner);
/*
 * After body__read_lines(). The line is 0 if unknown, and the function NULL if the instruction is
 * not the copy's. @copy may be NULL.
 */
struct error *copy__line_at(struct body *body, struct instance *copy, struct elf_addr addr,
			    struct source_frame *ret);
