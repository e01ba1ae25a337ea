/* Where source lines are entered, in every copy of them. */
#pragma once

#include "probe/place/file-search.h"
#include "probe/place/place.h"

/*
 * Appends the places of @instance's own lines. One that has code, but no place to probe, gets a
 * refused one.
 */
struct error *statements__find(struct body *body, struct instance *instance,
			       const struct line_filter *filter, struct place_list *list);
/*
 * The same in each of @copies that has the source of @function. One that lacks a line gets a
 * refused place.
 */
struct error *statements__find_in_copies(const struct found_copies *copies,
					 const struct instance *function,
					 const struct line_filter *filter, struct place_list *list);
/* The same in all the code that has rows for @filter's file. */
struct error *statements__find_in_file(struct image *image, const struct line_filter *filter,
				       struct place_list *list);
