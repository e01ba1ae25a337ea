#include "trace/tasks/tethers.h"

#include "lib/clock.h"
#include "trace/kernel/perf-event.h"
#include "trace/tasks/perf-rings.h"
#include "trace/tasks/record-queue.h"
#include "trace/tasks/tasks.h"

#define RING_SIZE (256u << 10)

struct fd_list {
	VEC_FIELDS(int);
};

struct anchor_task {
	pid_t tid;
	uint64_t anchored_ns; /* UINT64_MAX if that failed */
	bool may_swap; /* it started a task, or was started by one, before that had its anchor */
	struct fd_list fds;
};

struct anchors {
	VEC(uint64_t) ids;
	struct fd_list fds;
	struct perf_rings rings;
	struct record_queue reports;
	VEC(struct anchor_task) tasks; /* that live */
	bool must_watch, came_late;
};

static void fd_list__cleanup(struct fd_list *list)
{
	vec__for_each(fd, list)
		close(*fd);
	vec__cleanup(list);
}

static struct error *fd_list__open(struct fd_list *list, struct perf_event_attr attr, pid_t tid)
{
	TRY(vec__reserve(list, 1));
	TRY(perf_event__open(attr, tid, -1, &list->items[list->len]));
	list->len++;
	return NULL;
}

static struct error *anchors__forbid_swaps(void *data, pid_t tid)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	struct anchors *anchors = data;
	SCOPED(error) struct error *err = NULL;

	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	err = fd_list__open(&anchors->fds, attr, tid);
	/* An event that is not inherited at least keeps this task's own children from swapping. */
	if (err && err->errnum == EINVAL) {
		anchors->must_watch = true;
		error__delete(err);
		err = fd_list__open(&anchors->fds, perf_attr__for_reports(), tid);
	}
	return err && err->errnum != ESRCH ? TAKE(err) : NULL;
}

static struct error *anchors__watch(struct anchors *anchors, pid_t pid)
{
	struct perf_event_attr attr = perf_attr__for_reports();

	attr.watermark = attr.wakeup_watermark = 1;
	TRY(perf_rings__open(&anchors->rings, attr, RING_SIZE));
	attr.task = attr.inherit = 1;
	TRY(vec__reserve(&anchors->fds, anchors->rings.len));
	vec__for_each(ring, &anchors->rings) {
		TRY(perf_ring__feed(ring, attr, pid, &anchors->fds.items[anchors->fds.len]));
		anchors->fds.len++;
	}
	return NULL;
}

struct error *anchors__new(pid_t pid, bool with_children, const uint64_t *ids, size_t nr_ids,
			   struct anchors **ret)
{
	SCOPED(anchors) struct anchors *anchors = calloc(1, sizeof(*anchors));

	TRY_ALLOC(anchors);
	array__for_each(id, ids, nr_ids)
		TRY(vec__push(&anchors->ids, *id));
	TRY(process__for_each_thread(pid, anchors__forbid_swaps, anchors));
	/* Threads share their breakpoints, which the events of the first ones keep in place. */
	if (anchors->must_watch && with_children)
		TRY(anchors__watch(anchors, pid));
	*ret = TAKE(anchors);
	return NULL;
}

void anchors__delete(struct anchors *anchors)
{
	if (!anchors)
		return;
	vec__for_each(task, &anchors->tasks)
		fd_list__cleanup(&task->fds);
	fd_list__cleanup(&anchors->fds);
	perf_rings__cleanup(&anchors->rings);
	record_queue__cleanup(&anchors->reports);
	vec__cleanup(&anchors->tasks);
	vec__cleanup(&anchors->ids);
	free(anchors);
}

int anchors__fd(const struct anchors *anchors)
{
	return anchors->rings.len ? anchors->rings.poll_fd : -1;
}

static struct anchor_task *anchors__find(const struct anchors *anchors, pid_t tid)
{
	vec__for_each(task, &anchors->tasks)
		if (task->tid == tid)
			return task;
	return NULL;
}

static struct error *anchors__on_fork(struct anchors *anchors, pid_t tid, pid_t parent_tid,
				      uint64_t time_ns)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .disabled = 1 };
	struct anchor_task *parent = anchors__find(anchors, parent_tid), *task;
	bool may_swap = parent && parent->anchored_ns > time_ns;

	if (may_swap)
		parent->may_swap = true;
	TRY(vec__push(&anchors->tasks, (struct anchor_task){ tid, UINT64_MAX, may_swap, {} }));
	task = vec__last(&anchors->tasks);
	vec__for_each(id, &anchors->ids) {
		SCOPED(error) struct error *err = NULL;

		attr.config = *id;
		err = fd_list__open(&task->fds, attr, tid);
		if (err)
			return NULL;
	}
	task->anchored_ns = clock__now_ns();
	return NULL;
}

static void anchors__on_exit(struct anchors *anchors, pid_t tid, uint64_t time_ns)
{
	struct anchor_task *ended = anchors__find(anchors, tid);

	if (!ended)
		return;
	vec__for_each(task, &anchors->tasks)
		anchors->came_late |= task != ended && ended->may_swap && task->may_swap &&
				      task->anchored_ns > time_ns;
	fd_list__cleanup(&ended->fds);
	*ended = anchors->tasks.items[--anchors->tasks.len];
}

static struct error *anchors__apply(void *data, const struct record *report)
{
	const struct perf_event_header *header = (const void *)report->data.data;
	/* After the IDs of the two processes come those of the two threads. */
	struct reader body = reader__at(report->data, sizeof(*header) + 2 * sizeof(uint32_t));
	pid_t tid = (pid_t)reader__uint(&body, sizeof(uint32_t));
	pid_t parent_tid = (pid_t)reader__uint(&body, sizeof(uint32_t));
	struct anchors *anchors = data;

	if (header->type == PERF_RECORD_FORK)
		return anchors__on_fork(anchors, tid, parent_tid, report->time_ns);
	if (header->type == PERF_RECORD_EXIT)
		anchors__on_exit(anchors, tid, report->time_ns);
	return NULL;
}

struct error *anchors__keep_up(struct anchors *anchors)
{
	/* What led to a report from before this time is in the rings by now. */
	uint64_t now = clock__now_ns();

	TRY(perf_rings__read(&anchors->rings, perf_report__enqueue, &anchors->reports));
	return record_queue__drain(&anchors->reports, now, anchors__apply, anchors);
}

bool anchors__came_late(const struct anchors *anchors)
{
	return anchors->came_late || anchors->rings.nr_overflows;
}
