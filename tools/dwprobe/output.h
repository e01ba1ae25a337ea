/* Where results go. A command that fails before it writes leaves the -o file as it was. */
#pragma once

#include <stdio.h>

#include "lib/error.h"

/* Must not move while it is open. */
struct output {
	FILE *stream;
	int fd;
	const char *path; /* NULL for stdout */
	bool created;
	bool started;
	int errnum; /* of the first write that failed */
};

/* A NULL @path, or "-", is stdout. */
struct error *output__open(struct output *output, const char *path);
/* Reports any write that failed, except to a pipe whose reader has left. */
struct error *output__close(struct output *output, bool succeeded);
