/* What the tracer asks of tracefs and of BPF. */
#pragma once

#include "trace/events/running.h"
#include "trace/kernel/chore.h"
#include "trace/layout/layout.h"
#include "trace/tasks/record-queue.h"
#include "trace/tracer.h"

/* What a backend works on. */
struct trace_job {
	struct plan *plan; /* see tracer__plan(); backend_ops.create finishes it */
	struct tracer_options options;
	struct layout layout;
	struct running_files files;
	struct pid_list first_members; /* of the scope */
	bool summarises;	       /* see tracer__summarises() */
	struct arena scratch;	       /* emptied after each hit */
};

struct backend {
	const struct backend_ops *ops;
	int fd; /* see tracer__fd() */
};

struct backend_ops {
	/* Fills job->layout, and marks in the plan what cannot be done. */
	struct error *(*create)(struct trace_job *job, struct backend **ret);
	void (*destroy)(struct backend *backend);
	struct error *(*attach)(struct backend *backend, int cancel_fd);
	/* Takes processes into the scope, before or after the start. See struct members_watcher. */
	struct error *(*admit)(struct backend *backend, const struct pid_list *pids, bool replaces);
	/* Its ID may go to another process. May be NULL. */
	void (*forget)(struct backend *backend, pid_t pid);
	struct error *(*start)(struct backend *backend);
	/* Moves a batch to @queue. If more waits, lowers *complete_to to where it stopped. */
	struct error *(*collect)(struct backend *backend, struct record_queue *queue,
				 uint64_t *complete_to);
	/* Calls trace_job__deliver() for each hit in @record. */
	struct error *(*decode)(struct backend *backend, const struct record *record,
				const struct hit_sink *sink);
	/* Gives a number that grows whenever records may have found no room. */
	struct error *(*count_overflows)(struct backend *backend, uint64_t *ret);
	/* Once it returns, nothing more is recorded. */
	struct error *(*stop)(struct backend *backend);
	/* Sets the sites' counts to those that the kernel keeps. NULL if it keeps none. */
	struct error *(*recount)(struct backend *backend);
	/* Only if job->summarises. */
	struct error *(*read_cells)(struct backend *backend, const struct cell_sink *sink);
	/* After the last record. Also sets the sites' counts, if the kernel kept them. */
	struct error *(*tally)(struct backend *backend, struct tracer_losses *losses);
};

extern const struct backend_ops tracefs_backend, bpf_backend;

/* NULL if this kernel lets us run BPF programs on the plan's probes. */
struct error *bpf_backend__check(const struct plan *plan);

/* @hit has its task and time; @results has one for each capture. @test is still to be applied. */
struct error *trace_job__deliver(struct trace_job *job, struct traced_site *site,
				 const struct hit_value *results, const struct condition *test,
				 struct hit *hit, const struct hit_sink *sink);

/* Adds @hook to a tracefs event. @args is empty, or starts with a blank. */
struct error *trace_job__define(const struct trace_job *job, const struct hook *hook,
				const char *group, const char *name, const char *args);
/* For all hooks but @nr_placed in the kernel, which have been dealt with. */
struct chore trace_job__start_placing(const struct trace_job *job, size_t nr_placed, int cancel_fd);

/* Moves the guarded sites that @can_guard refuses to the skipped ones. */
struct error *plan_probe__skip_unguardable(struct plan_probe *probe,
					   bool (*can_guard)(const void *data,
							     const struct plan_probe *probe,
							     const struct plan_site *site),
					   const void *data, struct arena *arena);

/* Whether the hook is to be patched in some processes only. */
static inline bool trace_job__confines(const struct trace_job *job, const struct hook *hook)
{
	return hook__is_user(hook) && job->options.scope.kind != SCOPE_SYSTEM;
}

/*
 * For a backend that cannot confine its uprobes, because of @cause. Fails if another process runs
 * one of their files.
 */
struct error *trace_job__do_without_confining(const struct trace_job *job, const char *cause);

/* Whether @plan probes any user binary or, without @is_user, the kernel or a module. */
bool plan__probes_in(const struct plan *plan, bool is_user);

static inline bool trace_job__counts_user_stacks(const struct trace_job *job)
{
	return job->options.summary && summary__has_key(job->options.summary, KEY_STACK) &&
	       plan__probes_in(job->plan, true);
}
