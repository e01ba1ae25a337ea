/* Connects programs to their probes. */
#pragma once

#include "trace/bpf/program.h"
#include "trace/events/lease.h"
#include "trace/tasks/task-events.h"

/* A zeroed one is ready. */
struct attachments {
	VEC(struct attachment) items;
	struct lease lease;	      /* taken when a program first needs a tracefs event */
	struct task_events *confined; /* the uprobe events, if only some tasks are traced */
};

/* Whether a uprobe outside tracefs can be kept to the scope. */
static inline bool scope_of_run__is_one_process(const struct scope_of_run *scope)
{
	return scope->kind == SCOPE_PROCESSES && scope->pids.len == 1;
}

struct error *attachments__add(struct attachments *all, const struct trace_job *job,
			       const struct program *program, bool has_tracefs,
			       struct chore *chore);
/* For a PROGRAM_ENTRIES. It places all of its probes at once, or none. */
struct error *attachments__add_entries(struct attachments *all, const struct program *program);
/* Arms the uprobes that wait for the processes of the scope. See backend_ops.admit. */
struct error *attachments__bind(struct attachments *all, const struct pid_list *pids,
				bool replaces);
/* Takes over @program_fd. */
struct error *attachments__add_hook(struct attachments *all, const char *tracepoint,
				    int program_fd);
/* Adds the hits for which the kernel ran no program, and says whether it counts them all. */
struct error *attachments__add_misses(const struct attachments *all, struct tracer_losses *losses);
/* When it returns, no program is running any more. */
void attachments__detach(struct attachments *all);
/* Also removes the tracefs events, which can take much longer. */
void attachments__remove(struct attachments *all, const struct reporter *reporter);
