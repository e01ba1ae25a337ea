/* Branch stacks: the straight code between two taken branches ran once, in a known time. */
#pragma once

#include "annotate/samples/internal.h"

/* From the target of one taken branch to the next branch that was taken. */
struct branch_run {
	uint64_t first, last; /* the places of two instructions */
	struct branch_stats stats;
};

struct error *samples__add_branches(struct samples *samples, const struct perf_record *record);

struct placed_run {
	struct elf_addr first, last;
	const struct branch_stats *stats;
};

struct placed_runs {
	VEC_FIELDS(struct placed_run);
};

/* Appends those of @binary. */
struct error *placed_runs__add(struct placed_runs *runs, const struct recorded_binary *binary,
			       const struct placement *placement);
/* Sets the branch statistics and IPC of the instructions and of the whole. Sorts @runs. */
struct error *annotation__add_runs(struct annotation *annotation, struct placed_runs *runs);
