/* How code below tools/ tells the user things without printing. Any callback may be NULL. */
#pragma once

#include "lib/macros.h"

struct reporter {
	void (*note)(void *data, const char *message);
	/* @total is 0 when unknown. A call with @what NULL ends the work. */
	void (*progress)(void *data, const char *what, uint64_t done, uint64_t total);
	void *data;
};

PRINTF(2, 3) void reporter__note(const struct reporter *reporter, const char *fmt, ...);
void reporter__progress(const struct reporter *reporter, const char *what, uint64_t done,
			uint64_t total);
