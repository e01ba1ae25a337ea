/* Without statement rows, the rounds of an unrolled loop look like one run of a line or inlined
 * call. */
#pragma once

#include "probe/place/place.h"

/*
 * The places from @first on are those of one event. Appends one for each later round that can be
 * shown to be one, and gives them all a caveat if the code repeats.
 */
struct error *rounds__add(struct place_list *list, size_t first);
