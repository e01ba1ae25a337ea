/* Places one event in one copy: the solver proposes, the checker grades, and the best is kept. */
#pragma once

#include "probe/evidence/evidence.h"
#include "probe/place/place.h"

struct wanted_line {
	const char *file;
	uint32_t line;
	enum whose whose;
	bool may_lack_code; /* it is known to be a statement that runs, so the source alone may
			       place it */
	const struct insn *trace; /* an instruction that the line table gives to it, or NULL */
};

/*
 * Appends nothing if the copy has no trace of the line, and a refused place if it has no more than
 * that.
 */
struct error *survey__place_line(struct survey *survey, struct wanted_line wanted,
				 struct place_list *list);
/* For an inlined copy. Appends at least one place, if only a refused one. */
struct error *survey__place_entry(struct survey *survey, struct place_list *list);
/* Nothing has run until the first statement, so the views up to it all show the entry's values. */
void place__include_views(struct place *place);
