/* Whose hits count. The tracer's own never do. */
#pragma once

#include <sys/types.h>

#include "lib/vec.h"

struct pid_list {
	VEC_FIELDS(pid_t);
};

enum scope_kind {
	SCOPE_SYSTEM,
	SCOPE_PROCESSES, /* with their threads */
	SCOPE_FAMILY,	 /* processes, and all their descendants */
	SCOPE_CGROUP,	 /* and those below it */
};

struct scope_of_run {
	enum scope_kind kind;
	struct pid_list pids; /* borrowed. A family without any is that of a command to come */
	const char *program;  /* of that command */
	const char *cgroup;
	bool awaits_children; /* a family lasts as long as any member, and not just its heads */
};

static inline bool pid_list__has(const struct pid_list *list, pid_t pid)
{
	vec__for_each(known, list) {
		if (*known == pid)
			return true;
	}
	return false;
}
