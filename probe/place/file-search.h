/* From lines of a file to the copies that may have them. */
#pragma once

#include "probe/place/copies.h"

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

/* @instance is the function that is searched, or NULL. */
bool line_filter__has_file(const struct line_filter *filter, const struct unit *unit,
			   const struct instance *instance, const char *file);

struct file_copies {
	struct found_copies copies;    /* all those of each function that has one of the lines */
	struct body_list with_orphans; /* where a row of them belongs to no copy */
};

/* Fills a zeroed one. */
struct error *file_copies__find(struct file_copies *found, struct image *image,
				const struct line_filter *filter);
void file_copies__cleanup(struct file_copies *found);
