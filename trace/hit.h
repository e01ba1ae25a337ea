/* One firing of a site, with its values. A hit and all that it points at last for one callback. */
#pragma once

#include <sys/types.h>

#include "probe/plan/plan.h"
#include "value/print.h"

#define COMM_SIZE 16

/* A thread as the probe found it: what unwinding starts from. */
struct thread_snapshot {
	const struct hit_value *regs; /* one for each of arch->regs */
	struct bytes stack;	      /* from the stack pointer up */
};

/* A return address, wherever its file is loaded: the file's number, above an offset into it. */
#define FILE_NUMBER_SHIFT 48

/* With tracer_options.stack, either the frames or the snapshot. */
struct recorded_stack {
	struct bytes frames; /* 64-bit addresses, the innermost first */
	uint64_t link;	     /* beside the frames of a kernel, its link register; or 0 */
	bool is_full;	     /* there was no room for more */
	/* In a program, the paths of the files that the frames are in. See FILE_NUMBER_SHIFT. */
	const char *const *files;
	struct thread_snapshot snapshot;
};

struct hit {
	const struct plan_probe *probe;
	const struct plan_site *site;
	size_t site_number; /* counts the sites of all the plan's probes, in order, from 0 */
	uint64_t time_ns;   /* CLOCK_MONOTONIC */
	pid_t pid, tid;
	unsigned int cpu;
	char comm[COMM_SIZE];
	const struct hit_value *values; /* one for each of site->args */
	uint64_t frame;	    /* for a span by frame, what site->frame gave; 0 if unknown */
	uint64_t goroutine; /* its ID; 0 if there is none */
	struct recorded_stack stack;

	const struct duty *duty; /* with a summary; see trace/summary/duty.h */
	/* If it ends a span that was slow. */
	const struct hit *start;
	uint64_t duration_ns;
};

struct hit_sink {
	struct error *(*hit)(void *data, const struct hit *hit);
	void *data;
};

/* Process IDs have 22 bits. */
#define GOROUTINE_PID_SHIFT 40

/* A key for the goroutine or thread. Each CPU has an idle task, and all of those have the ID 0. */
static inline uint64_t hit__thread(const struct hit *hit)
{
	if (hit->goroutine)
		return (uint64_t)hit->pid << GOROUTINE_PID_SHIFT ^ hit->goroutine;
	return hit->tid ? (uint64_t)hit->tid : ~(uint64_t)hit->cpu;
}

/* A key for where its frame is unique. A fiber may go on in another thread of its process. */
static inline uint64_t hit__frame_owner(const struct hit *hit)
{
	return hit->probe->binary->kind == DSO_USER ? (uint64_t)hit->pid : hit__thread(hit);
}

/* A hit has neither TASK_CURRENT nor TASK_RECORD. */
static inline uint64_t hit__task_fact(const struct hit *hit, enum task_fact fact)
{
	return fact == TASK_CPU ? hit->cpu : (uint32_t)(fact == TASK_PID ? hit->pid : hit->tid);
}
