/* One firing of a site, with its values. A hit and all that it points at last for one callback. */
#pragma once

#include <sys/types.h>

#include "probe/plan/plan.h"
#include "value/print.h"

#define COMM_SIZE 16

/* A user thread as the probe found it: what unwinding starts from. */
struct thread_snapshot {
	const struct hit_value *regs; /* one for each of arch->regs */
	struct bytes stack;	      /* from the stack pointer up */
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
	uint64_t frame;	    /* with tracer_options.frames, what site->frame gave; 0 if unknown */
	uint64_t goroutine; /* its ID; 0 if there is none */

	/* With tracer_options.stack, one of these. */
	struct bytes kernel_stack; /* 64-bit addresses, the innermost first */
	struct thread_snapshot snapshot;
	bool kernel_stack_is_full; /* there was no room for more */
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

/* A hit does not have TASK_CURRENT. */
static inline uint64_t hit__task_fact(const struct hit *hit, enum task_fact fact)
{
	return fact == TASK_CPU ? hit->cpu : (uint32_t)(fact == TASK_PID ? hit->pid : hit->tid);
}
