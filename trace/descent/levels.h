/* The functions below the first: finding them, probing them, and keeping their recent calls. */
#pragma once

#include "trace/calls/follower.h"
#include "trace/calls/loss-watch.h"
#include "trace/calls/stack.h"
#include "trace/descent/descent.h"

struct level {
	const char *path;
	struct elf_addr entry;
	const char *name;
	enum halt halt; /* why it has no probes, and never will */
	const char *detail;

	struct path_plan *paths;
	struct tracer *tracer; /* NULL until it is placed */
	struct follower *follower;
	struct loss_watch losses;
	pid_t command;
	bool keeps_successes;
	uint64_t since_ns; /* from when on it has all the calls that it should keep */
	VEC(struct call_path *) recent;
	size_t nr_recent_steps;
};

/* Start with only `options` set. */
struct levels {
	const struct descent_options *options;
	VEC(struct level *) all;
	size_t nr_sites;
	struct address_book book;
	struct stack_walker walker;
	struct arena arena;
};

struct error *levels__init(struct levels *levels);
void levels__cleanup(struct levels *levels);

/* The level of the function that @call called. *ret is NULL if that is not known. */
struct error *levels__find(struct levels *levels, const struct call_path *call,
			   const struct callout *callout, struct level **ret);
/* Whether some level has been found, and waits for its probes. */
bool levels__wait(const struct levels *levels);
/* Places them. @command is the one that runs, or 0; without @starts, they wait for the next. */
struct error *levels__place(struct levels *levels, pid_t command, bool starts);
struct error *levels__start(struct levels *levels, pid_t command);

enum reading {
	READ_SETTLED,
	READ_ALL,  /* no call is under way */
	READ_LAST, /* and stop */
};

/* *@has_backlog tells whether some level is behind. */
struct error *levels__read(struct levels *levels, enum reading reading, bool *has_backlog);
/* The one call that @callout of @caller led to, or NULL. */
const struct call_path *level__find_call(const struct level *level, const struct call_path *caller,
					 const struct callout *callout);
