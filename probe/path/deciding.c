#include "probe/path/deciding.h"

#include "dwarf/label.h"
#include "flow/callee.h"
#include "lib/path.h"
#include "probe/body/own-lines.h"
#include "probe/path/result-flow.h"

struct judge {
	const struct block_copy *copy;
	const struct block_graph *graph;
	struct path_node *nodes;
	/* An item for each node. */
	bool *is_open; /* the result is still to be chosen */
	bool *chosen;
	bool *reached;
	bool result_is_chosen; /* by some branch */
	struct label_list labels;
	struct error *err;
	struct arena arena;
};

static void judge__cleanup(struct judge *judge)
{
	vec__cleanup(&judge->labels);
	arena__cleanup(&judge->arena);
}

/* Marks what follows the chosen nodes or, @around them, what a call can reach without them. */
static struct error *judge__flood(struct judge *judge, bool around)
{
	const struct block_graph *graph = judge->graph;

	memset(judge->reached, false, graph->nr_nodes + 1);
	if (around)
		return block_graph__flood(graph, graph->nr_nodes, judge->chosen, judge->reached);
	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++) {
		if (judge->chosen[i])
			TRY(block_graph__flood(graph, i, NULL, judge->reached));
	}
	return NULL;
}

static struct error *judge__all_returns_pass_chosen(struct judge *judge, bool *ret)
{
	TRY(judge__flood(judge, true));
	*ret = !judge->reached[judge->graph->nr_nodes];
	return NULL;
}

static struct error *node__reports_smashed_stack(const struct code *code,
						 const struct block_node *node, bool *ret)
{
	array__for_each(insn, &code->insns[node->first_insn], node->nr_insns) {
		struct callee *callee = NULL;

		if (!insn__is_call(insn))
			continue;
		TRY(callee__of_call(code->dso, insn, &callee));
		*ret |= callee && starts_with(callee->name, "__stack_chk_fail");
		break;
	}
	return NULL;
}

static struct error *judge__drop_canary_checks(struct judge *judge)
{
	const struct block_graph *graph = judge->graph;
	const struct code *code = judge->copy->extent.code;

	array__for_each(edge, graph->edges, graph->nr_edges) {
		bool is_check = false;

		if (edge->from == graph->nr_nodes || edge->to == graph->nr_nodes)
			continue;
		TRY(node__reports_smashed_stack(code, &graph->nodes[edge->to], &is_check));
		if (is_check)
			judge->nodes[edge->from].branches = judge->nodes[edge->from].decides =
				false;
	}
	return NULL;
}

static struct error *judge__last_source(const struct judge *judge, uint32_t number,
					struct source_frame *ret)
{
	const struct block_node *node = &judge->graph->nodes[number];
	const struct copy *copy = &judge->copy->copy;

	return copy__line_at(copy->body, copy->instance,
			     copy->body->code->insns[node->first_insn + node->nr_insns - 1].addr,
			     ret);
}

static uint32_t judge__last_line(const struct judge *judge)
{
	uint32_t last_line = 0;

	array__for_each(node, judge->nodes, judge->graph->nr_nodes) {
		array__for_each(step, node->steps, node->nr_steps)
			last_line = MAX(last_line, step->source.line);
		last_line = MAX(last_line, node->branch.line);
	}
	return last_line;
}

/*
 * Destructors run at the closing brace, which is also where the return instruction is. clang may
 * put that at a last return statement instead, whose own branches then differ by their column.
 */
static struct error *judge__drop_epilogue(struct judge *judge)
{
	uint32_t last_line = judge__last_line(judge);
	struct source_frame brace = {}, own;

	if (last_line == judge->copy->copy.instance->decl_line)
		return NULL;
	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++) {
		if (judge->nodes[i].exit != EXIT_RETURN)
			continue;
		TRY(judge__last_source(judge, i, &own));
		brace = own.line == last_line ? own : brace;
	}
	for (uint32_t i = 0; brace.line && i < judge->graph->nr_nodes; i++) {
		if (judge->nodes[i].branch.line != last_line || judge->is_open[i])
			continue;
		TRY(judge__last_source(judge, i, &own));
		judge->nodes[i].decides &= own.line && own.column != brace.column;
	}
	return NULL;
}

/*
 * Once the result has been chosen, a branch that every return passes is clean-up, as are those
 * after it. It goes by its line, since the compiler may have copied it for some of the returns.
 */
static struct error *judge__drop_shared_line(struct judge *judge, uint32_t line)
{
	bool is_shared;

	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++)
		judge->chosen[i] = judge->nodes[i].branches && !judge->is_open[i] &&
				   judge->nodes[i].branch.line == line;
	TRY(judge__all_returns_pass_chosen(judge, &is_shared));
	if (!is_shared)
		return NULL;
	TRY(judge__flood(judge, false));
	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++)
		judge->nodes[i].decides &= !judge->chosen[i] && !judge->reached[i];
	return NULL;
}

static struct error *judge__choose_lines(struct judge *judge, uint32_t first, uint32_t last)
{
	const struct copy *copy = &judge->copy->copy;

	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++) {
		const struct block_node *node = &judge->graph->nodes[i];

		array__for_each(step, judge->nodes[i].steps, judge->nodes[i].nr_steps)
			judge->chosen[i] |= step->source.line >= first && step->source.line <= last;
		array__for_each(insn, &copy->body->code->insns[node->first_insn], node->nr_insns) {
			struct source_frame own;

			if (!insn__is_call(insn))
				continue;
			TRY(copy__line_at(copy->body, copy->instance, insn->addr, &own));
			judge->chosen[i] |= own.line >= first && own.line <= last;
		}
	}
	return NULL;
}

/* What follows a label is clean-up if every return passes it, and it leads nowhere else. */
static struct error *judge__drop_label(struct judge *judge, uint32_t label)
{
	uint32_t first = ANY_NODE, last_line = 0;
	bool is_clean_up = true, follows_branch = false;
	struct path_node *nodes = judge->nodes;

	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++) {
		judge->chosen[i] = nodes[i].branches && nodes[i].branch.line >= label;
		follows_branch |= nodes[i].branches && !judge->chosen[i];
		if (!judge->chosen[i])
			continue;
		is_clean_up &= !judge->is_open[i];
		last_line = MAX(last_line, nodes[i].branch.line);
		if (first == ANY_NODE || nodes[i].branch.line < nodes[first].branch.line)
			first = i;
	}
	if (first == ANY_NODE || !is_clean_up || !follows_branch)
		return NULL;
	TRY(judge__flood(judge, false));
	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++)
		is_clean_up &= !judge->reached[i] || judge->chosen[i] || !nodes[i].branches ||
			       !nodes[i].branch.line;
	/* Without a result to go by, the label of a loop looks the same. */
	memset(judge->reached, false, judge->graph->nr_nodes + 1);
	TRY(block_graph__flood(judge->graph, first, NULL, judge->reached));
	if (!is_clean_up || (judge->reached[first] && !judge->result_is_chosen))
		return NULL;
	TRY(judge__choose_lines(judge, label, last_line));
	TRY(judge__all_returns_pass_chosen(judge, &is_clean_up));
	for (uint32_t i = 0; i < judge->graph->nr_nodes; i++)
		nodes[i].decides &= !is_clean_up || nodes[i].branch.line < label;
	return NULL;
}

struct error *path_map__find_decisions(struct path_map *map, const struct block_copy *copy,
				       bool has_result)
{
	SCOPED(judge)
	struct judge judge = { .copy = copy, .graph = &copy->graph, .nodes = map->nodes };
	size_t count = copy->graph.nr_nodes + 1;

	TRY_ALLOC(judge.is_open = arena__array(&judge.arena, bool, count));
	TRY_ALLOC(judge.chosen = arena__array(&judge.arena, bool, count));
	TRY_ALLOC(judge.reached = arena__array(&judge.arena, bool, count));
	if (has_result)
		TRY(block_graph__find_open_results(&copy->graph, copy->extent.code, judge.is_open));
	for (uint32_t i = 0; i < copy->graph.nr_nodes; i++) {
		map->nodes[i].decides = map->nodes[i].branches;
		judge.result_is_chosen |= judge.is_open[i];
	}
	TRY(judge__drop_canary_checks(&judge));
	TRY(judge__drop_epilogue(&judge));
	for (uint32_t i = 0; i < copy->graph.nr_nodes; i++) {
		if (judge.result_is_chosen && map->nodes[i].decides && !judge.is_open[i])
			TRY(judge__drop_shared_line(&judge, map->nodes[i].branch.line));
	}
	TRY(die_list_labels(&copy->copy.instance->origin, &judge.labels));
	vec__for_each(label, &judge.labels)
		TRY(judge__drop_label(&judge, label->line));
	return NULL;
}
