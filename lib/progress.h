/* Reports how far a long piece of work has come. Work that ends soon is never mentioned. */
#pragma once

#include "lib/reporter.h"

struct progress {
	const struct reporter *reporter; /* or NULL */
	const char *what;
	uint64_t total, done;
	uint64_t due_ns; /* of the next report */
	bool is_shown;
};

/* Before each piece. */
void progress__step(struct progress *progress);
/* Also serves SCOPED(progress). */
void progress__cleanup(struct progress *progress);
