/*
 * The kernel allows no probes in functions that ftrace cannot see, and the bodies of many system
 * calls are such. But their arguments and their result are known, and these often leave one way
 * through the code. Where they do not, some way is enough to show that a callee's result would be
 * handed on; the callee's own probes then tell whether it failed.
 */
#include "probe/decide/internal.h"

#define MAX_VISITS 4
#define MAX_WAY 2000

struct wayfinder {
	struct decider *decider;
	const struct path_copy *copy;
	struct aim aim;
	const struct insn *giver; /* the call that is supposed to give the value, or NULL */
	uint8_t *visits;	  /* by node: before that call, and after it */
	struct node_list way;
	size_t first_fork; /* the first step on it that has a choice */
};

/* The first unknown branch that matters is not one to a dead end, as in BUG_ON(). */
static bool edge__is_open(const struct block_graph *graph, const struct block_edge *edge,
			  const struct meaning *last, const struct facts *facts)
{
	return !edge__is_ruled_out(edge, last, facts) &&
	       (edge->to == graph->nr_nodes || graph->nodes[edge->to].nr_out);
}

static struct error *wayfinder__search(struct wayfinder *finder, uint32_t number,
				       struct facts facts, bool is_given, bool *found)
{
	const struct block_graph *graph = finder->copy->graph;
	const struct block_node *node = &graph->nodes[number];
	const struct arch *arch = finder->aim.arch;
	const struct meaning *last = NULL;
	size_t step = finder->way.len, nr_open = 0;

	if (step == MAX_WAY || finder->visits[2 * number + is_given] == MAX_VISITS)
		return NULL;
	finder->visits[2 * number + is_given]++;
	TRY(vec__push(&finder->way, number));
	array__for_each(insn, &finder->copy->body->code->insns[node->first_insn], node->nr_insns) {
		TRY(decider__meaning(finder->decider, finder->copy->body, insn, &last));
		facts__execute(&facts, &finder->aim, insn, last);
		if (insn == finder->giver && insn__is_call(insn))
			facts.regs[arch->return_reg] = aim__fact(&finder->aim);
		is_given |= insn == finder->giver;
	}
	array__for_each(out, node->out, last ? node->nr_out : 0)
		nr_open += edge__is_open(graph, &graph->edges[*out], last, &facts);
	if (nr_open > 1)
		finder->first_fork = MIN(finder->first_fork, step);
	for (uint32_t i = 0; last && i < node->nr_out && !*found; i++) {
		const struct block_edge *edge = &graph->edges[node->out[i]];
		const struct insn *end =
			&finder->copy->body->code->insns[node->first_insn + node->nr_insns - 1];

		if (!edge__is_open(graph, edge, last, &facts))
			continue;
		if (edge->to != graph->nr_nodes)
			TRY(wayfinder__search(finder, edge->to, facts, is_given, found));
		else if (finder->copy->map.nodes[number].exit == EXIT_RETURN)
			*found = is_given && aim__is(&finder->aim, facts.regs[arch->return_reg]);
		else
			*found = end == finder->giver;
	}
	finder->way.len = *found ? finder->way.len : step;
	return NULL;
}

/* Leaves ret->trail empty if there is no way. */
static struct error *wayfinder__try(struct wayfinder *finder, const struct callout *callout,
				    struct arena *arena, struct guess *ret)
{
	const struct block_graph *graph = finder->copy->graph;
	const struct arch *arch = finder->aim.arch;
	struct trail_step *steps;
	struct facts facts = {};
	bool found = false;

	*ret = (struct guess){ .trail.end_ns = callout->before_ns };
	for (size_t i = 0; i < arch->nr_regs; i++) {
		if (!(callout->entry.lacking & REG_BIT(i)))
			facts.regs[arch->regs[i].number] =
				(struct fact){ FACT_NUMBER, callout->entry.regs[i] };
	}
	memset(finder->visits, 0, 2 * (size_t)graph->nr_nodes);
	finder->way.len = 0;
	finder->first_fork = SIZE_MAX;
	TRY(wayfinder__search(finder, block_graph__node_at(graph, finder->copy->start), facts,
			      !finder->giver, &found));
	if (!found)
		return NULL;
	TRY_ALLOC(ret->trail.steps.items = steps =
			  arena__array(arena, struct trail_step, finder->way.len));
	*steps = callout->entry;
	vec__for_each(node, &finder->way) {
		steps[ret->trail.steps.len].copy = finder->copy;
		steps[ret->trail.steps.len++].node = *node;
	}
	return decider__trace_back(finder->decider, &ret->trail, &callout->lead, arena,
				   &ret->decision);
}

static void wayfinder__cleanup(struct wayfinder *finder)
{
	free(finder->visits);
	vec__cleanup(&finder->way);
}

struct error *decider__guess(struct decider *decider, const struct path_copy *copy,
			     const struct callout *callout, struct arena *arena,
			     struct guess_list *list)
{
	const struct code *code = copy->body->code;
	SCOPED(wayfinder)
	struct wayfinder finder = { decider, copy,
				    .aim = { .arch = dso__arch(code->dso),
					     .is_constant = true,
					     .number = callout->lead.number,
					     .size = MIN(callout->lead.size, sizeof(int)) } };
	struct guess guess;

	if (callout->lead.spot.kind != SPOT_REG || !callout->lead.has_number || code->incomplete)
		return NULL;
	TRY_ALLOC(finder.visits = calloc(copy->graph->nr_nodes, 2));
	TRY(wayfinder__try(&finder, callout, arena, &guess));
	list->is_certain = guess.trail.steps.len &&
			   (!guess.decision.undecided || guess.decision.nr_candidates) &&
			   guess.decision.step < finder.first_fork;
	if (list->is_certain)
		return vec__push(list, guess);
	array__for_each(insn, code->insns, code->nr_insns) {
		const struct meaning *meaning;

		TRY(decider__meaning(decider, copy->body, insn, &meaning));
		if (!meaning->calls)
			continue;
		finder.giver = insn;
		TRY(wayfinder__try(&finder, callout, arena, &guess));
		if (!guess.decision.is_call || guess.decision.callout.site.v != insn->addr.v)
			continue;
		list->is_certain = finder.first_fork == SIZE_MAX && !list->len;
		TRY(vec__push(list, guess));
	}
	list->is_certain &= list->len == 1;
	return NULL;
}
