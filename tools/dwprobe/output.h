/*
 * Where results go. A file that exists keeps its contents until they are published, which a command
 * that fails never does. It is then written in place, and so keeps its links, owner and mode.
 */
#pragma once

#include <stdio.h>

#include "lib/strbuf.h"

/* Must not move while it is open. */
struct output {
	FILE *stream;
	int fd;
	const char *path; /* NULL for stdout */
	bool created, has_data;
	bool is_holding;
	struct strbuf held;
	int errnum; /* of the first write that failed */
};

/* A NULL @path, or "-", is stdout. */
struct error *output__open(struct output *output, const char *path);
/* Fails if the file is one that this process has read. */
struct error *output__check(const struct output *output);
/* After that check, writes out what is held, and from then on all that comes. */
struct error *output__publish(struct output *output);
/*
 * Publishes if the command @succeeded. Reports any write that failed, except to a pipe whose reader
 * has left.
 */
struct error *output__close(struct output *output, bool succeeded);
