/* Which lines of a function or a file can be probed, by the same steps that resolve a spec. */
#pragma once

#include "probe/finder.h"

struct listed_line {
	uint32_t line;
	const char *text;    /* NULL without the source */
	size_t nr_sites;     /* that can be probed */
	enum refusal reason; /* if it has code but no such site, why */
	struct doubt doubt;  /* if it has such a site */
};

struct line_listing {
	const char *function; /* NULL for a file */
	const char *file;
	uint32_t base;		   /* what FUNC:N counts from; 0 for a file */
	const char *no_source;	   /* why there is no text, or it is not what was built; or NULL */
	struct listed_line *lines; /* with the source, every line; otherwise those that have code */
	size_t nr_lines;
};

struct line_listing_list {
	VEC_FIELDS(struct line_listing);
};

/* Appends one listing for each function or file that @range names. Their parts live in @arena. */
struct error *finder__list_lines(struct finder *finder, const struct line_range *range,
				 const struct finder_options *options, struct arena *arena,
				 struct line_listing_list *list);
