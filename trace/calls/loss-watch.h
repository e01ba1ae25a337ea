/*
 * Tells when records were lost, for readers that put hits together. The kernel only counts losses,
 * so all the time between two looks at a count that has grown is in doubt.
 */
#pragma once

#include "trace/tracer.h"

struct lossy_period {
	uint64_t from_ns, to_ns;
};

/* Start with the tracer set and the rest zeroed. */
struct loss_watch {
	struct tracer *tracer;
	uint64_t looked_at_ns, lost;
	VEC(struct lossy_period) periods; /* that no hit has passed yet */
};

/* Looking often keeps the periods short. */
struct error *loss_watch__look(struct loss_watch *watch);

enum loss_verdict {
	LOSS_NONE,
	LOSS_BEFORE, /* since the hit that was judged last */
	LOSS_AROUND,
};

/* For each hit in turn. */
struct error *loss_watch__judge(struct loss_watch *watch, uint64_t time_ns, enum loss_verdict *ret);
/* Also serves SCOPED(loss_watch). */
void loss_watch__cleanup(struct loss_watch *watch);
