/* For reports on all the copies of a function, which need its DWARF and its code. */
#pragma once

#include "probe/finder.h"
#include "probe/place/copies.h"

typedef struct error *copies_visitor(struct image *image, const struct found_copies *copies,
				     void *data);

/* ERR_SPEC unless @spec is FUNC or FUNC@FILE. Calls @visit for each binary that has copies. */
struct error *finder__visit_copies(struct finder *finder, const struct probe_spec *spec,
				   copies_visitor *visit, void *data);
/* Whether --in and --no-inlines leave the copy in. */
bool copy__is_chosen(const struct copy *copy, const struct finder_options *options);
/* For when they leave none. */
RETURNS_ERROR struct error *copies__none_chosen(const char *function);

static inline bool copy__is_inlined(const struct copy *copy)
{
	return copy->instance && copy->instance->caller;
}

/* Names the copy, as a site without values at the address where the DWARF says that it starts. */
struct error *finder__describe_copy(struct finder *finder, const struct copy *copy,
				    struct arena *arena, struct plan_site *ret);
