#include "probe/readable.h"

#include <inttypes.h>

#include "probe/statements.h"
#include "probe/value.h"

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

struct error *readable__find(const struct place *place, const struct probe_spec *spec,
			     const struct spec_arg *arg, struct line_list *all,
			     struct line_list *readable)
{
	SCOPED(vec) struct place_list places = {};
	SCOPED(arena) struct arena scratch = {};

	TRY(statements__find(place->body, place->instance,
			     &(struct line_filter){ .last = UINT32_MAX }, &places));
	vec__for_each(candidate, &places) {
		SCOPED(lookup) struct lookup lookup = lookup__at(candidate, &scratch);
		SCOPED(error) struct error *absent = NULL;
		struct plan_arg value = {};

		if (candidate->reason)
			continue;
		absent = value__resolve(&lookup, spec, arg, &value);
		TRY(vec__push(all, candidate->line));
		if (value.value)
			TRY(vec__push(readable, candidate->line));
	}
	vec__sort_unique(all, compare_lines);
	vec__sort_unique(readable, compare_lines);
	return NULL;
}

void readable__format(const struct line_list *all, const struct line_list *readable,
		      struct strbuf *out)
{
	size_t in_all = 0;

	for (size_t first = 0, last; first < readable->len; first = last + 1) {
		while (all->items[in_all] != readable->items[first])
			in_all++;
		for (last = first; last + 1 < readable->len &&
				   all->items[in_all + 1] == readable->items[last + 1];
		     last++)
			in_all++;
		strbuf__printf(out, "%s%" PRIu32, first ? ", " : "", readable->items[first]);
		if (last > first)
			strbuf__printf(out, "-%" PRIu32, readable->items[last]);
	}
}
