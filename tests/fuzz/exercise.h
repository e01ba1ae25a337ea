/* Uses a binary or a plan as the commands do. A step that fails does not stop the next. */
#pragma once

#include "annotate/annotation.h"
#include "dwarf/debuginfo.h"
#include "probe/finder.h"

enum exercise_step {
	STEP_ENTRIES = 1 << 0, /* each function, with its parameters */
	STEP_EXITS = 1 << 1,
	STEP_LISTINGS = 1 << 2,
	STEP_LINES = 1 << 3, /* some lines of each listing, with their variables */
	STEP_MARKERS = 1 << 4,
	STEP_ANNOTATIONS = 1 << 5,
	STEP_ALL = (1 << 6) - 1,
};

/* Fails if the target cannot be opened, or no step gave a site or a line. */
struct error *exercise_target(const struct target_options *options, unsigned int steps);
/* Every kind of lookup in the index. */
struct error *exercise_index(struct debuginfo *debuginfo);
/* Every emitter. */
void exercise_plan(const struct plan *plan);
/* Every view. */
struct error *exercise_annotation(struct annotation *annotation);
struct error *format_plan(const struct plan *plan, char **ret);

struct section_copies {
	VEC_FIELDS(void *);
};

/* Moves each DWARF section into a heap block of its own, where ASan sees a read past its end. */
struct error *section_copies__make(struct section_copies *copies, struct dso *dso);
/* Call it after the target is deleted. */
void section_copies__cleanup(struct section_copies *copies);
