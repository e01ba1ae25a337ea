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

struct error *attachments__add(struct attachments *all, const struct trace_job *job,
			       const struct program *program, bool has_tracefs, int cancel_fd);
/* Arms the uprobes that have waited for the process of the scope. */
struct error *attachments__bind(struct attachments *all, pid_t pid);
/* Takes over @program_fd. */
struct error *attachments__add_hook(struct attachments *all, const char *tracepoint,
				    int program_fd);
/* Adds the hits for which the kernel ran no program, and says whether it counts them all. */
struct error *attachments__add_misses(const struct attachments *all, struct tracer_losses *losses);
/* When it returns, no program is running any more. */
void attachments__detach(struct attachments *all);
/* Also removes the tracefs events, which can take much longer. */
void attachments__remove(struct attachments *all, const struct reporter *reporter);
