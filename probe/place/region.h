/* Chooses, among the starts of a line or a copy, those that fire once for each entry into it. */
#pragma once

#include "probe/place/place.h"

/* A point in the code from which control is inside the region, or outside it. */
struct mark {
	const struct insn *insn;
	const struct line_row *row; /* NULL in a region that is not made of rows */
	bool is_inside;
};

struct mark_list {
	VEC_FIELDS(struct mark);
};

struct region {
	struct body *body;
	/* Appends the marks of one block, in order. */
	struct error *(*find_marks)(const struct region *region, uint32_t block,
				    struct mark_list *list);
	/* It is mixed with other code, so control may leave and come back in one run. */
	bool is_interleaved;
	struct place model; /* what its places have in common */
};

/* @starts has an item for each block, set where the block has a mark that is inside. */
struct error *region__find_entries(const struct region *region, const bool *starts,
				   struct place_list *list);
