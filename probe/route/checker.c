/*
 * The checker: do these probes fire once for each event? It takes them as given, and knows nothing
 * of how they were chosen.
 *
 * It walks every way through the graph with a balance: the firings so far, less the events. A probe
 * adds one, and each step from sign to sign takes away what the evidence says has happened. A guess
 * splits the walk, one for each number that may be true. Near the event the balance may be off by
 * one, since a probe can come a little early or late. At any other sign it must be 0.
 *
 *	14  if (t->rare)	[14] branch ------------.
 *	15          barrier();	[15] call		|
 *	16  return t->used++;	     reload  <- probe	|
 *				[16] store <------------'
 *				[ret]
 *
 * The probe is on the first instruction of line 16. By way of [15] it fires, the event happens, and
 * [ret] is reached with 0. By the branch the event happens alone, and [ret] is reached with -1. So
 * the count is a lower bound, and [14] [16] [ret] is the witness. On the store, the probe is exact.
 *
 * A state is a node, the last sign and the balance. There are finitely many, so the walk ends; and
 * it is breadth first, so the witness is a shortest one.
 */
#include "probe/route/route.h"

#include "lib/hashmap.h"

#define MAX_STATES 200000
#define MAX_BALANCE 3
/* So many ways go on from a jump table. */
#define WIDE_FORK 16
#define NO_PARENT UINT32_MAX

struct state {
	uint32_t node, sign;
	int balance;
	bool has_guessed;
	uint32_t parent;
};

struct checker {
	struct route *route;
	struct verdict *verdict;
	struct hashmap firings; /* by node */
	struct hashmap seen;
	struct hashmap approaches; /* from wide forks to the focus and the probes */
	struct hashmap focus;
	VEC(struct state) states;
};

static void checker__cleanup(struct checker *checker)
{
	hashmap__cleanup(&checker->firings);
	hashmap__cleanup(&checker->seen);
	hashmap__cleanup(&checker->approaches);
	hashmap__cleanup(&checker->focus);
	vec__cleanup(&checker->states);
}

void verdict__cleanup(struct verdict *verdict)
{
	vec__cleanup(&verdict->witness);
}

static struct error *checker__add(struct checker *checker, struct state state)
{
	uint64_t key = (state.node * (uint64_t)checker->route->graph->nr_nodes + state.sign) *
			       (2 * MAX_BALANCE + 1) +
		       (state.balance + MAX_BALANCE);

	if (hashmap__get(&checker->seen, key))
		return NULL;
	TRY(hashmap__set(&checker->seen, key, checker));
	return vec__push(&checker->states, state);
}

static struct error *checker__report(struct checker *checker, struct state state)
{
	struct node_list *witness = &checker->verdict->witness;

	*(state.balance < 0 ? &checker->verdict->too_few : &checker->verdict->too_many) = true;
	if (witness->len)
		return NULL;
	checker->verdict->is_guess = state.has_guessed;
	for (;; state = checker->states.items[state.parent]) {
		TRY(vec__push(witness, state.node));
		if (state.parent == NO_PARENT)
			break;
	}
	for (uint32_t *first = witness->items, *last = vec__last(witness); first < last;
	     first++, last--) {
		uint32_t node = *first;

		*first = *last;
		*last = node;
	}
	return NULL;
}

static struct error *checker__step(struct checker *checker, uint32_t from, uint32_t node)
{
	struct route *route = checker->route;
	struct node_facts facts = route->facts(route, node);
	struct state state = checker->states.items[from];
	struct tally tally = {};

	state.parent = from;
	state.node = node;
	state.balance += (int)(uintptr_t)hashmap__get(&checker->firings, node);
	if (facts.is_sign) {
		tally = route->between(route, state.sign, node);
		state.sign = node;
	}
	for (int events = tally.least; events <= tally.most; events++) {
		int slack = !facts.is_sign ? MAX_BALANCE : facts.is_open;
		struct state next = state;

		next.balance -= events;
		next.has_guessed |= tally.least != tally.most;
		if (abs(next.balance) > slack)
			TRY(checker__report(checker, next));
		/* The rest of the way may be off in the other direction. */
		next.balance = MAX(-slack, MIN(next.balance, slack));
		if (slack)
			TRY(checker__add(checker, next));
	}
	return NULL;
}

/* Starts a walk at each settled sign from which @nodes are reached before another is. */
static struct error *checker__start_before(struct checker *checker, const struct node_list *nodes)
{
	struct route *route = checker->route;
	SCOPED(vec) struct node_list pending = {};

	vec__for_each(node, nodes)
		TRY(vec__push(&pending, *node));
	graph__start_walk(route->graph);
	for (size_t i = 0; i < pending.len; i++) {
		uint32_t number = pending.items[i];
		const struct graph_node *node = &route->graph->nodes[number];
		struct node_facts facts = route->facts(route, number);
		bool is_start = facts.is_sign && (!facts.is_open || !node->nr_preds);

		array__for_each(pred, node->preds, node->nr_preds) {
			if (route->graph->nodes[*pred].nr_succs >= WIDE_FORK)
				TRY(hashmap__set(&checker->approaches, number, checker));
		}
		if (is_start)
			TRY(checker__add(checker,
					 (struct state){ number, number, .parent = NO_PARENT }));
		array__for_each(pred, node->preds,
				is_start && i >= nodes->len ? 0 : node->nr_preds) {
			if (graph__visit(route->graph, *pred))
				TRY(vec__push(&pending, *pred));
		}
	}
	return NULL;
}

struct error *route__check(struct route *route, const struct node_list *probes, struct verdict *ret)
{
	SCOPED(checker) struct checker checker = { .route = route, .verdict = ret };

	vec__for_each(probe, probes) {
		uintptr_t count = (uintptr_t)hashmap__get(&checker.firings, *probe) + 1;

		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		TRY(hashmap__set(&checker.firings, *probe, (void *)count));
	}
	TRY(checker__start_before(&checker, &route->focus));
	TRY(checker__start_before(&checker, probes));
	array__for_each(sign, route->focus.items, checker.approaches.len ? route->focus.len : 0)
		TRY(hashmap__set(&checker.focus, *sign, &checker));
	for (uint32_t i = 0; i < checker.states.len && !ret->gave_up; i++) {
		struct state state = checker.states.items[i];
		const struct graph_node *node = &route->graph->nodes[state.node];
		/*
		 * With nothing owed and nothing begun, the other ways have neither event nor probe.
		 */
		bool is_idle = node->nr_succs >= WIDE_FORK && checker.approaches.len &&
			       !state.balance && !hashmap__get(&checker.focus, state.sign);

		array__for_each(succ, node->succs, node->nr_succs) {
			if (!is_idle || hashmap__get(&checker.approaches, *succ))
				TRY(checker__step(&checker, i, *succ));
		}
		ret->gave_up = checker.states.len > MAX_STATES;
	}
	return NULL;
}
