/*
 * Uprobe events that are armed for the traced tasks alone.
 *
 * An event that is enabled in tracefs, or by a perf event for all tasks, patches every process that
 * maps its file. One that only perf events bound to tasks use patches just their address spaces.
 * New threads and children inherit those events from the kernel.
 */
#pragma once

#include "trace/tasks/record-queue.h"
#include "trace/tracer.h"

enum event_use {
	USE_ARM, /* for a BPF program */
	USE_RECORD,
	USE_COUNT, /* the hits that the others should have recorded */
};

struct task_event {
	uint64_t id; /* in tracefs */
	enum event_use use;
	const char *filter; /* or NULL; borrowed */
};

struct task_events;

/* NULL if this process may open such events. */
struct error *task_events__check_access(void);

/* @buffer_size is that of each CPU, for USE_RECORD. */
struct error *task_events__new(enum scope_kind scope, size_t buffer_size, struct task_events **ret);
/* Disarms the events. */
void task_events__delete(struct task_events *events);
DEFINE_SCOPED(task_events)

struct error *task_events__add(struct task_events *events, struct task_event event);
/* Arms them all in these processes, and starts recording. See backend_ops.admit. */
struct error *task_events__bind(struct task_events *events, const struct pid_list *pids,
				bool replaces);

/* Collect when this descriptor, which may be -1, is readable. */
int task_events__fd(const struct task_events *events);
/* Also keeps up with new tasks, so it is due even if nothing records. */
struct error *task_events__collect(struct task_events *events, struct record_queue *queue);
/* See backend_ops.count_overflows. */
uint64_t task_events__count_overflows(struct task_events *events);
void task_events__stop(struct task_events *events);
/* After the last record has been collected. */
struct error *task_events__add_losses(const struct task_events *events,
				      struct tracer_losses *losses);
