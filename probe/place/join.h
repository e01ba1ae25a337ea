/*
 * A statement without instructions shares its address with whatever follows. If a jump lands on
 * that address, it may land after the statement, and DWARF does not say. This infers it from the
 * loops, the inlining and the columns of the statements.
 */
#pragma once

#include "probe/place/place.h"

/*
 * Clears the item of @passes for each edge into @place's block that skips the place. Gives the
 * reason to refuse it with if the others cannot be probed, and may set the place's caveat.
 */
struct error *place__find_passing_edges(struct place *place, bool *passes, enum refusal *reason);
