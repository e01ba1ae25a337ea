/*
 * What one run of a tracer owns in tracefs: a group of events and its instances, under one name.
 *
 * The name holds a number, and the run locks the byte at that offset of a tracefs file before it
 * creates anything. The kernel drops the lock however the run ends. So a name whose byte is free is
 * a leftover, also where process IDs were reused or belong to another namespace.
 *
 * A second process, the janitor, removes it all at once if the run is killed.
 */
#pragma once

#include <sys/types.h>

#include "lib/reporter.h"
#include "trace/kernel/tracefs.h"

/* A zeroed one holds nothing. */
struct lease {
	char name[32];
	int lock_fd;
	pid_t janitor;
};

/* What a run's name ends in for its second instance. */
#define LEASE_SECOND_INSTANCE "_hits"

struct error *lease__take(struct lease *lease);
/* Removes the instances and the events. What cannot be removed is reported. */
void lease__release(struct lease *lease, const struct reporter *reporter);

bool lease__is_name(const char *name);
/* Removes what runs that were killed left behind, and gives the number of such runs. */
size_t lease__sweep(const struct reporter *reporter);

/* Waits until no other dwprobe adds or deletes lasting events. Closing *ret lets them again. */
struct error *lease__lock_events(int *ret);
