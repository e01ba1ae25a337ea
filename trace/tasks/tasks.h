/* Threads and processes, as tracefs knows them. */
#pragma once

#include <sys/types.h>

#include "lib/hashmap.h"
#include "trace/scope.h"

/* The kernel's own IDs are those of the first PID namespace. */
struct pid_namespace {
	uint64_t device, inode;
	bool is_first;
};

/* A @pid of 0 is this process. */
struct error *pid_namespace__of(pid_t pid, struct pid_namespace *ret);

/* Appends every process that /proc shows. */
struct error *pid_list__add_all(struct pid_list *list);

typedef struct error *thread_visitor(void *data, pid_t tid);
/* Also visits the threads that start meanwhile. A process that has ended has none. */
struct error *process__for_each_thread(pid_t pid, thread_visitor *visit, void *data);

/* 0 if it has ended. */
pid_t process__parent(pid_t pid);
/* False also for one that has begun to end. */
bool process__is_alive(pid_t pid);

/* Whether some of its memory is registered with a userfaultfd. */
bool process__handles_page_faults(pid_t pid);

/* Which process a thread belongs to: a tracefs record names only the thread. Starts zeroed. */
struct thread_table {
	struct hashmap processes;
	uint64_t filled_at_ns;
};

/* Gives @tid itself where nothing is known. @time_ns is that of the hit. */
struct error *thread_table__process(struct thread_table *table, pid_t tid, uint64_t time_ns,
				    pid_t *ret);
void thread_table__cleanup(struct thread_table *table);
