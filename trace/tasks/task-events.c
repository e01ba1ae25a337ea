#include "trace/tasks/task-events.h"

#include <sys/ioctl.h>

#include "lib/clock.h"
#include "trace/kernel/advice.h"
#include "trace/kernel/perf-event.h"
#include "trace/tasks/perf-rings.h"
#include "trace/tasks/tasks.h"
#include "trace/tasks/tethers.h"

struct bound_event {
	int fd;
	size_t index;
};

/* The last sample that a ring passed on. */
struct last_sample {
	uint64_t event_id, task, time_ns;
	uint16_t type;
};

struct task_events {
	enum scope_kind scope;
	VEC(struct task_event) wanted;
	VEC(struct bound_event) bound;
	size_t buffer_size;
	struct perf_rings rings;
	struct last_sample *last; /* for each ring */
	struct tethers *tethers;
	bool inherits_by_thread;
	uint64_t nr_samples;
	/* Of the events and tethers that have been replaced. */
	uint64_t past_totals[USE_COUNT + 1];
	uint64_t renewed_ns;
	bool came_late;
	struct record_queue *queue; /* while collecting */
};

struct error *task_events__check_access(void)
{
	SCOPED(perf_rings) struct perf_rings rings = {};

	return perf_rings__open(&rings, perf_attr__for_reports(), 0);
}

/* Since Linux 5.13. Without it, the children of a traced process are patched too. */
static bool can_inherit_by_thread(void)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	SCOPED(error) struct error *err = NULL;
	SCOPED(fd) int fd = -1;

	attr.inherit = attr.inherit_thread = 1;
	err = perf_event__open(attr, 0, -1, &fd);
	return !err;
}

struct error *task_events__new(enum scope_kind scope, size_t buffer_size, struct task_events **ret)
{
	TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
	**ret = (struct task_events){
		.scope = scope,
		.buffer_size = buffer_size,
		.inherits_by_thread = scope == SCOPE_PROCESSES && can_inherit_by_thread(),
	};
	return NULL;
}

void task_events__delete(struct task_events *events)
{
	if (!events)
		return;
	tethers__delete(events->tethers);
	vec__for_each(bound, &events->bound)
		close(bound->fd);
	perf_rings__cleanup(&events->rings);
	vec__cleanup(&events->bound);
	vec__cleanup(&events->wanted);
	free(events->last);
	free(events);
}

struct error *task_events__add(struct task_events *events, struct task_event event)
{
	struct perf_event_attr attr = perf_attr__for_reports();

	if (event.use == USE_RECORD && !events->rings.len) {
		attr.watermark = 1;
		attr.wakeup_watermark = events->buffer_size / 4;
		TRY(perf_rings__open(&events->rings, attr, events->buffer_size));
		TRY_ALLOC(events->last = calloc(events->rings.len, sizeof(*events->last)));
	}
	return vec__push(&events->wanted, event);
}

/*
 * The kernel lets inherited events record only into the ring of one CPU. @ring is NULL for others.
 */
static struct error *task_events__open(struct task_events *events, const struct task_event *event,
				       pid_t tid, const struct perf_ring *ring)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	struct bound_event bound = { .index = event - events->wanted.items };

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = event->id;
	attr.disabled = attr.inherit = 1;
	attr.inherit_thread = events->inherits_by_thread;
	attr.sample_period = ring != NULL;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW;
	TRY(vec__reserve(&events->bound, 1));
	TRY(ring ? perf_ring__feed(ring, attr, tid, &bound.fd) :
		   perf_event__open(attr, tid, -1, &bound.fd));
	events->bound.items[events->bound.len++] = bound;
	if (event->filter && ioctl(bound.fd, PERF_EVENT_IOC_SET_FILTER, event->filter))
		return error__system(errno, "the kernel refused the filter '%s'", event->filter);
	return NULL;
}

static struct error *task_events__open_all(struct task_events *events, pid_t tid)
{
	vec__for_each(event, &events->wanted) {
		if (event->use != USE_RECORD)
			TRY(task_events__open(events, event, tid, NULL));
		array__for_each(ring, events->rings.items,
				event->use == USE_RECORD ? events->rings.len : 0)
			TRY(task_events__open(events, event, tid, ring));
	}
	return NULL;
}

static struct error *task_events__bind_thread(void *data, pid_t tid)
{
	SCOPED(error) struct error *err = task_events__open_all(data, tid);

	if (!err || err->errnum == ESRCH)
		return NULL;
	if (err->errnum == EMFILE)
		return error__hint(TAKE(err), "each thread takes descriptors; raise 'ulimit -Hn'");
	return explain_arming_failure(TAKE(err));
}

static void task_events__switch(const struct task_events *events, size_t first, enum event_use use,
				unsigned long request)
{
	vec__for_each_from(bound, &events->bound, first)
		if (events->wanted.items[bound->index].use == use)
			ioctl(bound->fd, request, 0);
}

/* Adds the hits of the first @nr_bound events to @totals, by their use. */
static struct error *task_events__count(const struct task_events *events, size_t nr_bound,
					uint64_t *totals)
{
	array__for_each(bound, events->bound.items, nr_bound) {
		uint64_t count;

		if (read(bound->fd, &count, sizeof(count)) != sizeof(count))
			return error__system(errno, "cannot read a perf event");
		totals[events->wanted.items[bound->index].use] += count;
	}
	return NULL;
}

/* Closing an event takes it from all who have inherited it. */
static struct error *task_events__drop(struct task_events *events, size_t nr_bound)
{
	TRY(task_events__count(events, nr_bound, events->past_totals));
	for (size_t i = 0; i < events->bound.len; i++) {
		if (i < nr_bound)
			close(events->bound.items[i].fd);
		else
			events->bound.items[i - nr_bound] = events->bound.items[i];
	}
	events->bound.len -= nr_bound;
	events->renewed_ns = clock__now_ns();
	return NULL;
}

struct error *task_events__bind(struct task_events *events, const struct pid_list *pids,
				bool replaces)
{
	SCOPED(tethers) struct tethers *replaced = replaces ? TAKE(events->tethers) : NULL;
	SCOPED(vec) VEC(uint64_t) ids = {};
	size_t first = events->bound.len;

	vec__for_each(event, &events->wanted)
		TRY(vec__push(&ids, event->id));
	if (!events->tethers)
		TRY(tethers__new(events->scope != SCOPE_PROCESSES, ids.items, ids.len,
				 &events->tethers));
	vec__for_each(pid, pids) {
		size_t own = events->bound.len;

		TRY(process__for_each_thread(*pid, task_events__bind_thread, events));
		/*
		 * Counting starts last and stops first, so that no hit at either end passes for
		 * lost.
		 */
		task_events__switch(events, own, USE_RECORD, PERF_EVENT_IOC_ENABLE);
		task_events__switch(events, own, USE_COUNT, PERF_EVENT_IOC_ENABLE);
		TRY(tethers__add(events->tethers, *pid));
	}
	events->came_late |= replaced && tethers__came_late(replaced);
	return replaces ? task_events__drop(events, first) : NULL;
}

void task_events__stop(struct task_events *events)
{
	task_events__switch(events, 0, USE_COUNT, PERF_EVENT_IOC_DISABLE);
	task_events__switch(events, 0, USE_RECORD, PERF_EVENT_IOC_DISABLE);
}

int task_events__fd(const struct task_events *events)
{
	int fd = events->tethers ? tethers__fd(events->tethers) : -1;

	return fd < 0 && events->rings.len ? events->rings.poll_fd : fd;
}

/*
 * A thread that began while the events were being bound has inherited them, and got its own too.
 * Each of its hits then comes twice in a row, from different events.
 */
static bool last_sample__is_repeated_by(const struct last_sample *last,
					const struct last_sample *next)
{
	return last->task == next->task && last->type == next->type &&
	       last->event_id != next->event_id;
}

static struct error *task_events__take_sample(void *data, const struct perf_ring *ring,
					      struct bytes bytes)
{
	const struct perf_event_header *header = (const void *)bytes.data;
	struct reader body = reader__at(bytes, sizeof(*header)), fields;
	struct task_events *events = data;
	struct last_sample sample, *last = &events->last[ring - events->rings.items];
	struct record record = { .cpu = ring->cpu };

	if (header->type != PERF_RECORD_SAMPLE)
		return NULL;
	events->nr_samples++;
	sample.task = reader__uint(&body, sizeof(uint64_t));
	record.pid = (pid_t)sample.task;
	record.time_ns = reader__uint(&body, sizeof(uint64_t));
	sample.event_id = reader__uint(&body, sizeof(uint64_t));
	record.data = reader__bytes(&body, reader__uint(&body, sizeof(uint32_t)));
	fields = reader__at(record.data, 0);
	sample.type = reader__uint(&fields, sizeof(uint16_t));
	sample.time_ns = record.time_ns;
	if (last_sample__is_repeated_by(last, &sample) &&
	    (last->time_ns > events->renewed_ns || sample.time_ns < events->renewed_ns))
		return NULL;
	*last = sample;
	return record_queue__push(events->queue, &record);
}

struct error *task_events__collect(struct task_events *events, struct record_queue *queue)
{
	if (events->tethers)
		TRY(tethers__keep_up(events->tethers));
	events->queue = queue;
	return perf_rings__read(&events->rings, task_events__take_sample, events);
}

uint64_t task_events__count_overflows(struct task_events *events)
{
	perf_rings__look(&events->rings);
	return events->rings.nr_overflows;
}

struct error *task_events__add_losses(const struct task_events *events,
				      struct tracer_losses *losses)
{
	uint64_t totals[USE_COUNT + 1], count;

	memcpy(totals, events->past_totals, sizeof(totals));
	TRY(task_events__count(events, events->bound.len, totals));
	count = MAX(totals[USE_RECORD], totals[USE_COUNT]);
	losses->lost += count - MIN(count, events->nr_samples);
	if (events->came_late || (events->tethers && tethers__came_late(events->tethers)))
		losses->missed_is_known = false;
	return NULL;
}
