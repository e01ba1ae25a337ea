/* perf_event_open(), for which the C library has no wrapper. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "lib/error.h"

static inline struct error *perf_event__open_with(struct perf_event_attr attr, pid_t pid, int cpu,
						  unsigned long flags, int *ret)
{
	long fd;

	attr.size = sizeof(attr);
	fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return error__system(errno, "cannot open a perf event");
	*ret = (int)fd;
	return NULL;
}

static inline struct error *perf_event__open(struct perf_event_attr attr, pid_t pid, int cpu,
					     int *ret)
{
	return perf_event__open_with(attr, pid, cpu, 0, ret);
}
