/* The kernel places and removes probes one by one, and takes milliseconds for each kprobe. */
#pragma once

#include "lib/error.h"
#include "lib/progress.h"

struct chore {
	struct progress progress;
	int cancel_fd;
};

/* A long wait gets a note too, for those who see no progress. @cancel_fd may be -1. */
struct chore chore__placing(const struct reporter *reporter, size_t nr_probes, size_t nr_kprobes,
			    int cancel_fd);
struct chore chore__removing(const struct reporter *reporter, size_t nr_kprobes);
/* Before each probe. An error once the descriptor is readable. */
struct error *chore__step(struct chore *chore);
/* Also serves SCOPED(chore). */
void chore__cleanup(struct chore *chore);
