#include "trace/tracefs/task-names.h"

#include <stdio.h>

#include "lib/file.h"
#include "lib/path.h"
#include "trace/tasks/tasks.h"

#define MAX_NAME_SIZE 256

struct error *task_names__set(struct task_names *names, pid_t tid, struct bytes name)
{
	SCOPED(heap) char *added = NULL;
	char *known = hashmap__get(&names->by_thread, tid);

	if (!known) {
		TRY_ALLOC(added = malloc(COMM_SIZE));
		TRY(hashmap__set(&names->by_thread, tid, added));
		known = TAKE(added);
	}
	snprintf(known, COMM_SIZE, "%.*s", (int)name.size,
		 name.size ? (const char *)name.data : "");
	return NULL;
}

static struct error *task_names__add_thread(void *names, pid_t tid)
{
	SCOPED(strbuf) struct strbuf name = {};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	error__delete(file__read(path, MAX_NAME_SIZE, &name));
	if (!name.len)
		return NULL;
	/* /proc adds to a worker's name what it last worked on. */
	strbuf__truncate(&name, starts_with(name.text, "kworker/") &&
						!starts_with(name.text, "kworker/R") ?
					strcspn(name.text, "+-\n") :
					name.len - 1);
	return task_names__set(names, tid, (struct bytes){ (const uint8_t *)name.text, name.len });
}

struct error *task_names__add_process(struct task_names *names, pid_t pid)
{
	SCOPED(vec) struct pid_list pids = {};

	TRY(pid ? vec__push(&pids, pid) : pid_list__add_all(&pids));
	vec__for_each(process, &pids)
		TRY(process__for_each_thread(*process, task_names__add_thread, names));
	return NULL;
}

bool task_names__fill(const struct task_names *names, struct hit *hit)
{
	const char *name = hashmap__get(&names->by_thread, hit->tid);

	if (name)
		snprintf(hit->comm, COMM_SIZE, "%s", name);
	else if (!hit->tid)
		snprintf(hit->comm, COMM_SIZE, "swapper/%hu", (unsigned short)hit->cpu);
	return name;
}

void task_names__cleanup(struct task_names *names)
{
	hashmap__for_each(entry, &names->by_thread)
		free(entry->value);
	hashmap__cleanup(&names->by_thread);
}
