#include "trace/tasks/perf-rings.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "trace/kernel/advice.h"
#include "trace/kernel/perf-event.h"
#include "trace/tasks/record-queue.h"

struct perf_event_attr perf_attr__for_reports(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static struct error *perf_rings__open_cpu(struct perf_rings *rings, struct perf_event_attr attr,
					  int cpu)
{
	struct epoll_event readable = { .events = EPOLLIN };
	SCOPED(error) struct error *err = NULL;
	SCOPED(fd) int fd = -1;
	void *memory;

	TRY(vec__reserve(rings, 1));
	err = perf_event__open(attr, -1, cpu, &fd);
	/* The CPU is offline. */
	if (err)
		return err->errnum == ENODEV ? NULL : advise_on_privileges(TAKE(err));
	if (epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, fd, &readable))
		return error__system(errno, "cannot watch a perf ring buffer");
	memory = mmap(NULL, getpagesize() + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return error__system(errno, "cannot map a perf ring buffer");
	rings->items[rings->len++] = (struct perf_ring){ cpu, fd, memory };
	fd = -1;
	return NULL;
}

struct error *perf_rings__open(struct perf_rings *rings, struct perf_event_attr attr, size_t size)
{
	for (rings->size = getpagesize(); rings->size * 2 <= size;)
		rings->size *= 2;
	rings->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (rings->poll_fd < 0)
		return error__system(errno, "cannot watch the perf ring buffers");
	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++)
		TRY(perf_rings__open_cpu(rings, attr, cpu));
	return NULL;
}

void perf_rings__cleanup(struct perf_rings *rings)
{
	vec__for_each(ring, rings) {
		munmap(ring->header, getpagesize() + rings->size);
		close(ring->fd);
	}
	if (rings->size)
		fd__cleanup(&rings->poll_fd);
	vec__cleanup(rings);
	strbuf__cleanup(&rings->joined);
}

struct error *perf_ring__connect(const struct perf_ring *ring, int event_fd)
{
	return ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ?
		       error__system(errno, "cannot connect a perf event to its buffer") :
		       NULL;
}

struct error *perf_ring__feed(const struct perf_ring *ring, struct perf_event_attr attr, pid_t tid,
			      int *ret)
{
	SCOPED(fd) int fd = -1;

	TRY(perf_event__open(attr, tid, ring->cpu, &fd));
	TRY(perf_ring__connect(ring, fd));
	*ret = fd;
	fd = -1;
	return NULL;
}

static uint64_t perf_ring__head(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

static void perf_rings__look_at(struct perf_rings *rings, const struct perf_ring *ring,
				uint64_t tail)
{
	/* The second record stands for the report of a loss, which needs room too. */
	rings->nr_overflows +=
		perf_ring__head(ring) - tail + 2 * rings->largest_record > rings->size;
}

void perf_rings__look(struct perf_rings *rings)
{
	vec__for_each(ring, rings)
		perf_rings__look_at(rings, ring, ring->header->data_tail);
}

static struct error *perf_rings__read_one(struct perf_rings *rings, const struct perf_ring *ring,
					  perf_record_taker *take, void *data)
{
	const char *start = (const char *)ring->header + ring->header->data_offset;
	uint64_t head = perf_ring__head(ring), first = ring->header->data_tail;

	for (uint64_t tail = first; tail < head;) {
		size_t offset = tail % rings->size;
		const struct perf_event_header *header = (const void *)(start + offset);
		size_t before_wrap = MIN(header->size, rings->size - offset);

		strbuf__truncate(&rings->joined, 0);
		strbuf__add(&rings->joined, start + offset, before_wrap);
		strbuf__add(&rings->joined, start, header->size - before_wrap);
		TRY(strbuf__check(&rings->joined));
		TRY(take(data, ring,
			 (struct bytes){ (const uint8_t *)rings->joined.text, header->size }));
		rings->nr_overflows += header->type == PERF_RECORD_LOST;
		rings->largest_record = MAX(rings->largest_record, header->size);
		tail += header->size;
	}
	__atomic_store_n(&ring->header->data_tail, head, __ATOMIC_RELEASE);
	perf_rings__look_at(rings, ring, first);
	return NULL;
}

struct error *perf_rings__read(struct perf_rings *rings, perf_record_taker *take, void *data)
{
	vec__for_each(ring, rings)
		TRY(perf_rings__read_one(rings, ring, take, data));
	return NULL;
}

struct error *perf_report__enqueue(void *queue, UNUSED const struct perf_ring *ring,
				   struct bytes record)
{
	struct record report = { .data = record };

	memcpy(&report.time_ns, record.data + record.size - sizeof(uint64_t), sizeof(uint64_t));
	return record_queue__push(queue, &report);
}
