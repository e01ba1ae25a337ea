#include "trace/tracefs/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "trace/kernel/tracefs.h"
#include "trace/tasks/tasks.h"

struct error *tracefs_instance__set(const char *name, const char *file, const char *value)
{
	return tracefs__write(value, "instances/%s/%s", name, file);
}

static struct error *set_number(const char *name, const char *file, size_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%zu", number);
	return tracefs_instance__set(name, file, text);
}

struct error *tracefs_instance__make(const char *name, size_t buffer_size)
{
	/* An instance starts with the options of the top level, whatever its user chose. */
	static const char *const options[] = { "nooverwrite", "nostacktrace", "nouserstacktrace",
					       "record-tgid" };

	TRY(tracefs__make_instance(name));
	TRY(tracefs_instance__set(name, "tracing_on", "0"));
	TRY(tracefs_instance__set(name, "trace_clock", "mono"));
	TRY(set_number(name, "buffer_size_kb", MAX(buffer_size / 1024, 1)));
	TRY(tracefs_instance__set(name, "buffer_percent", "25"));
	array__for_each(option, options, ARRAY_SIZE(options))
		TRY(tracefs_instance__set(name, "trace_options", *option));
	return NULL;
}

static struct error *select_thread(void *name, pid_t tid)
{
	return set_number(name, "set_event_pid", tid);
}

static struct error *tracefs_instance__admit_none(const char *name)
{
	SCOPED(fd) int fd = tracefs__open(O_WRONLY | O_TRUNC, "instances/%s/set_event_pid", name);

	return fd < 0 ? error__system(errno, "cannot clear the list of traced tasks") : NULL;
}

struct error *tracefs_instance__admit(const char *name, const struct pid_list *pids, bool replaces)
{
	if (replaces)
		TRY(tracefs_instance__set(name, "tracing_on", "0") ?:
			    tracefs_instance__admit_none(name));
	TRY(tracefs_instance__set(name, "options/event-fork", "1"));
	vec__for_each(pid, pids)
		TRY(process__for_each_thread(*pid, select_thread, (void *)name));
	return replaces ? tracefs_instance__start(name, SCOPE_CGROUP) : NULL;
}

struct error *tracefs_instance__start(const char *name, enum scope_kind scope)
{
	TRY(set_number(name, "set_event_notrace_pid", getpid()));
	/* An empty list would mean every task, and being on the other list counts for more. */
	if (scope != SCOPE_SYSTEM)
		TRY(set_number(name, "set_event_pid", getpid()));
	return tracefs_instance__set(name, "tracing_on", "1");
}
