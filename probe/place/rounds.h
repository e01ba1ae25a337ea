/*
 * Without statement rows, the rounds of an unrolled loop look like one run of a line or inlined
 * call.
 */
#pragma once

#include "probe/evidence/evidence.h"
#include "probe/place/place.h"

/* Adds a place for each later round to those of one event, and says whether its code repeats. */
struct error *rounds__add(struct place_list *list, const struct survey *survey, bool *repeats);
