/* What can be told about the nodes of a graph that have no probe. */
#include "probe/path/block-graph.h"

/* A node's count is the sum of those on one side of it. True if that gave something new. */
static bool balance(uint64_t *total, const uint32_t *side, uint32_t nr_edges, uint64_t *edges)
{
	uint32_t nr_unknown = 0;
	uint64_t sum = 0;

	array__for_each(edge, side, nr_edges) {
		nr_unknown += edges[*edge] == COUNT_UNKNOWN;
		sum += edges[*edge] == COUNT_UNKNOWN ? 0 : edges[*edge];
	}
	if (*total == COUNT_UNKNOWN) {
		*total = nr_edges && !nr_unknown ? sum : COUNT_UNKNOWN;
		return *total != COUNT_UNKNOWN;
	}
	if (!nr_unknown || sum > *total || (nr_unknown > 1 && sum < *total))
		return false;
	array__for_each(edge, side, nr_edges) {
		if (edges[*edge] == COUNT_UNKNOWN)
			edges[*edge] = *total - sum;
	}
	return true;
}

void block_graph__infer_counts(const struct block_graph *graph, uint64_t *nodes, uint64_t *edges)
{
	bool changed = true;

	for (uint32_t i = 0; i < graph->nr_edges; i++)
		edges[i] = COUNT_UNKNOWN;
	while (changed) {
		changed = false;
		for (uint32_t i = 0; i < graph->nr_nodes; i++) {
			const struct block_node *node = &graph->nodes[i];

			if (!graph->is_incomplete)
				changed |= balance(&nodes[i], node->in, node->nr_in, edges);
			changed |= balance(&nodes[i], node->out, node->nr_out, edges);
		}
	}
}

static bool block_graph__is_silent(const struct block_graph *graph, uint32_t node)
{
	return node != graph->nr_nodes && !graph->nodes[node].is_probed;
}

/* Collects the nodes without a probe from which @to is reached through no other probe. */
static struct error *block_graph__find_approaches(const struct block_graph *graph, uint32_t to,
						  struct hashmap *found)
{
	SCOPED(vec) struct node_list pending = {};

	for (uint32_t next = to;; next = pending.items[--pending.len]) {
		array__for_each(edge, graph->nodes[next].in, graph->nodes[next].nr_in) {
			uint32_t from = graph->edges[*edge].from;

			if (block_graph__is_silent(graph, from) && !hashmap__get(found, from))
				TRY(hashmap__set(found, from, found) ?: vec__push(&pending, from));
		}
		if (!pending.len)
			return NULL;
	}
}

struct error *block_graph__infer_passage(const struct block_graph *graph, uint32_t from,
					 uint32_t to, struct node_list *passed, enum passage *ret)
{
	SCOPED(hashmap) struct hashmap approaches = {};

	TRY(block_graph__find_approaches(graph, to, &approaches));
	/* Each approach leads to @to, so a way without a fork cannot go round in a circle. */
	for (;;) {
		const struct block_node *node = &graph->nodes[from];
		uint32_t nr_ways = 0;

		array__for_each(edge, node->out, node->nr_out) {
			uint32_t next = graph->edges[*edge].to;

			if (next == to || hashmap__get(&approaches, next)) {
				nr_ways++;
				from = next;
			}
		}
		*ret = nr_ways > 1 ? PASSAGE_AMBIGUOUS : nr_ways ? PASSAGE_CERTAIN : PASSAGE_NONE;
		if (nr_ways != 1 || from == to)
			return NULL;
		TRY(vec__push(passed, from));
	}
}

struct error *block_graph__flood(const struct block_graph *graph, uint32_t from, const bool *barred,
				 bool *reached)
{
	SCOPED(vec) struct node_list pending = {};

	for (;; from = pending.items[--pending.len]) {
		array__for_each(edge, graph->nodes[from].out, graph->nodes[from].nr_out) {
			uint32_t next = graph->edges[*edge].to;

			if (reached[next] || (barred && barred[next]))
				continue;
			reached[next] = true;
			if (next != graph->nr_nodes)
				TRY(vec__push(&pending, next));
		}
		if (!pending.len)
			return NULL;
	}
}
