/* A perf ring buffer for each CPU, which lasts whatever becomes of the tasks that write to it. */
#pragma once

#include <linux/perf_event.h>

#include "lib/reader.h"
#include "lib/strbuf.h"
#include "lib/vec.h"

struct perf_ring {
	int cpu, fd;
	struct perf_event_mmap_page *header;
};

/* A zeroed one has no ring. */
struct perf_rings {
	VEC_FIELDS(struct perf_ring);
	size_t size; /* of each */
	int poll_fd; /* readable when one of them reaches its watermark */
	/* Grows whenever a record may have found no room. The kernel tells that only afterwards. */
	uint64_t nr_overflows;
	size_t largest_record;
	struct strbuf joined;
};

/* An event that counts nothing, and stamps its records with CLOCK_MONOTONIC as their last word. */
struct perf_event_attr perf_attr__for_reports(void);

/* Each ring belongs to an event like @attr for all tasks, and holds at most @size bytes. */
struct error *perf_rings__open(struct perf_rings *rings, struct perf_event_attr attr, size_t size);
/* Also serves SCOPED(perf_rings). */
void perf_rings__cleanup(struct perf_rings *rings);

/* Sends the records of an event on the ring's CPU to the ring. */
struct error *perf_ring__connect(const struct perf_ring *ring, int event_fd);
/* Opens an event for a task on the ring's CPU, whose records go to the ring. */
struct error *perf_ring__feed(const struct perf_ring *ring, struct perf_event_attr attr, pid_t tid,
			      int *ret);

/* Gets a record with its header. */
typedef struct error *perf_record_taker(void *data, const struct perf_ring *ring,
					struct bytes record);
struct error *perf_rings__read(struct perf_rings *rings, perf_record_taker *take, void *data);
/* Brings nr_overflows up to date without reading. */
void perf_rings__look(struct perf_rings *rings);
/* A taker for the records of perf_attr__for_reports(), whose @queue is a struct record_queue. */
struct error *perf_report__enqueue(void *queue, const struct perf_ring *ring, struct bytes record);
