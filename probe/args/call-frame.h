/* The number that tells one call of a function from all others that are under way. */
#pragma once

#include "probe/place/place.h"

/*
 * What gives that number before @insn, where the probe of @place stands; NULL if nothing does.
 * It is the canonical frame address or, in Go, a number that stays the same when the stack moves.
 */
struct error *place__call_frame(const struct place *place, const struct insn *insn,
				struct arena *arena, const struct expr **ret);

/* Whether the unwind tables claim a frame before @insn, where the function has none. */
struct error *body__lacks_described_frame(struct body *body, const struct insn *insn,
					  struct arena *arena, bool *ret);

/* The frame address at a function's first instruction, at a return and at a tail call. */
const struct expr *arch__outer_frame(const struct arch *arch, struct arena *arena);

/* Where @pointer, a value from the entry, points by now: Go moves stacks. NULL without memory. */
const struct expr *body__move_pointer(const struct body *body, const struct expr *pointer,
				      struct arena *arena);
/* *ret is NULL outside Go. */
struct error *body__goroutine_id(struct body *body, struct arena *arena, const struct expr **ret);
