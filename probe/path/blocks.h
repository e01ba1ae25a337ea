/* The flow graph of each copy of a function, and a plan with ROLE_BLOCK sites in its nodes. */
#pragma once

#include "probe/finder.h"
#include "probe/path/block-graph.h"
#include "probe/place/copies.h"
#include "probe/site/site.h"

struct block_copy {
	struct block_graph graph; /* no nodes if the copy is among the probe's skipped sites */
	size_t probe;		  /* its index in the plan */
	uint32_t instance;	  /* as in its sites */
	/* These two point into the finder. */
	struct copy copy;
	struct extent extent;
};

struct block_plan {
	struct plan *plan; /* a block that cannot be probed is among the skipped sites */
	VEC(struct block_copy) copies;
};

void block_plan__delete(struct block_plan *blocks);
DEFINE_SCOPED(block_plan)

/* Numbers the nodes' sites as in the plan that a tracer has made of it, which may skip some. */
struct error *block_plan__bind(struct block_plan *blocks, const struct plan *traced);

/* Chooses the sites of a copy. */
struct block_placer {
	struct error *(*add_sites)(void *data, struct block_copy *copy,
				   struct site_builder *builder, struct plan_probe *probe);
	void *data;
	bool with_choices; /* see struct graph_detail */
};

/*
 * @spec names a function, whose split-off parts count as copies; or an address, which stands for
 * the body around it. It is looked for in @dso or, if that is NULL, in the finder's target. A copy
 * without DWARF is left out, with a note.
 */
struct error *finder__place_blocks(struct finder *finder, struct dso *dso,
				   const struct probe_spec *spec,
				   const struct finder_options *options,
				   const struct block_placer *placer, struct block_plan *blocks);
/* The first instruction of @node that can be probed; if there is none, its first, refused. */
struct error *block_copy__place(const struct block_copy *copy, const struct block_node *node,
				struct place *ret);
/* Adds the site of @node, or a skipped one. */
struct error *block_copy__probe(struct block_copy *copy, struct block_node *node,
				const struct place *place, struct site_builder *builder,
				struct plan_probe *probe);
