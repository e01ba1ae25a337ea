/* One run of a tracer: start the command, deliver hits, and stop when something says so. */
#pragma once

#include "trace/tracer.h"
#include "trace/workload.h"

struct session_options {
	/* Which is started, and left running. It needs a tracer with SCOPE_FAMILY. */
	struct workload *workload;
	double seconds; /* 0: no limit */
	uint64_t max_hits;
	int stop_fd;   /* ends the run once it is readable; or -1 */
	int output_fd; /* ends the run once its reader has left; or -1 */
	struct hit_sink sink;
	/* These get sink.data, and may be NULL. Setting *done ends the run. */
	struct error *(*started)(void *data, pid_t command);
	struct error *(*batch_done)(void *data, bool *done);
	/* The workload has ended, and its hits are delivered. Setting *again starts it afresh. */
	struct error *(*workload_ended)(void *data, bool *again);
};

struct session_result {
	uint64_t nr_hits;	 /* that were delivered */
	const char *overwritten; /* the probed file whose change ended the run, or NULL */
	bool scope_ended;
};

/* Attaches, starts, reads and stops @tracer. The run also ends when the traced processes do. */
struct error *session__run(struct tracer *tracer, const struct session_options *options,
			   struct session_result *ret);
