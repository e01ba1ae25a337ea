#include "probe/path/path-map.h"

#include "flow/callee.h"
#include "lib/path.h"
#include "probe/body/own-lines.h"
#include "probe/path/deciding.h"
#include "probe/place/statements.h"

struct placed_step {
	uint32_t node;
	struct instant instant;
	struct path_step step;
};

struct mapper {
	struct path_map *map;
	const struct block_copy *copy;
	const struct block_graph *graph;
	const struct code *code;
	struct arena *arena;
	struct hashmap files; /* the arena's copies */
	struct place_list places;
	VEC(struct placed_step) steps;
};

static void mapper__cleanup(struct mapper *mapper)
{
	hashmap__cleanup(&mapper->files);
	vec__cleanup(&mapper->places);
	vec__cleanup(&mapper->steps);
}

static struct error *mapper__keep(struct mapper *mapper, const char *file, uint32_t line,
				  struct source_line *ret)
{
	char *kept;

	file = file ?: mapper->copy->copy.instance->decl_file ?: "??";
	kept = hashmap__get_string(&mapper->files, file);
	if (!kept) {
		TRY_ALLOC(kept = arena__strdup(mapper->arena, file));
		TRY(hashmap__set_string(&mapper->files, kept, kept));
	}
	*ret = (struct source_line){ kept, line };
	return NULL;
}

static struct error *mapper__line_at(const struct mapper *mapper, const struct insn *insn,
				     struct source_frame *ret)
{
	return copy__line_at(mapper->copy->copy.body, mapper->copy->copy.instance, insn->addr, ret);
}

static struct error *mapper__add_step(struct mapper *mapper, const struct place *place)
{
	const struct block_graph *graph = mapper->graph;
	struct crossing crossing = place__crossing(place);
	const struct insn *first = code__insn_at(mapper->code, crossing.to);
	struct placed_step placed = { block_graph__node_at(graph, crossing.to),
				      first == place->insn ?
					      place->instant :
					      (struct instant){ .addr = crossing.to },
				      { .only_from = ANY_NODE } };
	const struct block_node *node = &graph->nodes[placed.node];

	/* Statements without code can lie at the address where the caller goes on. */
	if (placed.node == graph->nr_nodes ||
	    (node->is_after && crossing.to.v != node->range.start.v))
		return NULL;
	if (crossing.from)
		placed.step.only_from = block_graph__node_at(graph, crossing.from->addr);
	for (const struct insn *insn = &mapper->code->insns[node->first_insn]; insn < first; insn++)
		placed.step.follows_call |= insn__is_call(insn);
	TRY(mapper__keep(mapper, place->file, place->line, &placed.step.source));
	return vec__push(&mapper->steps, placed);
}

/* The lines are those that line probes would report, so a merged return names none. */
static struct error *mapper__add_statements(struct mapper *mapper)
{
	const struct copy *copy = &mapper->copy->copy;
	struct line_filter all = { .last = UINT32_MAX };
	SCOPED(vec) struct instance_list inner = {};

	TRY(instance__descendants(copy->instance, &inner));
	vec__for_each(instance, &inner) {
		if (copy__is_made_of(copy->instance, *instance))
			TRY(statements__find(copy->body, *instance, &all, &mapper->places));
	}
	vec__for_each(place, &mapper->places) {
		if (place->role == ROLE_LINE && !place->reason)
			TRY(mapper__add_step(mapper, place));
	}
	return NULL;
}

static bool node__branches(const struct block_graph *graph, const struct block_node *node,
			   const struct insn *last)
{
	array__for_each(edge, node->out, node->nr_out) {
		if (graph->edges[*edge].kind == EDGE_SWITCH)
			return true;
	}
	return last->flow == FLOW_BRANCH;
}

static struct error *mapper__describe_end(struct mapper *mapper, uint32_t number)
{
	const struct block_node *node = &mapper->graph->nodes[number];
	const struct insn *first = &mapper->code->insns[node->first_insn];
	const struct insn *last = first + node->nr_insns - 1;
	const struct block *block = code__block_of(mapper->code, last);
	struct path_node *described = &mapper->map->nodes[number];
	struct source_frame own;

	if (node->is_after) {
		described->hides_rest = extent__shares(&mapper->copy->extent, first);
		return NULL;
	}
	described->exit = last == block__last(mapper->code, block) ? block->exit : EXIT_NONE;
	described->target = last->target;
	if (!node__branches(mapper->graph, node, last))
		return NULL;
	TRY(mapper__line_at(mapper, last, &own));
	described->branches = own.function;
	/* clang gives no line to a branch that it has made up, but may to the comparison. */
	if (described->branches && !own.line && last > first)
		TRY(mapper__line_at(mapper, last - 1, &own));
	return mapper__keep(mapper, own.file, own.line, &described->branch);
}

/* clang gives no line to the jump of a switch, but does to the test of its bounds. */
static void mapper__name_switch(struct mapper *mapper, uint32_t number)
{
	const struct block_graph *graph = mapper->graph;
	const struct block_node *node = &graph->nodes[number];
	struct path_node *nodes = mapper->map->nodes;

	if (nodes[number].branches && !nodes[number].branch.line && node->nr_in == 1 &&
	    node->nr_out && graph->edges[node->out[0]].kind == EDGE_SWITCH)
		nodes[number].branch = nodes[graph->edges[node->in[0]].from].branch;
}

static struct error *mapper__find_hidden_branch(struct mapper *mapper)
{
	array__for_each(insn, mapper->code->insns, mapper->code->nr_insns) {
		struct source_frame own;

		if (insn->flow != FLOW_BRANCH || !extent__shares(&mapper->copy->extent, insn))
			continue;
		TRY(mapper__line_at(mapper, insn, &own));
		mapper->map->has_hidden_branch |= own.function != NULL;
	}
	return NULL;
}

static bool path_node__has_line(const struct path_node *node, uint32_t line)
{
	array__for_each(step, node->steps, node->nr_steps) {
		if (step->source.line == line && step->only_from == ANY_NODE)
			return true;
	}
	return false;
}

/* The second line of a condition starts no statement, but its branch shows that it ran. */
static struct error *mapper__add_branch_line(struct mapper *mapper, uint32_t number)
{
	const struct block_node *node = &mapper->graph->nodes[number];
	const struct path_node *described = &mapper->map->nodes[number];
	struct place place = { .insn = &mapper->code->insns[node->first_insn + node->nr_insns - 1],
			       .file = described->branch.file,
			       .line = described->branch.line };

	if (!described->branches || !place.line || path_node__has_line(described, place.line))
		return NULL;
	place.instant = (struct instant){ place.insn->addr, LAST_VIEW, LAST_VIEW };
	return mapper__add_step(mapper, &place);
}

static struct error *mapper__decides_later(const struct mapper *mapper, uint32_t number, bool *ret)
{
	SCOPED(heap) bool *reached = calloc(mapper->graph->nr_nodes + 1, sizeof(*reached));

	TRY_ALLOC(reached);
	reached[number] = true;
	TRY(block_graph__flood(mapper->graph, number, NULL, reached));
	*ret = false;
	for (uint32_t i = 0; i < mapper->graph->nr_nodes; i++)
		*ret |= reached[i] && mapper->map->nodes[i].decides;
	return NULL;
}

/* Whether the block may compute a choice in place of a branch. */
static struct error *mapper__may_select(const struct mapper *mapper, const struct block *block,
					bool *ret)
{
	uint64_t flags = REG_BIT(dso__arch(mapper->code->dso)->flags);

	array__for_each(insn, block__first(mapper->code, block), block->nr_insns) {
		struct insn_effects effects;

		TRY(code__effects(mapper->code, insn, &effects));
		*ret |= insn->flow == FLOW_NEXT && effects.regs_read & flags;
	}
	return NULL;
}

/*
 * gcc keeps no statement row for "return -EINVAL", only an instruction with its line. That can be
 * trusted unless it was merged with another, moved above a branch, copied, or made part of a
 * selection.
 */
static struct error *mapper__add_unmarked_line(struct mapper *mapper, struct place *place)
{
	const struct block_graph *graph = mapper->graph;
	uint32_t number = graph->nr_nodes;
	bool is_unsure;

	array__for_each(insn, mapper->code->insns, mapper->code->nr_insns) {
		struct source_frame own;

		if (!extent__holds(&mapper->copy->extent, insn) || insn->is_nop)
			continue;
		TRY(mapper__line_at(mapper, insn, &own));
		if (own.line != place->line)
			continue;
		if (number == graph->nr_nodes)
			place->insn = insn;
		else if (number != block_graph__node_at(graph, insn->addr))
			return NULL;
		number = block_graph__node_at(graph, insn->addr);
	}
	if (number == graph->nr_nodes || graph->nodes[number].nr_in != 1 ||
	    code__block_of(mapper->code, place->insn)->nr_preds > 1)
		return NULL;
	TRY(mapper__decides_later(mapper, number, &is_unsure));
	TRY(mapper__may_select(mapper, code__block_of(mapper->code, place->insn), &is_unsure));
	place->instant = (struct instant){ place->insn->addr, LAST_VIEW, LAST_VIEW };
	return is_unsure ? NULL : mapper__add_step(mapper, place);
}

static int compare_steps(const void *left, const void *right)
{
	const struct placed_step *a = left, *b = right;

	return COMPARE(a->instant.addr.v, b->instant.addr.v)	 ?:
		       COMPARE(a->instant.view, b->instant.view) ?:
		       COMPARE(a->step.source.line, b->step.source.line);
}

static struct error *mapper__hand_out_steps(struct mapper *mapper)
{
	struct path_step *steps = arena__array(mapper->arena, struct path_step, mapper->steps.len);

	TRY_ALLOC(steps);
	vec__sort(&mapper->steps, compare_steps);
	array__for_each(node, mapper->map->nodes, mapper->graph->nr_nodes)
		node->nr_steps = 0;
	vec__for_each(placed, &mapper->steps) {
		struct path_node *node = &mapper->map->nodes[placed->node];

		if (!node->nr_steps++)
			node->steps = steps;
		*steps++ = placed->step;
	}
	return NULL;
}

struct error *path_map__init(struct path_map *map, const struct block_copy *copy, bool has_result,
			     struct arena *arena)
{
	SCOPED(mapper)
	struct mapper mapper = { .map = map,
				 .copy = copy,
				 .graph = &copy->graph,
				 .code = copy->extent.code,
				 .arena = arena };
	const struct instance *instance = copy->copy.instance;

	TRY_ALLOC(map->nodes = arena__array(arena, struct path_node, copy->graph.nr_nodes + 1));
	TRY(mapper__keep(&mapper, instance->decl_file, instance->decl_line, &map->declared));
	TRY(mapper__add_statements(&mapper));
	TRY(mapper__hand_out_steps(&mapper));
	for (uint32_t i = 0; i < copy->graph.nr_nodes; i++)
		TRY(mapper__describe_end(&mapper, i));
	for (uint32_t i = 0; i < copy->graph.nr_nodes; i++)
		mapper__name_switch(&mapper, i);
	TRY(mapper__find_hidden_branch(&mapper));
	TRY(path_map__find_decisions(map, copy, has_result));
	for (uint32_t i = 0; i < copy->graph.nr_nodes; i++)
		TRY(mapper__add_branch_line(&mapper, i));
	vec__for_each(place, &mapper.places) {
		if (place->reason == REFUSAL_NO_STATEMENT && copy->copy.body->has_statement_rows)
			TRY(mapper__add_unmarked_line(&mapper, place));
	}
	return mapper__hand_out_steps(&mapper);
}
