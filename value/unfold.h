/* From a type of the debuginfo, which may lead to itself, to the finite one that a plan keeps. */
#pragma once

#include "lib/hashmap.h"
#include "value/type.h"

/* The largest object that is recorded whole, in bytes. */
#define MAX_RECORD_SIZE 256

/* Start with only `arena` set, which takes the copies. */
struct unfolder {
	struct arena *arena;
	struct hashmap copies;
};

/*
 * The copy has what an object holds, and as much of what its views lead to as a probe can afford.
 * Without @with_views, it has only members.
 */
struct error *unfolder__copy(struct unfolder *unfolder, struct type *type, bool with_views,
			     struct type **ret);
void unfolder__cleanup(struct unfolder *unfolder);
