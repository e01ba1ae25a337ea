#include "lib/graph.h"

struct error *graph__init(struct graph *graph, size_t nr_nodes, const struct arc_list *arcs,
			  struct arena *arena)
{
	uint32_t *ends = arena__array(arena, uint32_t, 2 * arcs->len);

	*graph = (struct graph){ arena__array(arena, struct graph_node, nr_nodes), nr_nodes, 0 };
	TRY_ALLOC(ends && graph->nodes);
	vec__for_each(arc, arcs) {
		graph->nodes[arc->from].nr_succs++;
		graph->nodes[arc->to].nr_preds++;
	}
	array__for_each(node, graph->nodes, nr_nodes) {
		node->succs = ends;
		node->preds = ends + node->nr_succs;
		ends += node->nr_succs + node->nr_preds;
		node->nr_succs = node->nr_preds = 0;
	}
	vec__for_each(arc, arcs) {
		struct graph_node *from = &graph->nodes[arc->from], *to = &graph->nodes[arc->to];

		from->succs[from->nr_succs++] = arc->to;
		to->preds[to->nr_preds++] = arc->from;
	}
	return NULL;
}

bool node_list__has(const struct node_list *list, uint32_t node)
{
	vec__for_each(item, list) {
		if (*item == node)
			return true;
	}
	return false;
}

int compare_nodes(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static struct error *graph__cycles_around(struct graph *graph, uint32_t start, uint32_t avoided,
					  bool *ret)
{
	SCOPED(vec) struct node_list pending = {};

	graph__start_walk(graph);
	graph__visit(graph, avoided);
	TRY(vec__push(&pending, start));
	while (pending.len && !*ret) {
		const struct graph_node *node = &graph->nodes[pending.items[--pending.len]];

		array__for_each(next, node->succs, node->nr_succs) {
			*ret |= *next == start;
			if (graph__visit(graph, *next))
				TRY(vec__push(&pending, *next));
		}
	}
	return NULL;
}

struct error *graph__alternate(struct graph *graph, uint32_t a, uint32_t b, bool *ret)
{
	bool strays = false;

	TRY(graph__cycles_around(graph, a, b, &strays) ?:
							 graph__cycles_around(graph, b, a, &strays));
	*ret = !strays;
	return NULL;
}
