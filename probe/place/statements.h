/* Where source lines are entered, in every copy of them. */
#pragma once

#include "probe/place/copies.h"
#include "probe/place/place.h"

/* Some lines of one file. */
struct line_filter {
	const char *file; /* as typed; NULL for the file of the function that is searched */
	uint32_t first, last;
	const bool *wanted; /* if set, an item for each line from @first */
};

static inline bool line_filter__has(const struct line_filter *filter, uint32_t line)
{
	return line >= filter->first && line <= filter->last &&
	       (!filter->wanted || filter->wanted[line - filter->first]);
}

/* Appends the places of @instance's own lines. One that has code, but no place to probe, gets a refused one. */
struct error *statements__find(struct body *body, struct instance *instance,
			       const struct line_filter *filter, struct place_list *list);
/* The same in each of @copies that has the source of @function. One that lacks a line gets a refused place. */
struct error *statements__find_in_copies(const struct found_copies *copies, const struct instance *function, const struct line_filter *filter, struct place_list *list);
/* The same in all the code that has rows for @filter's file. */
struct error *statements__find_in_file(struct image *image, const struct line_filter *filter,
				       struct place_list *list);
