#include "trace/tasks/strangers.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "lib/clock.h"
#include "trace/kernel/perf-event.h"
#include "trace/kernel/tracefs.h"

#define RING_SIZE (256u << 10)
#define IS_CLONED_INTO_CGROUP "clone_flags & 0x200000000"

static struct error *strangers__open(struct strangers *strangers, struct perf_event_attr attr,
				     int cgroup_fd)
{
	TRY(vec__reserve(&strangers->fds, strangers->rings.len));
	vec__for_each(ring, &strangers->rings) {
		int *fd = &strangers->fds.items[strangers->fds.len];

		TRY(perf_event__open_with(attr, cgroup_fd, ring->cpu,
					  cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP, fd));
		strangers->fds.len++;
		TRY(perf_ring__connect(ring, *fd));
	}
	return NULL;
}

/* A sample tells of a process that was created in some cgroup, but not in which. */
static struct error *strangers__watch_all_cgroups(struct strangers *strangers)
{
	struct perf_event_attr attr = perf_attr__for_reports();
	size_t first = strangers->fds.len;
	uint64_t id;

	TRY(tracefs__check_access() ?: tracefs__event_id("task", "task_newtask", &id));
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = id;
	attr.sample_period = attr.disabled = 1;
	TRY(strangers__open(strangers, attr, -1));
	vec__for_each_from(fd, &strangers->fds, first) {
		if (ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, IS_CLONED_INTO_CGROUP) ||
		    ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0))
			return error__system(errno, "cannot filter a perf event");
	}
	return NULL;
}

static struct error *strangers__start(struct strangers *strangers, const char *cgroup_path)
{
	SCOPED(fd) int cgroup = open(cgroup_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct perf_event_attr attr = perf_attr__for_reports();
	SCOPED(error) struct error *err = NULL;

	if (cgroup < 0)
		return error__system(errno, "cannot open %s", cgroup_path);
	TRY(perf_rings__open(&strangers->rings, attr, RING_SIZE));
	attr.task = 1;
	/* It fails until some controller has been enabled, or while version 1 has perf_event. */
	err = strangers__open(strangers, attr, cgroup);
	return err ? strangers__watch_all_cgroups(strangers) : NULL;
}

void strangers__watch(struct strangers *strangers, const char *cgroup_path)
{
	SCOPED(error) struct error *err = strangers__start(strangers, cgroup_path);

	strangers->cannot_tell = err;
}

static struct error *strangers__apply(void *data, const struct record *report)
{
	const struct perf_event_header *header = (const void *)report->data.data;
	struct reader body = reader__at(report->data, sizeof(*header));
	/* The process is in the low half of the first, and the thread in that of the second. */
	uint32_t pid = reader__uint(&body, sizeof(uint64_t)),
		 tid = reader__uint(&body, sizeof(uint64_t));
	struct strangers *strangers = data;

	strangers->cannot_tell |= header->type == PERF_RECORD_SAMPLE;
	if (!pid || pid != tid)
		return NULL;
	if (header->type == PERF_RECORD_FORK)
		return hashmap__set(&strangers->known, pid, strangers);
	if (header->type == PERF_RECORD_EXIT) {
		strangers->has_seen_one |= !hashmap__get(&strangers->known, pid);
		hashmap__remove(&strangers->known, pid);
	}
	return NULL;
}

struct error *strangers__keep_up(struct strangers *strangers, const struct pid_list *listed)
{
	uint64_t now = clock__now_ns();

	vec__for_each(pid, listed)
		TRY(hashmap__set(&strangers->known, *pid, strangers));
	TRY(perf_rings__read(&strangers->rings, perf_report__enqueue, &strangers->reports));
	strangers->has_seen_one |= strangers->rings.nr_overflows;
	return record_queue__drain(&strangers->reports, now, strangers__apply, strangers);
}

void strangers__cleanup(struct strangers *strangers)
{
	vec__for_each(fd, &strangers->fds)
		close(*fd);
	vec__cleanup(&strangers->fds);
	perf_rings__cleanup(&strangers->rings);
	record_queue__cleanup(&strangers->reports);
	hashmap__cleanup(&strangers->known);
}
