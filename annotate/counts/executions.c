/*
 * An inlined copy is counted in the graph of the whole body around it, where only the blocks that
 * bear on it get probes. So it needs no clean way in and out, as following a call does.
 */
#include "annotate/counts/executions.h"

#include "lib/text.h"
#include "probe/finder-internal.h"
#include "probe/path/blocks.h"

struct counted_body {
	size_t index;		 /* in blocks->copies */
	bool *wanted;		 /* for each node */
	uint64_t *nodes, *edges; /* counts */
};

struct executions {
	struct annotation *annotation;
	size_t event;
	struct block_plan *blocks;
	struct hashmap bodies; /* a counted_body for each struct body */
};

void executions__delete(struct executions *executions)
{
	if (!executions)
		return;
	block_plan__delete(executions->blocks);
	hashmap__cleanup(&executions->bodies);
	free(executions);
}

const struct plan *executions__plan(const struct executions *executions)
{
	return executions->blocks->plan;
}

static struct block_graph *executions__graph(const struct executions *executions,
					     const struct counted_body *counted)
{
	return &executions->blocks->copies.items[counted->index].graph;
}

static struct error *executions__add_body(struct executions *executions,
					  const struct annotation_copy *shown)
{
	struct arena *arena = &executions->blocks->plan->arena;
	struct body *body = shown->body;
	struct counted_body *counted;
	struct block_copy *copy;

	if (hashmap__get(&executions->bodies, (uintptr_t)body))
		return NULL;
	TRY_ALLOC(counted = arena__new(arena, struct counted_body));
	counted->index = executions->blocks->copies.len;
	TRY(vec__push(&executions->blocks->copies, (struct block_copy){}));
	copy = vec__last(&executions->blocks->copies);
	copy->copy = (struct copy){ .body = body,
				    .instance = body->instance,
				    .name = shown->symbol,
				    .start = body->entry };
	TRY(extent__init(&copy->extent, body, body->instance));
	if (!copy->extent.reason)
		TRY(block_graph__init(&copy->graph, &copy->extent, &(struct graph_detail){},
				      arena));
	TRY_ALLOC(counted->wanted = arena__array(arena, bool, copy->graph.nr_nodes + 1));
	TRY_ALLOC(counted->nodes = arena__array(arena, uint64_t, copy->graph.nr_nodes + 1));
	TRY_ALLOC(counted->edges = arena__array(arena, uint64_t, copy->graph.nr_edges));
	return hashmap__set(&executions->bodies, (uintptr_t)body, counted);
}

/* With @neighbours, also the nodes from which the counts of its edges follow. */
static void executions__want(struct executions *executions, const struct body *body,
			     struct elf_addr addr, bool neighbours)
{
	struct counted_body *counted = hashmap__get(&executions->bodies, (uintptr_t)body);
	const struct block_graph *graph = executions__graph(executions, counted);
	uint32_t number = block_graph__node_at(graph, addr);

	counted->wanted[number] = true;
	array__for_each(edge, graph->edges, neighbours ? graph->nr_edges : 0) {
		if (edge->from == number || edge->to == number)
			counted->wanted[edge->from] = counted->wanted[edge->to] = true;
	}
}

static void executions__choose_nodes(struct executions *executions)
{
	const struct annotation *annotation = executions->annotation;

	array__for_each(copy, annotation->copies, annotation->nr_copies) {
		array__for_each(insn, copy->insns, copy->nr_insns) {
			if (!insn->is_context && !insn->is_padding)
				executions__want(executions, copy->body, insn->insn.addr,
						 copy->is_inlined && insn->line.refusal);
		}
	}
	vec__for_each(line, &annotation->source) {
		array__for_each(place, (*line)->entries, (*line)->nr_entries) {
			struct crossing crossing = place__crossing(place);

			executions__want(executions, place->body, crossing.to, crossing.from);
			if (crossing.from)
				executions__want(executions, place->body, crossing.from->addr,
						 true);
		}
	}
}

static struct error *executions__place_probes(struct executions *executions)
{
	SCOPED(hashmap) struct hashmap instance_numbers = {};
	struct plan *plan = executions->blocks->plan;
	struct site_builder builder = { &plan->arena, NULL, .instance_numbers = &instance_numbers };
	const char *function = executions->annotation->function;
	struct probe_spec spec = { .text = function, .event = "block" };

	TRY(plan__add_probe(plan, &spec, executions->annotation->dso,
			    &(struct place){ .function = function, .role = ROLE_BLOCK }));
	plan->target = plan->probes.items->binary;
	vec__for_each(copy, &executions->blocks->copies) {
		const struct counted_body *counted =
			hashmap__get(&executions->bodies, (uintptr_t)copy->copy.body);

		array__for_each(node, copy->graph.nodes, copy->graph.nr_nodes) {
			struct place place;

			if (!counted->wanted[node - copy->graph.nodes])
				continue;
			TRY(block_copy__place(copy, node, &place));
			TRY(block_copy__probe(copy, node, &place, &builder, plan->probes.items));
		}
	}
	plan_probe__sort(plan->probes.items);
	return NULL;
}

struct error *executions__new(struct annotation *annotation, struct executions **ret)
{
	SCOPED(executions) struct executions *executions = calloc(1, sizeof(*executions));

	TRY_ALLOC(executions);
	executions->annotation = annotation;
	executions->event = annotation->events.len;
	TRY_ALLOC(executions->blocks = calloc(1, sizeof(*executions->blocks)));
	TRY_ALLOC(executions->blocks->plan = plan__new());
	array__for_each(copy, annotation->copies, annotation->nr_copies)
		TRY(executions__add_body(executions, copy));
	executions__choose_nodes(executions);
	TRY(executions__place_probes(executions));
	TRY(annotation__add_event(
		annotation,
		(struct annotation_event){ .name = "executions", .kind = COUNT_EXECUTIONS }));
	*ret = TAKE(executions);
	return NULL;
}

struct error *executions__check(const struct plan *plan)
{
	const struct plan_probe *probe = plan->probes.items;
	enum refusal reason = probe->skipped.len ? probe->skipped.items->reason : REFUSAL_NO_CODE;

	if (!probe->sites.len)
		return error__hint(error__new(ERR_REFUSED, "no block of %s can be probed: %s [%s]",
					      probe->spec, refusal__describe(reason),
					      refusal__name(reason)),
				   "sample it instead: `perf record`, then -i perf.data");
	return NULL;
}

struct error *executions__bind(struct executions *executions, const struct plan *traced)
{
	const struct plan_probe *probe = traced->probes.items;
	size_t nr_incomplete = 0;

	TRY(executions__check(traced));
	if (probe->skipped.len)
		TRY(annotation__note(
			executions->annotation,
			"%zu of %zu blocks cannot be probed [%s]; their counts follow from their neighbours', or are unknown",
			probe->skipped.len, probe->skipped.len + probe->sites.len,
			refusal__name(probe->skipped.items->reason)));
	vec__for_each(copy, &executions->blocks->copies)
		nr_incomplete += copy->graph.is_incomplete;
	executions->annotation->events.items[executions->event].grade =
		nr_incomplete ? GRADE_AT_LEAST : GRADE_EXACT;
	if (nr_incomplete)
		TRY(annotation__note(
			executions->annotation,
			"an indirect jump has unknown targets; a block that it enters midway is undercounted from there"));
	return block_plan__bind(executions->blocks, traced);
}

static uint64_t executions__at(const struct executions *executions, const struct body *body,
			       const struct insn *from, struct elf_addr addr)
{
	const struct counted_body *counted = hashmap__get(&executions->bodies, (uintptr_t)body);
	const struct block_graph *graph = executions__graph(executions, counted);
	uint32_t to = block_graph__node_at(graph, addr);

	if (to == graph->nr_nodes)
		return COUNT_UNKNOWN;
	if (!from)
		return counted->nodes[to];
	array__for_each(edge, graph->nodes[to].in, graph->nodes[to].nr_in) {
		if (graph->edges[*edge].from == block_graph__node_at(graph, from->addr))
			return counted->edges[*edge];
	}
	return COUNT_UNKNOWN;
}

/* The hits that a probe on the line would have had. */
static uint64_t executions__of_line(const struct executions *executions,
				    const struct annotation_line *line)
{
	uint64_t sum = COUNT_UNKNOWN;

	array__for_each(place, line->entries, line->nr_entries) {
		struct crossing crossing = place__crossing(place);
		uint64_t count = COUNT_UNKNOWN;

		/* The line's grade says that this copy is not counted. */
		if (place->reason == REFUSAL_NO_STATEMENT || place->reason == REFUSAL_NO_CODE)
			continue;
		if (!place->reason)
			count = executions__at(executions, place->body, crossing.from, crossing.to);
		if (count == COUNT_UNKNOWN)
			return COUNT_UNKNOWN;
		sum = count + (sum == COUNT_UNKNOWN ? 0 : sum);
	}
	return sum;
}

struct error *executions__update(struct executions *executions, site_counter *counter,
				 const void *data)
{
	struct annotation *annotation = executions->annotation;
	struct annotation_event *event = &annotation->events.items[executions->event];

	hashmap__for_each(entry, &executions->bodies) {
		struct counted_body *counted = entry->value;
		const struct block_graph *graph = executions__graph(executions, counted);

		for (uint32_t i = 0; i < graph->nr_nodes; i++)
			counted->nodes[i] = graph->nodes[i].is_probed ?
						    counter(data, graph->nodes[i].site_number) :
						    COUNT_UNKNOWN;
		if (graph->nr_nodes)
			block_graph__infer_counts(graph, counted->nodes, counted->edges);
	}
	annotation__reset_counts(annotation, executions->event);
	hashmap__for_each(entry, &annotation->by_addr) {
		const struct disasm_line *insn = entry->value;
		uint64_t count =
			executions__at(executions, insn->line.copy->body, NULL, insn->insn.addr);

		if (count != COUNT_UNKNOWN && !insn->is_padding)
			TRY(annotation__count(annotation, executions->event, insn->insn.addr,
					      (struct hist_entry){ count, count }));
	}
	event->global = event->local;
	vec__for_each(line, &annotation->source) {
		uint64_t count = executions__of_line(executions, *line);

		if (count != COUNT_UNKNOWN)
			TRY(annotation__count_line(annotation, executions->event, *line, count));
	}
	return NULL;
}
