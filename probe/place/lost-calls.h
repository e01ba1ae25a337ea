/*
 * An inlined call that the compiler folds away, or a recursion that it makes a loop, leaves no copy
 * to probe. Only the caller's source still has the call.
 */
#pragma once

#include "probe/place/place.h"

/* Lowers the grade of each place in @list that such a call would have passed. */
struct error *place_list__doubt_lost_calls(struct place_list *list);
