/* Compiles the reads of an object with all that its views lead to. See value/view.h. */
#pragma once

#include "trace/bpf/expr.h"

/*
 * Into the slot at @offset from RECORD. Only a failure to read the object itself goes to @failure.
 */
void compile__followed(struct compiler *compiler, const struct capture *capture, int offset,
		       struct failure *failure);
