/* Compiles the reads of strings, of counted bytes and of paths. */
#pragma once

#include "trace/bpf/expr.h"

#define MAX_PATH_SIZE 4096
#define MAX_NAME_LEN 255

/* Each CPU has one, in which a path grows backwards. Only kprobes use it, and those do not nest. */
struct path_buffer {
	uint64_t start; /* kept here, so that the verifier takes every step to be like the last */
	char text[MAX_PATH_SIZE + MAX_NAME_LEN + 1];
};

/* Leaves in R0 the address of a CAPTURE_STRING's or a CAPTURE_PATH's text. */
void compile__text_address(struct compiler *compiler, const struct capture *capture,
			   struct failure *failure);
/* Leaves the start of a CAPTURE_COUNTED in R8, and its length in R9. */
void compile__counted_parts(struct compiler *compiler, const struct expr *value,
			    struct failure *failure);
