#include "tools/dwprobe/live-counts.h"

#include <inttypes.h>

#include "lib/clock.h"

#define REFRESH_NS (500 * NS_PER_MS)

void live_counts__cleanup(struct live_counts *live)
{
	tracer__delete(TAKE(live->tracer));
	executions__delete(TAKE(live->executions));
}

static uint64_t count_site(const void *tracer, size_t site_number)
{
	return tracer__count(tracer, site_number);
}

static struct error *live_counts__update(struct live_counts *live)
{
	TRY(executions__update(live->executions, count_site, live->tracer));
	return annotation__calc_percent(live->annotation);
}

struct error *live_counts__prepare(struct live_counts *live)
{
	TRY(executions__new(live->annotation, &live->executions));
	TRY(executions__check(executions__plan(live->executions)));
	TRY(tracing__new_tracer(live->cli, live->tracing, executions__plan(live->executions),
				(struct tracer_options){ .summary = &plain_summary },
				&live->tracer));
	TRY(executions__bind(live->executions, tracer__plan(live->tracer)));
	return live_counts__update(live);
}

static struct error *live_counts__refresh(void *data)
{
	struct live_counts *live = data;
	bool is_due = clock__now_ns() - live->updated_ns >= REFRESH_NS;

	if (is_due) {
		TRY(tracer__recount(live->tracer));
		TRY(live_counts__update(live));
		live->updated_ns = clock__now_ns();
	}
	return browser__poll(live->browser, is_due, &live->quit);
}

struct error *live_counts__run(struct live_counts *live)
{
	struct consumer consumer = { .sink.data = live,
				     .batch_done = live->browser ? live_counts__refresh : NULL,
				     .stop = &live->quit };
	struct tracer_losses losses;

	TRY(tracing__run(live->cli, live->tracing, live->tracer, &consumer));
	vec__last(&live->annotation->events)->grade |= tracing__doubt(live->tracer).grade;
	TRY(live_counts__update(live));
	losses = tracer__losses(live->tracer);
	live_counts__cleanup(live);
	if (!losses.lost && !losses.missed)
		return NULL;
	return annotation__note(live->annotation,
				"the counts are not exact: %" PRIu64 " hits were lost or missed",
				losses.lost + losses.missed);
}
