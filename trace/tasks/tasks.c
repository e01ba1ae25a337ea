#include "trace/tasks/tasks.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/path.h"
#include "trace/kernel/tracefs.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU
#define MAX_STATUS_SIZE (1u << 20)
#define MAX_SMAPS_SIZE (256u << 20)
#define MAX_LISTINGS 8
#define STAT_PARENT 4
#define STAT_FLAGS 9
#define TASK_IS_EXITING 4

struct error *pid_namespace__of(pid_t pid, struct pid_namespace *ret)
{
	struct stat status;
	char path[64] = "/proc/self/ns/pid";

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	if (stat(path, &status))
		return error__system(errno, "cannot read %s", path);
	*ret = (struct pid_namespace){ status.st_dev, status.st_ino,
				       status.st_ino == FIRST_PID_NAMESPACE_INODE };
	return NULL;
}

static struct error *pid_list__add_folder(struct pid_list *list, const char *path)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(vec) struct string_list names = {};

	TRY(file__list_dir(&arena, path, &names));
	vec__for_each(name, &names) {
		pid_t pid = (pid_t)strtol(*name, NULL, 10);

		if (pid)
			TRY(vec__push(list, pid));
	}
	return NULL;
}

struct error *pid_list__add_all(struct pid_list *list)
{
	return pid_list__add_folder(list, "/proc");
}

/* Sets *found if there is a thread that is not in @seen yet. */
static struct error *visit_new_threads(pid_t pid, struct hashmap *seen, thread_visitor *visit,
				       void *data, bool *found)
{
	SCOPED(vec) struct pid_list tids = {};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	TRY(pid_list__add_folder(&tids, path));
	*found = false;
	vec__for_each(tid, &tids) {
		if (hashmap__get(seen, *tid))
			continue;
		*found = true;
		TRY(hashmap__set(seen, *tid, seen));
		TRY(visit(data, *tid));
	}
	return NULL;
}

struct error *process__for_each_thread(pid_t pid, thread_visitor *visit, void *data)
{
	SCOPED(hashmap) struct hashmap seen = {};
	bool found = true;

	/* A thread that was not visited yet may have started another meanwhile. */
	for (int i = 0; found && i < MAX_LISTINGS; i++)
		TRY(visit_new_threads(pid, &seen, visit, data, &found));
	return NULL;
}

/* A number of its stat file, counted as in proc(5). 0 if it cannot be read. */
static uint64_t process__stat_field(pid_t pid, int number)
{
	SCOPED(strbuf) struct strbuf text = {};
	const char *field;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	error__delete(file__read(path, MAX_STATUS_SIZE, &text));
	field = strrchr(strbuf__text(&text), ')');
	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

pid_t process__parent(pid_t pid)
{
	return (pid_t)process__stat_field(pid, STAT_PARENT);
}

bool process__is_alive(pid_t pid)
{
	uint64_t flags = process__stat_field(pid, STAT_FLAGS);

	return flags && !(flags & TASK_IS_EXITING);
}

bool process__handles_page_faults(pid_t pid)
{
	SCOPED(strbuf) struct strbuf text = {};
	char path[64], *rest;

	snprintf(path, sizeof(path), "/proc/%d/smaps", pid);
	error__delete(file__read(path, MAX_SMAPS_SIZE, &text));
	rest = text.text;
	/* The flags for missing pages and for minor faults. */
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (starts_with(line, "VmFlags:") && (strstr(line, " um ") || strstr(line, " ui ")))
			return true;
	return false;
}

/* The number after @key in @text, or 0. */
static pid_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? (pid_t)strtol(found + strlen(key), NULL, 10) : 0;
}

/* Of a thread that has ended, tracefs remembers it. */
static pid_t look_up_process(pid_t tid)
{
	SCOPED(strbuf) struct strbuf text = {};
	char name[64];

	snprintf(name, sizeof(name), "/proc/%d/status", tid);
	error__delete(file__read(name, MAX_STATUS_SIZE, &text));
	if (text.len)
		return number_after(text.text, "\nTgid:");
	error__delete(tracefs__read(&text, "saved_tgids"));
	snprintf(name, sizeof(name), "\n%d ", tid);
	return number_after(strbuf__text(&text), name);
}

struct error *thread_table__process(struct thread_table *table, pid_t tid, uint64_t time_ns,
				    pid_t *ret)
{
	/* IDs are reused. */
	if (time_ns > table->filled_at_ns + NS_PER_S) {
		hashmap__cleanup(&table->processes);
		table->filled_at_ns = time_ns;
	}
	*ret = (pid_t)(uintptr_t)hashmap__get(&table->processes, tid);
	if (*ret || !tid)
		return NULL;
	*ret = look_up_process(tid) ?: tid;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map holds numbers here */
	return hashmap__set(&table->processes, tid, (void *)(uintptr_t)*ret);
}

void thread_table__cleanup(struct thread_table *table)
{
	hashmap__cleanup(&table->processes);
}
