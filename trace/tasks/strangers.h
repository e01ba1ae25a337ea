/* Notices a process that was created in a cgroup from outside, and ended before it was listed. */
#pragma once

#include "lib/hashmap.h"
#include "trace/scope.h"
#include "trace/tasks/perf-rings.h"
#include "trace/tasks/record-queue.h"

/* A zeroed one is ready. */
struct strangers {
	struct perf_rings rings;
	VEC(int) fds;
	struct record_queue reports;
	struct hashmap known; /* the living processes that were listed, or forked inside */
	bool has_seen_one;    /* or may have */
	bool cannot_tell;     /* there may have been one, here or in another cgroup */
};

void strangers__watch(struct strangers *strangers, const char *cgroup_path);
/* @listed is what the cgroup had a moment ago. */
struct error *strangers__keep_up(struct strangers *strangers, const struct pid_list *listed);
void strangers__cleanup(struct strangers *strangers);
