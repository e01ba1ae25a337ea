/* The lines on which a value can be read. */
#pragma once

#include "probe/place/place.h"
#include "probe/spec/spec.h"

enum read_by {
	BY_ANY_BACKEND,
	BY_TRACEFS,
};

struct line_list {
	VEC_FIELDS(uint32_t);
};

/* Sets @all to the lines of @place's copy that can be probed, and @readable to those with @arg. */
struct error *readable__find(const struct place *place, const struct probe_spec *spec,
			     const struct spec_arg *arg, enum read_by reader, struct line_list *all,
			     struct line_list *readable);
/* Appends "12-15, 20". A run takes in the lines that are not in @all. */
void readable__format(const struct line_list *all, const struct line_list *readable,
		      struct strbuf *out);
/* Appends "@<SYMBOL+[0-12,20-31]>" for each part of @place's copy in which tracefs reaches @arg. */
struct error *readable__format_offsets(const struct place *place, const struct probe_spec *spec,
				       const struct spec_arg *arg, struct strbuf *out);
