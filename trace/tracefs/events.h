/*
 * The events that one run defines in tracefs, and how their records are laid out.
 *
 * The kernel drops a record that strings have made too large, and counts it nowhere. Where that can
 * happen, each event has a twin without those strings, whose hits are only counted.
 */
#pragma once

#include "trace/backend.h"
#include "trace/tasks/task-events.h"
#include "trace/tracefs/fields.h"
#include "trace/tracefs/task-names.h"

struct tracefs_events {
	const char *run; /* the name of the group, and of the instance */
	VEC(const struct hook_fields *) hooks;
	struct hashmap by_shape, by_id;
	struct tep_handle *formats;
	const struct tep_format_field *stack_size, *stack_callers;
	struct task_names names; /* if there are tracepoints */
	struct arena arena;
};

/* Fills a zeroed one. */
struct error *tracefs_events__init(struct tracefs_events *events, const char *run);
/* Leaves the kernel's events to the run's lease. */
void tracefs_events__cleanup(struct tracefs_events *events);

struct error *tracefs_events__define(struct tracefs_events *events, const struct trace_job *job,
				     const struct hook_fields *fields, bool with_twin);
/*
 * In the run's instances, with their filters. Uprobes go to @confined instead, unless that is NULL.
 */
struct error *tracefs_events__enable(struct tracefs_events *events, struct task_events *confined);
/* ret->fields is NULL for a record of no hook. Records must come in time order. */
struct error *tracefs_events__parse(struct tracefs_events *events, struct bytes record, pid_t *tid,
				    struct field_values *ret);

/* Gives the ID of the records that hold kernel stacks, which can then be parsed. */
struct error *tracefs_events__learn_stacks(struct tracefs_events *events, unsigned int *ret);
struct bytes tracefs_events__parse_stack(const struct tracefs_events *events, struct bytes record);
