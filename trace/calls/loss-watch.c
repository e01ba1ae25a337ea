#include "trace/calls/loss-watch.h"

#include "lib/clock.h"

void loss_watch__cleanup(struct loss_watch *watch)
{
	vec__cleanup(&watch->periods);
}

struct error *loss_watch__look(struct loss_watch *watch)
{
	uint64_t from_ns = watch->looked_at_ns, before = watch->lost;

	watch->looked_at_ns = clock__now_ns();
	TRY(tracer__count_overflows(watch->tracer, &watch->lost));
	if (watch->lost == before)
		return NULL;
	return vec__push(&watch->periods, (struct lossy_period){ from_ns, clock__now_ns() });
}

struct error *loss_watch__judge(struct loss_watch *watch, uint64_t time_ns, enum loss_verdict *ret)
{
	struct lossy_period *first;

	if (time_ns >= watch->looked_at_ns)
		TRY(loss_watch__look(watch));
	*ret = LOSS_NONE;
	first = watch->periods.items;
	while (watch->periods.len && first->to_ns < time_ns) {
		memmove(first, first + 1, --watch->periods.len * sizeof(*first));
		*ret = LOSS_BEFORE;
	}
	if (watch->periods.len && first->from_ns <= time_ns)
		*ret = LOSS_AROUND;
	return NULL;
}
