/* A directed graph of numbered nodes, which does not change once it is made. */
#pragma once

#include "lib/arena.h"
#include "lib/vec.h"

struct node_list {
	VEC_FIELDS(uint32_t);
};

struct arc {
	uint32_t from, to;
};

struct arc_list {
	VEC_FIELDS(struct arc);
};

struct graph_node {
	uint32_t *succs, *preds; /* in the order of the arcs */
	uint32_t nr_succs, nr_preds;
	uint32_t visit; /* see graph__visit() */
};

struct graph {
	struct graph_node *nodes;
	size_t nr_nodes;
	uint32_t walk;
};

struct error *graph__init(struct graph *graph, size_t nr_nodes, const struct arc_list *arcs,
			  struct arena *arena);

/* Forgets all visits, at no cost. One walk at a time can be under way. */
static inline void graph__start_walk(struct graph *graph)
{
	graph->walk++;
}

/* Whether this walk comes to @node for the first time. */
static inline bool graph__visit(struct graph *graph, uint32_t node)
{
	bool is_new = graph->nodes[node].visit != graph->walk;

	graph->nodes[node].visit = graph->walk;
	return is_new;
}

bool node_list__has(const struct node_list *list, uint32_t node);
int compare_nodes(const void *left, const void *right);

/*
 * Whether every cycle through either node passes the other, so that a closed walk visits both
 * equally often.
 */
struct error *graph__alternate(struct graph *graph, uint32_t a, uint32_t b, bool *ret);
