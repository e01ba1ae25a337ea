#include "probe/path/block-graph.h"
#include "flow/callee.h"

struct graph_builder {
	const struct extent *extent;
	const struct graph_detail *detail;
	const struct code *code;
	VEC(struct block_node) nodes;
	VEC(struct block_edge) edges;
};

static void graph_builder__cleanup(struct graph_builder *builder)
{
	vec__cleanup(&builder->nodes);
	vec__cleanup(&builder->edges);
}

uint32_t block_graph__node_at(const struct block_graph *graph, struct elf_addr addr)
{
	uint32_t low = 0, high = graph->nr_nodes;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (addr_range__contains(graph->nodes[middle].range, addr))
			return middle;
		if (addr.v < graph->nodes[middle].range.start.v)
			high = middle;
		else
			low = middle + 1;
	}
	return graph->nr_nodes;
}

static bool graph_builder__follows_call(const struct graph_builder *builder,
					const struct insn *insn)
{
	const struct code *code = builder->code;
	const struct block *block = code__block_of(code, insn);

	if (insn != block__first(code, block))
		return extent__holds(builder->extent, insn - 1);
	array__for_each(edge, block->preds, block->nr_preds) {
		if (extent__holds(builder->extent, block__last(code, &code->blocks[edge->block])))
			return true;
	}
	return false;
}

static bool graph_builder__cuts_before(const struct graph_builder *builder, const struct insn *insn)
{
	const struct block *block = code__block_of(builder->code, insn);
	const struct extent *extent = builder->extent;

	if (insn == block__first(builder->code, block) ||
	    extent__holds(extent, insn) != extent__holds(extent, insn - 1) ||
	    extent__is_entered(extent, insn - 1, insn))
		return true;
	vec__for_each(target, &builder->detail->cut_calls) {
		if (insn[-1].flow == FLOW_CALL && insn[-1].target.v == target->v)
			return true;
	}
	/* Go's calls start after the stack check, which may run twice. */
	return insn == entry__target(extent->entries.items) ||
	       (builder->detail->with_ends && insn == block__last(builder->code, block) &&
		(block->exit == EXIT_RETURN || block->exit == EXIT_TAIL_CALL));
}

static struct error *graph_builder__chooses_at(const struct graph_builder *builder,
					       const struct insn *insn, bool *ret)
{
	const struct code *code = builder->code;
	struct selection selection;
	struct operand target = {};

	*ret = false;
	if (!builder->detail->with_choices || !extent__holds(builder->extent, insn) ||
	    (dso__kind(code->dso) == DSO_USER ? insn->uprobe : insn->kprobe))
		return NULL;
	if (insn__is_call(insn) || (insn->flow != FLOW_NEXT && code__block_of(code, insn)->exit))
		TRY(insn__indirect_target(code->dso, insn, &target));
	*ret = (target.kind && !operand__is_fixed_memory(&target)) ||
	       (insn->flow == FLOW_NEXT && code__selection(code, insn, &selection));
	return NULL;
}

static struct error *graph_builder__add_nodes(struct graph_builder *builder)
{
	const struct code *code = builder->code;
	bool is_open = false;

	array__for_each(insn, code->insns, code->nr_insns) {
		bool chooses;

		TRY(graph_builder__chooses_at(builder, insn, &chooses));
		if (chooses || graph_builder__cuts_before(builder, insn)) {
			struct block_node node = { .range.start = insn->addr,
						   .first_insn = insn - code->insns,
						   .is_after =
							   !extent__holds(builder->extent, insn) };

			is_open = !node.is_after || (builder->detail->with_ends &&
						     graph_builder__follows_call(builder, insn));
			if (is_open)
				TRY(vec__push(&builder->nodes, node));
		}
		if (is_open) {
			vec__last(&builder->nodes)->nr_insns++;
			vec__last(&builder->nodes)->range.end.v = insn->addr.v + insn->size;
		}
	}
	return NULL;
}

static struct error *graph_builder__link(struct graph_builder *builder, size_t first,
					 struct block_edge added)
{
	for (size_t i = first; i < builder->edges.len; i++) {
		if (builder->edges.items[i].to == added.to)
			return NULL;
	}
	return vec__push(&builder->edges, added);
}

static struct error *graph_builder__add_edges(struct graph_builder *builder,
					      const struct block_graph *graph, uint32_t from)
{
	const struct block_node *node = &graph->nodes[from];
	const struct code *code = builder->code;
	const struct insn *last = &code->insns[node->first_insn + node->nr_insns - 1];
	const struct block *block = code__block_of(code, last);
	bool ends_block = last == block__last(code, block);
	struct block_edge leaving = { from, graph->nr_nodes, EDGE_JUMP };
	size_t first = builder->edges.len;

	if (node->is_after)
		return vec__push(&builder->edges, leaving);
	for (uint32_t i = 0; i < (ends_block ? block->nr_succs : 1); i++) {
		const struct insn *next =
			ends_block ? block__first(code, &code->blocks[block->succs[i].block]) :
				     last + 1;
		struct block_edge edge = { from, block_graph__node_at(graph, next->addr),
					   ends_block ? block->succs[i].kind : EDGE_NEXT };

		if (extent__is_entered(builder->extent, last, next) &&
		    extent__holds(builder->extent, next))
			edge.to = graph->nr_nodes;
		TRY(graph_builder__link(builder, first, edge));
	}
	if (!ends_block || block->exit == EXIT_NONE || block->exit == EXIT_NEVER_RETURNS)
		return NULL;
	return graph_builder__link(builder, first, leaving);
}

static struct error *graph_builder__add_entries(struct graph_builder *builder,
						const struct block_graph *graph)
{
	size_t first = builder->edges.len;

	vec__for_each(entry, &builder->extent->entries) {
		const struct insn *target = entry__target(entry);
		struct block_edge edge = { graph->nr_nodes,
					   block_graph__node_at(graph, target->addr), EDGE_NEXT };

		if (extent__holds(builder->extent, target))
			TRY(graph_builder__link(builder, first, edge));
	}
	return NULL;
}

static struct error *block_graph__index_edges(struct block_graph *graph, struct arena *arena)
{
	uint32_t *slots = arena__array(arena, uint32_t, 2 * (size_t)graph->nr_edges);

	TRY_ALLOC(slots);
	array__for_each(edge, graph->edges, graph->nr_edges) {
		graph->nodes[edge->from].nr_out++;
		graph->nodes[edge->to].nr_in++;
	}
	array__for_each(node, graph->nodes, graph->nr_nodes + 1) {
		node->in = slots;
		node->out = slots + node->nr_in;
		slots += node->nr_in + node->nr_out;
		node->nr_in = node->nr_out = 0;
	}
	for (uint32_t i = 0; i < graph->nr_edges; i++) {
		struct block_node *from = &graph->nodes[graph->edges[i].from];
		struct block_node *to = &graph->nodes[graph->edges[i].to];

		((uint32_t *)from->out)[from->nr_out++] = i;
		((uint32_t *)to->in)[to->nr_in++] = i;
	}
	return NULL;
}

struct error *block_graph__init(struct block_graph *graph, const struct extent *extent,
				const struct graph_detail *detail, struct arena *arena)
{
	SCOPED(graph_builder)
	struct graph_builder builder = { .extent = extent, .detail = detail, .code = extent->code };

	TRY(graph_builder__add_nodes(&builder));
	*graph = (struct block_graph){ .nr_nodes = builder.nodes.len,
				       .is_incomplete = extent->code->incomplete };
	TRY(vec__push(&builder.nodes, (struct block_node){}));
	TRY_ALLOC(graph->nodes = arena__copy_vec(arena, &builder.nodes));
	for (uint32_t i = 0; i < graph->nr_nodes; i++)
		TRY(graph_builder__add_edges(&builder, graph, i));
	TRY(graph_builder__add_entries(&builder, graph));
	graph->nr_edges = builder.edges.len;
	TRY_ALLOC(graph->edges = arena__copy_vec(arena, &builder.edges));
	return block_graph__index_edges(graph, arena);
}
