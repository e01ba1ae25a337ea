/*
 * In optimised code without statement rows, most instructions may have been moved away from
 * their statement. Calls and stores stay in order and run just when the source says, so they serve
 * as landmarks.
 */
#pragma once

#include "probe/place/place.h"

struct landmark {
	const struct insn *insn; /* NULL if the instruction is no landmark */
	bool is_inside;		 /* it belongs to the event's line or copy */
	/* What two landmarks share if they come from the same piece of source. */
	const struct instance *owner;
	struct position position;
	uint64_t target; /* what is called or stored to; 0 if that varies */
};

struct error *place__landmark(const struct place *event, const struct insn *insn,
			      struct landmark *ret);
bool landmark__repeats(const struct landmark *a, const struct landmark *b);
