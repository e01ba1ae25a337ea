/* Where a copy of a function is entered, once for each call. */
#pragma once

#include "probe/place/place.h"

/* Whether the copy only continues a call: a .part clone, or one that was inlined back. */
struct error *instance__continues_call(struct body *body, struct instance *instance, bool *ret);

/* @instance is NULL for a body without DWARF. Appends at least one place, if only a refused one. */
struct error *entries__find(struct body *body, struct instance *instance, struct place_list *list);
