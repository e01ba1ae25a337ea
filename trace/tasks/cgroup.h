/* A folder of the unified hierarchy, with all that are below it. */
#pragma once

#include "lib/strbuf.h"
#include "trace/scope.h"

struct cgroup {
	struct strbuf path;
	uint64_t id;
	unsigned int depth; /* below the root that this process sees */
};

/* Fills a zeroed one. @name is a path, or one as /proc/PID/cgroup and systemd give it. */
struct error *cgroup__find(struct cgroup *cgroup, const char *name);
/* Also serves SCOPED(cgroup). */
void cgroup__cleanup(struct cgroup *cgroup);
/* Appends its processes. Unless @inotify_fd is -1, that then tells of writes to their lists. */
struct error *cgroup__list(const struct cgroup *cgroup, int inotify_fd, struct pid_list *list);
