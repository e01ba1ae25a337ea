/* The instructions that run just before and after a place, and which of them belong before it. */
#pragma once

#include "probe/place/place.h"
#include "value/replay.h"

/* Where the source has something, seen from the start of the place's line or call. */
enum order {
	ORDER_UNKNOWN,
	ORDER_EARLIER,
	ORDER_LATER, /* the line itself is later */
};

struct vicinity_step {
	enum order order;
	uint32_t line;	 /* in the place's copy; 0 if it has none there */
	bool is_inlined; /* it belongs to a call on that line */
};

/* One way to the place and on from it. Its steps are those of the replay. */
struct vicinity {
	const struct place *place;
	struct arena arena;
	struct replay replay;
	struct vicinity_step *steps;
	size_t len;
	size_t here;   /* the step of the place's instruction */
	size_t joined; /* the last step before that at which another way comes in, or 0 */
	size_t round;  /* in an unrolled loop, the step after the line's last store or call; else 0
			*/
};

struct error *vicinity__init(struct vicinity *vicinity, const struct place *place);
void vicinity__cleanup(struct vicinity *vicinity);

/* What @expr is at a later step, as the place can compute it. NULL if it cannot. */
struct error *vicinity__bring_back(const struct vicinity *vicinity, size_t step,
				   const struct expr **expr, struct arena *arena);
/* A way for the place to compute the low @size bytes of what @earlier gave at @step, or NULL. */
const struct expr *vicinity__find_value(const struct vicinity *vicinity, size_t step,
					const struct expr *earlier, uint32_t size,
					struct arena *arena);

struct loop {
	const struct block *head, *latch;
	const struct block
		*test; /* the latch, or the block before one that only prepares a round */
};

struct loop_list {
	VEC_FIELDS(struct loop);
};

/* Appends each way back to the head of a loop around the place. */
struct error *place__find_loops(const struct place *place, struct loop_list *list);
