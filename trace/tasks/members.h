/*
 * Keeps up with the processes of a scope.
 *
 * What a member forks inherits its probes from the kernel. So a backend is told only of those that
 * are there at the start, and of those that enter a cgroup from outside.
 */
#pragma once

#include "trace/scope.h"

/* Appends those that it has now. */
struct error *scope_of_run__list(const struct scope_of_run *scope, struct pid_list *list);

struct members_watcher {
	/* With @replaces they are all that are left, since one has moved out of the cgroup. */
	struct error *(*admit)(void *data, const struct pid_list *pids, bool replaces);
	void (*forget)(void *data, pid_t pid); /* it has ended */
	void *data;
};

struct members;

/* Admits the present ones. @command is the head of a family that has none yet. */
struct error *members__new(const struct scope_of_run *scope, pid_t command,
			   struct members_watcher watcher, struct members **ret);
void members__delete(struct members *members);
DEFINE_SCOPED(members)

/* Keep up when this descriptor is readable, and also now and then. */
int members__fd(const struct members *members);
struct error *members__keep_up(struct members *members);
/* For members__missed_one() to cover the end of the run. */
struct error *members__take_last_look(struct members *members);
bool members__have_ended(const struct members *members);
/* Whether one may have come and gone before it could be admitted. */
bool members__missed_one(const struct members *members);
