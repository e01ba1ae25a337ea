/* Where a copy of a function is left, once for each call. */
#pragma once

#include "probe/place/place.h"

/*
 * A body gets the instructions that leave it or, with @by_return_probe, a kretprobe or uretprobe.
 * Appends at least one place for a copy that can be left, if only a refused one. @instance is NULL
 * without DWARF.
 */
struct error *exits__find(struct body *body, struct instance *instance, bool by_return_probe,
			  struct place_list *list);
