/* Warns of the paths without a statement row for which lost-rows.h finds no place. */
#pragma once

#include "probe/place/place.h"

/*
 * The places from @first on are those of one event, of which the inlined call @callee is a part.
 * Gives them a caveat if a statement of that call can run without passing any of them.
 */
struct error *place_list__note_bypass(struct place_list *list, size_t first,
				      struct instance *callee);
