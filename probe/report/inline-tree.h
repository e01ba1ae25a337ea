/* What was inlined into each copy of a function. */
#pragma once

#include "probe/finder.h"

struct inlined_call {
	struct source_frame call; /* the function that is called, and the line that calls it */
	struct elf_addr entry;
	bool has_entry;
	uint64_t size;		    /* in bytes, with all that was inlined into it */
	struct inlined_call *calls; /* in the order of the source */
	size_t nr_calls;
};

struct inline_tree {
	struct plan_site copy;
	struct inlined_call root;
	size_t nr_calls;    /* at every depth */
	unsigned int depth; /* of the deepest */
};

struct inline_trees {
	VEC_FIELDS(struct inline_tree);
};

/* The trees' parts live in @arena. */
struct error *finder__inline_trees(struct finder *finder, const struct probe_spec *spec,
				   const struct finder_options *options, struct arena *arena,
				   struct inline_trees *list);
