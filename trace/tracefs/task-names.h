/*
 * The name that each traced thread had at each moment. A tracepoint's record has none, and by the
 * time that it is read, /proc may show a later one. So this follows the kernel's own events.
 */
#pragma once

#include "lib/hashmap.h"
#include "trace/hit.h"

/* A zeroed one is ready. */
struct task_names {
	struct hashmap by_thread;
};

/* Takes the present names of a process's threads or, with 0, of all. */
struct error *task_names__add_process(struct task_names *names, pid_t pid);
struct error *task_names__set(struct task_names *names, pid_t tid, struct bytes name);
/* Sets hit->comm. False for a thread that it has not heard of. */
bool task_names__fill(const struct task_names *names, struct hit *hit);
void task_names__cleanup(struct task_names *names);
