/* The events that the running kernel and its modules have of their own. */
#pragma once

#include "probe/finder.h"

/* Appends those that match the two globs, by name. ERR_NOT_FOUND if there is none. */
struct error *tracepoints__find(const char *group, const char *name, struct arena *arena,
				struct tracepoint_list *list);
