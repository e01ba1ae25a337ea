/* The flow graph of one copy of a function, and what follows from probes on some of its nodes. */
#pragma once

#include "lib/graph.h"
#include "probe/place/extent.h"

/* A basic block; in an inlined copy, the part of one that runs during a call. */
struct block_node {
	struct addr_range range;
	uint32_t first_insn, nr_insns; /* in the body's code */
	const uint32_t *in, *out;      /* numbers of edges */
	uint32_t nr_in, nr_out;
	bool is_after; /* the caller's code that follows a call; see graph_detail */

	bool is_probed;
	struct elf_addr probed_at;
	size_t site_number; /* as in struct hit, after block_plan__bind() */
};

struct block_edge {
	uint32_t from, to;
	enum edge_kind kind;
};

struct block_graph {
	/* By address. One more, nodes[nr_nodes], stands for all that is outside a call. */
	struct block_node *nodes;
	uint32_t nr_nodes;
	struct block_edge *edges;
	uint32_t nr_edges;
	bool is_incomplete; /* an indirect jump may lead anywhere */
};

/* What following single calls needs, beyond counting. */
struct graph_detail {
	/* The instruction that leaves a body is a node, as is the code after an inlined copy. */
	bool with_ends;
	struct addr_list cut_calls; /* a direct call to one of these ends its node */
	/*
	 * A selection, or a call through a pointer, starts a node, whose probe then sees its way.
	 */
	bool with_choices;
};

struct error *block_graph__init(struct block_graph *graph, const struct extent *extent,
				const struct graph_detail *detail, struct arena *arena);
/* The number of the node that covers @addr, or nr_nodes. */
uint32_t block_graph__node_at(const struct block_graph *graph, struct elf_addr addr);

#define COUNT_UNKNOWN UINT64_MAX

/*
 * @nodes has nr_nodes counts, COUNT_UNKNOWN where there is no probe. Fills in those that follow
 * from what flows in and out, and the nr_edges items of @edges likewise. A call that was under way
 * when counting started or stopped can put an inferred count off by one.
 */
void block_graph__infer_counts(const struct block_graph *graph, uint64_t *nodes, uint64_t *edges);

enum passage {
	PASSAGE_NONE, /* control cannot get there without firing another probe */
	PASSAGE_CERTAIN,
	PASSAGE_AMBIGUOUS,
};

/*
 * How control got from one node to another when no probe fired in between. Either may be the
 * outside. Appends the nodes that it must have passed next, as far as there is only one way.
 */
struct error *block_graph__infer_passage(const struct block_graph *graph, uint32_t from,
					 uint32_t to, struct node_list *passed, enum passage *ret);
/*
 * Sets the item of @reached for each node that control can come to after @from, without entering
 * one that is @barred (which may be NULL). Both have an item for the outside, where it stops.
 */
struct error *block_graph__flood(const struct block_graph *graph, uint32_t from, const bool *barred,
				 bool *reached);
