/* The command that is traced. It is held back until the probes know its ID. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"
#include "lib/reporter.h"

struct workload;

/* Finds the program, so that a wrong name fails before any probe is placed. */
struct error *workload__new(char **argv, const struct reporter *reporter, struct workload **ret);
/* Ends a command that still runs, with SIGTERM. */
void workload__delete(struct workload *workload);
DEFINE_SCOPED(workload)

/* The child then makes no system call until it is released, and execve() is its first. */
struct error *workload__fork(struct workload *workload, pid_t *ret);
void workload__release(struct workload *workload);
/* Its process ID once it has been released, until it is known to have ended; otherwise 0. */
pid_t workload__running_as(const struct workload *workload);
/*
 * Gives the exit status as a shell would, or 0 if @stop_fd (or -1) became readable first. Fails if
 * the program could not be started.
 */
struct error *workload__wait(struct workload *workload, int stop_fd, int *ret);
