/* --if for whole calls: it sees the values at a call's start, and $retval. */
#pragma once

#include "trace/calls/call-path.h"
#include "trace/filter/filter.h"

/* Start with it zeroed. */
struct call_filter {
	struct hashmap conditions; /* by the copy's number */
	VEC(struct hit_value) values;
	bool uses_result;
	struct arena arena;
};

/* With a NULL @filter, every call passes. */
struct error *call_filter__init(struct call_filter *bound, const struct filter *filter,
				const struct path_plan *paths);
struct error *call_filter__test(struct call_filter *bound, const struct call_path *call, bool *ret);
/* Also serves SCOPED(call_filter). */
void call_filter__cleanup(struct call_filter *bound);
/* Call it first. See filter__list_lacking(). */
struct error *call_filter__list_lacking(struct call_filter *bound, const struct filter *filter,
					const struct path_plan *paths, struct tested_list *list);
