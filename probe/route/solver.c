/*
 * The solver: which nodes fire once for each event?
 *
 * A node is pure if the event happens on every way through it, from the sign before to the sign
 * after. The solver starts at each sign that an event leads to, and takes it if it is pure. If not,
 * it goes backwards, and takes the first pure node on each way that has the event.
 *
 *	1  if (!len)		[1] test --a--> [ret]
 *	2          return -1;	     |		  ^
 *	3  if (len > max)	     b		  |
 *	4          return -2;	[3] test --c------+
 *	5  work();		     `---d--> [5] call --e--> [ret]
 *
 * Line 2 has no code. It happens between the signs [1] and [ret], and between no others. [ret] is
 * not pure, since [3] and [5] lead there too. Of the edges into it only a is, so the probe goes on
 * the branch of line 1, with a guard. Had a been shared with another way, or had no probe been
 * possible on it, the search would have ended at [1] with nothing, and the checker would say so.
 *
 * A node that is taken stands for all the ways through it, so it displaces any taken further on.
 */
#include "probe/route/route.h"

#include "lib/hashmap.h"

/* Bounds the work in a function of thousands of blocks. The checker reports what is left out. */
#define MAX_PAIRS 2000000

struct solver {
	struct route *route;
	struct choice_list *choices;
	struct choice_list pending;
	struct hashmap queued;
	struct node_list before, after;
	size_t nr_pairs;
};

static void solver__cleanup(struct solver *solver)
{
	vec__cleanup(&solver->pending);
	hashmap__cleanup(&solver->queued);
	vec__cleanup(&solver->before);
	vec__cleanup(&solver->after);
}

static struct error *solver__queue(struct solver *solver, uint32_t node, uint32_t sign)
{
	if (hashmap__get(&solver->queued, node))
		return NULL;
	TRY(hashmap__set(&solver->queued, node, solver));
	return vec__push(&solver->pending, (struct choice){ node, sign });
}

static struct error *solver__go_back(struct solver *solver, struct choice from)
{
	struct route *route = solver->route;
	const struct graph_node *node = &route->graph->nodes[from.node];

	array__for_each(pred, node->preds, node->nr_preds) {
		if (!route->facts(route, *pred).is_sign)
			TRY(solver__queue(solver, *pred, from.sign));
	}
	return NULL;
}

static struct error *solver__displace(struct solver *solver, uint32_t taken)
{
	const struct graph *graph = solver->route->graph;
	size_t kept = 0;

	TRY(route__next_signs(solver->route, taken, false, &solver->after, &(bool){ false }));
	vec__for_each(choice, solver->choices) {
		if (graph->nodes[choice->node].visit == graph->walk)
			TRY(solver__go_back(solver, *choice));
		else
			solver->choices->items[kept++] = *choice;
	}
	solver->choices->len = kept;
	return NULL;
}

/* Whether the last walk, which was backwards, came to a node that is taken. */
static bool solver__is_covered(const struct solver *solver)
{
	struct route *route = solver->route;

	vec__for_each(choice, solver->choices) {
		if (route->graph->nodes[choice->node].visit == route->graph->walk &&
		    !route->facts(route, choice->node).is_sign)
			return true;
	}
	return false;
}

/*
 * A node that runs just when @node does, and that can be probed; else @node. It may lie before a
 * sign.
 */
static uint32_t route__probed_before(struct route *route, uint32_t node)
{
	const struct graph_node *nodes = route->graph->nodes;
	bool has_sign = false;

	for (uint32_t at = node; nodes[at].nr_preds == 1 &&
				 nodes[nodes[at].preds[0]].nr_succs == 1 &&
				 nodes[at].preds[0] < at;) {
		at = nodes[at].preds[0];
		if (route->facts(route, at).probing != PROBING_NEVER)
			return has_sign ? at : node;
		has_sign |= route->facts(route, at).is_sign;
	}
	return node;
}

static struct error *solver__consider(struct solver *solver, struct choice choice)
{
	struct route *route = solver->route;
	struct node_facts facts = route->facts(route, choice.node);
	bool is_cycle = false, is_covered, any = false, all = true;

	solver->before.len = solver->after.len = 0;
	TRY(route__next_signs(route, choice.node, true, &solver->before, &is_cycle));
	is_covered = solver__is_covered(solver);
	if (facts.is_sign)
		TRY(vec__push(&solver->after, choice.node));
	else
		TRY(route__next_signs(route, choice.node, false, &solver->after, &is_cycle));
	solver->nr_pairs += solver->before.len * solver->after.len;
	vec__for_each(from, &solver->before) {
		vec__for_each(to, &solver->after) {
			uint8_t likely = route->between(route, *from, *to).likely;

			any |= likely;
			all &= likely;
		}
	}
	if (!any)
		return NULL;
	if (all && facts.is_sign && facts.probing == PROBING_NEVER)
		choice.node = route__probed_before(route, choice.node);
	if (!all || is_cycle || is_covered ||
	    route->facts(route, choice.node).probing == PROBING_NEVER)
		return solver__go_back(solver, choice);
	if (!facts.is_sign)
		TRY(solver__displace(solver, choice.node));
	return vec__push(solver->choices, choice);
}

/* An event without code is best seen as soon as it is sure to happen: less has changed by then. */
static void route__raise(struct route *route, struct choice *choice)
{
	const struct graph_node *nodes = route->graph->nodes;

	if (route->facts(route, choice->sign).is_own)
		return;
	while (nodes[choice->node].nr_preds == 1) {
		uint32_t pred = nodes[choice->node].preds[0];
		struct node_facts facts = route->facts(route, pred);

		if (facts.is_sign || facts.probing != PROBING_CHEAP || nodes[pred].nr_succs != 1)
			break;
		choice->node = pred;
	}
}

struct error *route__solve(struct route *route, struct choice_list *choices)
{
	SCOPED(solver) struct solver solver = { .route = route, .choices = choices };

	vec__for_each(sign, &route->focus) {
		solver.after.len = 0;
		TRY(vec__push(&solver.after, *sign));
		TRY(route__next_signs(route, *sign, false, &solver.after, &(bool){ false }));
		vec__for_each(next, &solver.after)
			TRY(solver__queue(&solver, *next, *next));
	}
	for (size_t i = 0; i < solver.pending.len && solver.nr_pairs < MAX_PAIRS; i++)
		TRY(solver__consider(&solver, solver.pending.items[i]));
	vec__for_each(choice, choices)
		route__raise(route, choice);
	return NULL;
}
