/*
 * A C++ compiler makes up to three functions of one destructor: D0 deletes the object, D1 destroys
 * it whole, and D2 leaves out its virtual bases. Each may hand the work on to a later one.
 */
#pragma once

#include "probe/place/copies.h"
#include "probe/place/place.h"

/* Removes the copies that hand on to another of @list, so that one destruction is one call. */
struct error *found_copies__drop_delegating(struct found_copies *list);
/* The same for the entries among @list, which a line that declares a destructor gives. */
struct error *place_list__drop_delegating(struct place_list *list);
