/* Holds records as they come from the CPUs, and hands them on in time order. */
#pragma once

#include <sys/types.h>

#include "lib/reader.h"
#include "lib/strbuf.h"
#include "lib/vec.h"

struct record {
	uint64_t time_ns;
	unsigned int cpu;
	struct bytes data;
	struct bytes stack; /* where the backend records it apart */
	pid_t pid;	    /* the same; or 0 */
};

/* A zeroed one is ready. */
struct record_queue {
	VEC(struct queued_record) records;
	struct strbuf bytes, spare;
	bool is_unsorted;
	uint64_t newest; /* of all the times seen */
};

struct error *record_queue__push(struct record_queue *queue, const struct record *record);
/* Removes the records up to @time_ns, passing each to @take. Equal times keep their order. */
struct error *record_queue__drain(struct record_queue *queue, uint64_t time_ns,
				  struct error *(*take)(void *data, const struct record *record),
				  void *data);
/* Also serves SCOPED(record_queue). */
void record_queue__cleanup(struct record_queue *queue);
