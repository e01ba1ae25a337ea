/*
 * Places a plan's probes for as long as it lives, and delivers their hits or counts them.
 * session__run() takes a tracer from attach to stop; see trace/session.h.
 */
#pragma once

#include "lib/reporter.h"
#include "trace/scope.h"
#include "trace/summary/summary.h"

enum tracer_backend {
	BACKEND_AUTO,
	BACKEND_TRACEFS,
	BACKEND_BPF,
};

struct tracer_options {
	enum tracer_backend backend;
	struct scope_of_run scope;
	/* These two may be NULL, and must outlive the tracer. */
	const struct filter *filter;
	const struct summary *summary; /* a plain one delivers no hit; see tracer__count() */
	bool stack;		       /* see struct hit */
	bool registers;		       /* a snapshot with no stack */
	size_t buffer_size;	       /* in bytes; 0 for the default */
	struct reporter reporter;
};

struct tracer_losses {
	uint64_t lost;	 /* the buffer was full, or the record too large for it */
	uint64_t missed; /* the kernel did not run the probe */
	bool missed_is_known;
	enum grade of_scope; /* hits before a process was taken in, or after it had left */
};

struct tracer;

/*
 * Chooses the backend and prepares everything, but places no probe. @plan must outlive the tracer.
 */
struct error *tracer__new(const struct plan *plan, const struct tracer_options *options,
			  struct tracer **ret);
/* Removes every probe. */
void tracer__delete(struct tracer *tracer);
DEFINE_SCOPED(tracer)

/*
 * The plan that runs, which hits refer to. It lacks the values and sites that the backend cannot
 * do, and has the companions that the backend needs.
 */
const struct plan *tracer__plan(const struct tracer *tracer);
const struct tracer_options *tracer__options(const struct tracer *tracer);
enum tracer_backend tracer__backend(const struct tracer *tracer);
/* Without the companions. */
size_t tracer__nr_sites(const struct tracer *tracer);

/* Places the probes, which record nothing yet. Gives up once @cancel_fd (or -1) is readable. */
struct error *tracer__attach(struct tracer *tracer, int cancel_fd);
/*
 * Uprobes are only now armed in the scope. @command is the process that it waits for, or 0. Once
 * that has ended, it can be started for another.
 */
struct error *tracer__start(struct tracer *tracer, pid_t command);
/* Read again when this descriptor, which may be -1, is readable: the scope has changed. */
int tracer__scope_fd(const struct tracer *tracer);
/* As of the last read. */
bool tracer__scope_has_ended(const struct tracer *tracer);
/* False once it has been stopped, or its scope has ended. */
bool tracer__is_recording(const struct tracer *tracer);

/* A probed file that someone wants to write to, or NULL. They wait until the tracer is deleted. */
const char *tracer__overwritten_file(const struct tracer *tracer);

/* Read again when this descriptor, which may be -1, is readable, or when this time has passed. */
int tracer__fd(const struct tracer *tracer);
int tracer__timeout_ms(const struct tracer *tracer);

/* Delivers hits in time order. The newest wait for a later call, in case older ones turn up. */
struct error *tracer__read(struct tracer *tracer, const struct hit_sink *sink);
/* Delivers all hits so far, for when none can be under way. */
struct error *tracer__drain(struct tracer *tracer, const struct hit_sink *sink);
/* A number that grows whenever hits may have found the buffer full. */
struct error *tracer__count_overflows(struct tracer *tracer, uint64_t *ret);
/* Ends recording at every site at once, and delivers the remaining hits. */
struct error *tracer__stop(struct tracer *tracer, const struct hit_sink *sink);

/* Brings the counts up to date while recording goes on. */
struct error *tracer__recount(struct tracer *tracer);
/* After tracer__stop() or tracer__recount(). Sites are numbered as in struct hit. */
uint64_t tracer__total(const struct tracer *tracer);
uint64_t tracer__count(const struct tracer *tracer, size_t site_number);
struct tracer_losses tracer__losses(const struct tracer *tracer);

/* With a summary. */
const struct duty *tracer__duty(const struct tracer *tracer, size_t site_number);
/* Whether the kernel makes the summary. The hits that are delivered all the same are not in it. */
bool tracer__summarises(const struct tracer *tracer);
/* Gives what the kernel has added to its cells since the last call. */
struct error *tracer__read_cells(struct tracer *tracer, const struct cell_sink *sink);
