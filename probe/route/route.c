#include "probe/route/route.h"

struct error *route__next_signs(struct route *route, uint32_t node, bool backwards,
				struct node_list *signs, bool *is_cycle)
{
	SCOPED(vec) struct node_list pending = {};
	struct graph *graph = route->graph;

	graph__start_walk(graph);
	for (uint32_t at = node;; at = pending.items[--pending.len]) {
		const struct graph_node *from = &graph->nodes[at];

		array__for_each(next, backwards ? from->preds : from->succs,
				backwards ? from->nr_preds : from->nr_succs) {
			if (!graph__visit(graph, *next))
				continue;
			if (route->facts(route, *next).is_sign)
				TRY(vec__push(signs, *next));
			else if (*next == node)
				*is_cycle = true;
			else
				TRY(vec__push(&pending, *next));
		}
		if (!pending.len)
			return NULL;
	}
}
