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

struct tether_task {
	pid_t tid;
	uint64_t tethered_ns; /* UINT64_MAX if that failed */
	bool may_swap; /* it started a task, or was started by one, before that had its tether */
	struct fd_list fds;
};

struct tethers {
	VEC(uint64_t) ids;
	struct fd_list fds;
	struct perf_rings rings;
	struct record_queue reports;
	VEC(struct tether_task) tasks; /* that live */
	bool with_children, must_watch, came_late;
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

static struct error *tethers__forbid_swaps(void *data, pid_t tid)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	struct tethers *tethers = data;
	SCOPED(error) struct error *err = NULL;

	attr.inherit = 1;
	attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
	err = fd_list__open(&tethers->fds, attr, tid);
	/* An event that is not inherited at least keeps this task's own children from swapping. */
	if (err && err->errnum == EINVAL) {
		tethers->must_watch = true;
		error__delete(err);
		err = fd_list__open(&tethers->fds, perf_attr__for_reports(), tid);
	}
	return err && err->errnum != ESRCH ? TAKE(err) : NULL;
}

static struct error *tethers__watch(void *data, pid_t tid)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	struct tethers *tethers = data;

	attr.watermark = attr.wakeup_watermark = 1;
	if (!tethers->rings.len)
		TRY(perf_rings__open(&tethers->rings, attr, RING_SIZE));
	attr.task = attr.inherit = 1;
	TRY(vec__reserve(&tethers->fds, tethers->rings.len));
	vec__for_each(ring, &tethers->rings) {
		SCOPED(error)
		struct error *err =
			perf_ring__feed(ring, attr, tid, &tethers->fds.items[tethers->fds.len]);

		if (err)
			return err->errnum == ESRCH ? NULL : TAKE(err);
		tethers->fds.len++;
	}
	return NULL;
}

struct error *tethers__new(bool with_children, const uint64_t *ids, size_t nr_ids,
			   struct tethers **ret)
{
	SCOPED(tethers) struct tethers *tethers = calloc(1, sizeof(*tethers));

	TRY_ALLOC(tethers);
	tethers->with_children = with_children;
	array__for_each(id, ids, nr_ids)
		TRY(vec__push(&tethers->ids, *id));
	*ret = TAKE(tethers);
	return NULL;
}

struct error *tethers__add(struct tethers *tethers, pid_t pid)
{
	TRY(process__for_each_thread(pid, tethers__forbid_swaps, tethers));
	/* Threads share their breakpoints, which the events of the first ones keep in place. */
	return tethers->must_watch && tethers->with_children ?
		       process__for_each_thread(pid, tethers__watch, tethers) :
		       NULL;
}

void tethers__delete(struct tethers *tethers)
{
	if (!tethers)
		return;
	vec__for_each(task, &tethers->tasks)
		fd_list__cleanup(&task->fds);
	fd_list__cleanup(&tethers->fds);
	perf_rings__cleanup(&tethers->rings);
	record_queue__cleanup(&tethers->reports);
	vec__cleanup(&tethers->tasks);
	vec__cleanup(&tethers->ids);
	free(tethers);
}

int tethers__fd(const struct tethers *tethers)
{
	return tethers->rings.len ? tethers->rings.poll_fd : -1;
}

static struct tether_task *tethers__find(const struct tethers *tethers, pid_t tid)
{
	vec__for_each(task, &tethers->tasks)
		if (task->tid == tid)
			return task;
	return NULL;
}

static struct error *tethers__on_fork(struct tethers *tethers, pid_t tid, pid_t parent_tid,
				      uint64_t time_ns)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .disabled = 1 };
	struct tether_task *parent = tethers__find(tethers, parent_tid), *task;
	bool may_swap = parent && parent->tethered_ns > time_ns;

	if (may_swap)
		parent->may_swap = true;
	TRY(vec__push(&tethers->tasks, (struct tether_task){ tid, UINT64_MAX, may_swap, {} }));
	task = vec__last(&tethers->tasks);
	vec__for_each(id, &tethers->ids) {
		SCOPED(error) struct error *err = NULL;

		attr.config = *id;
		err = fd_list__open(&task->fds, attr, tid);
		if (err)
			return NULL;
	}
	task->tethered_ns = clock__now_ns();
	return NULL;
}

static void tethers__on_exit(struct tethers *tethers, pid_t tid, uint64_t time_ns)
{
	struct tether_task *ended = tethers__find(tethers, tid);

	if (!ended)
		return;
	vec__for_each(task, &tethers->tasks)
		tethers->came_late |= task != ended && ended->may_swap && task->may_swap &&
				      task->tethered_ns > time_ns;
	fd_list__cleanup(&ended->fds);
	*ended = tethers->tasks.items[--tethers->tasks.len];
}

static struct error *tethers__apply(void *data, const struct record *report)
{
	const struct perf_event_header *header = (const void *)report->data.data;
	/* After the IDs of the two processes come those of the two threads. */
	struct reader body = reader__at(report->data, sizeof(*header) + 2 * sizeof(uint32_t));
	pid_t tid = (pid_t)reader__uint(&body, sizeof(uint32_t));
	pid_t parent_tid = (pid_t)reader__uint(&body, sizeof(uint32_t));
	struct tethers *tethers = data;

	if (header->type == PERF_RECORD_FORK)
		return tethers__on_fork(tethers, tid, parent_tid, report->time_ns);
	if (header->type == PERF_RECORD_EXIT)
		tethers__on_exit(tethers, tid, report->time_ns);
	return NULL;
}

struct error *tethers__keep_up(struct tethers *tethers)
{
	/* What led to a report from before this time is in the rings by now. */
	uint64_t now = clock__now_ns();

	TRY(perf_rings__read(&tethers->rings, perf_report__enqueue, &tethers->reports));
	return record_queue__drain(&tethers->reports, now, tethers__apply, tethers);
}

bool tethers__came_late(const struct tethers *tethers)
{
	return tethers->came_late || tethers->rings.nr_overflows;
}
