/* One step in a chain of inlined calls. */
#pragma once

#include <stdint.h>

struct source_frame {
	const char *function;
	const char *file; /* NULL if unknown */
	uint32_t line;
	uint32_t column;    /* 0 if unknown */
	uint32_t decl_line; /* of the function, if in @file; only the symbolizer gives it */
};
