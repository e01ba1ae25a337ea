/* Compiles the walk from a dentry to its path. */
#pragma once

#include "trace/bpf/expr.h"

#define MAX_PATH_SIZE 4096
#define MAX_NAME_LEN 255

/* Each CPU has one, in which a path grows backwards. Only kprobes use it, and those do not nest. */
struct path_buffer {
	uint64_t start; /* kept here, so that the verifier takes every step to be like the last */
	char text[MAX_PATH_SIZE + MAX_NAME_LEN + 1];
};

/* Leaves in R0 the address of the text. */
void compile__path(struct compiler *compiler, const struct expr *value, struct failure *failure);
