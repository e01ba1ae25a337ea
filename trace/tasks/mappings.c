#include "trace/tasks/mappings.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/file.h"
#include "lib/hashmap.h"
#include "trace/tasks/perf-rings.h"
#include "trace/tasks/record-queue.h"

#define RING_SIZE (256u << 10)
#define MAX_MAPS_SIZE (64u << 20)

struct address_space {
	VEC(struct code_mapping) mappings; /* a later one hides an earlier */
	bool is_complete;		   /* otherwise it began before we did */
	pid_t parent;
};

struct mappings {
	struct perf_rings rings;
	struct record_queue reports;
	struct hashmap spaces, paths;
	struct arena arena;
};

struct error *mappings__new(struct mappings **ret)
{
	SCOPED(mappings) struct mappings *mappings = calloc(1, sizeof(*mappings));
	struct perf_event_attr attr = perf_attr__for_reports();

	TRY_ALLOC(mappings);
	attr.mmap = attr.mmap2 = attr.comm = attr.task = 1;
	TRY(perf_rings__open(&mappings->rings, attr, RING_SIZE));
	*ret = TAKE(mappings);
	return NULL;
}

static void address_space__forget(struct address_space *space)
{
	vec__cleanup(&space->mappings);
	*space = (struct address_space){};
}

static void mappings__forget(struct mappings *mappings)
{
	hashmap__for_each(entry, &mappings->spaces)
		address_space__forget(entry->value);
}

void mappings__delete(struct mappings *mappings)
{
	if (!mappings)
		return;
	perf_rings__cleanup(&mappings->rings);
	record_queue__cleanup(&mappings->reports);
	mappings__forget(mappings);
	hashmap__cleanup(&mappings->spaces);
	hashmap__cleanup(&mappings->paths);
	arena__cleanup(&mappings->arena);
	free(mappings);
}

static struct error *mappings__space(struct mappings *mappings, uint64_t pid,
				     struct address_space **ret)
{
	*ret = hashmap__get(&mappings->spaces, pid);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = arena__new(&mappings->arena, struct address_space));
	return hashmap__set(&mappings->spaces, pid, *ret);
}

static struct error *mappings__add(struct mappings *mappings, struct address_space *space,
				   struct code_mapping mapping)
{
	char *path = hashmap__get_string(&mappings->paths, mapping.path);

	if (!path) {
		TRY_ALLOC(path = arena__strdup(&mappings->arena, mapping.path));
		TRY(hashmap__set_string(&mappings->paths, path, path));
	}
	mapping.path = path;
	return vec__push(&space->mappings, mapping);
}

static struct error *mappings__on_mmap(struct mappings *mappings, struct address_space *space,
				       struct reader *body)
{
	struct code_mapping mapping;

	reader__uint(body, sizeof(uint32_t)); /* the thread */
	mapping.start.v = reader__uint(body, sizeof(uint64_t));
	mapping.end.v = mapping.start.v + reader__uint(body, sizeof(uint64_t));
	mapping.offset.v = reader__uint(body, sizeof(uint64_t));
	reader__uint(body, sizeof(uint64_t)); /* the device */
	mapping.inode = reader__uint(body, sizeof(uint64_t));
	reader__bytes(body, 2 * sizeof(uint64_t)); /* its generation; protection and flags */
	mapping.path = reader__string(body);
	return mappings__add(mappings, space, mapping);
}

static struct error *mappings__on_fork(struct mappings *mappings, struct address_space *child,
				       pid_t parent_pid)
{
	struct address_space *parent;

	TRY(mappings__space(mappings, parent_pid, &parent));
	if (parent == child)
		return NULL;
	address_space__forget(child);
	child->is_complete = parent->is_complete;
	child->parent = parent_pid;
	vec__for_each(mapping, &parent->mappings)
		TRY(vec__push(&child->mappings, *mapping));
	return NULL;
}

static struct error *mappings__apply(void *data, const struct record *report)
{
	const struct perf_event_header *header = (const void *)report->data.data;
	struct reader body = reader__at(report->data, sizeof(*header));
	uint64_t pid = reader__uint(&body, sizeof(uint32_t));
	struct mappings *mappings = data;
	struct address_space *space;

	if (header->type == PERF_RECORD_LOST) {
		mappings__forget(mappings);
		return NULL;
	}
	TRY(mappings__space(mappings, pid, &space));
	if (header->type == PERF_RECORD_MMAP2)
		return mappings__on_mmap(mappings, space, &body);
	if (header->type == PERF_RECORD_FORK)
		return mappings__on_fork(mappings, space,
					 (pid_t)reader__uint(&body, sizeof(uint32_t)));
	if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
		address_space__forget(space);
		space->is_complete = true;
	}
	/* The parent's ID, then the thread's. */
	if (header->type == PERF_RECORD_EXIT && reader__uint(&body, sizeof(uint64_t)) >> 32 == pid)
		address_space__forget(space);
	return NULL;
}

struct error *mappings__advance(struct mappings *mappings, uint64_t time_ns)
{
	TRY(perf_rings__read(&mappings->rings, perf_report__enqueue, &mappings->reports));
	return record_queue__drain(&mappings->reports, time_ns, mappings__apply, mappings);
}

/* "START-END r-xp OFFSET DEVICE INODE PATH" */
bool code_mapping__parse(char *line, struct code_mapping *ret)
{
	ret->start.v = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	ret->end.v = strtoull(line + 1, &line, 16);
	if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
		return false;
	ret->offset.v = strtoull(line + strlen(" r-xp "), &line, 16);
	line += strspn(line, " ");
	ret->inode = strtoull(line + strcspn(line, " "), &line, 10);
	ret->path = line + strspn(line, " ");
	return true;
}

void process__read_maps(pid_t pid, struct strbuf *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	error__delete(file__read(path, MAX_MAPS_SIZE, text));
}

/* A child that has ended since had what its parent has. */
static struct error *mappings__load(struct mappings *mappings, struct address_space *space,
				    pid_t pid)
{
	const pid_t sources[] = { pid, space->parent };
	SCOPED(strbuf) struct strbuf text = {};
	struct code_mapping mapping;
	char *rest;

	for (size_t i = 0; i < ARRAY_SIZE(sources) && !text.len; i++)
		process__read_maps(sources[i], &text);
	space->is_complete = true;
	rest = text.text;
	for (char *line; (line = strsep(&rest, "\n"));)
		if (code_mapping__parse(line, &mapping))
			TRY(mappings__add(mappings, space, mapping));
	return NULL;
}

struct error *mappings__find(struct mappings *mappings, pid_t pid, struct run_addr addr,
			     const struct code_mapping **ret)
{
	struct address_space *space;

	TRY(mappings__space(mappings, pid, &space));
	if (!space->is_complete)
		TRY(mappings__load(mappings, space, pid));
	*ret = NULL;
	vec__for_each(mapping, &space->mappings)
		if (addr.v >= mapping->start.v && addr.v < mapping->end.v)
			*ret = mapping;
	return NULL;
}
