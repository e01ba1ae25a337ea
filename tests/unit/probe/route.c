/* The solver and the checker, on graphs that are written down and on random ones. */
#include "probe/route/route.h"

#include <ctype.h>

#include "tests/unit/checks.h"

#define MAX_NODES 24
#define NR_GRAPHS 4000
#define NR_WALKS 30
#define MAX_STEPS 200

struct model {
	struct route route;
	struct graph graph;
	struct node_facts facts[MAX_NODES];
	struct tally tallies[MAX_NODES][MAX_NODES];
	char names[MAX_NODES + 1];
	struct arc_list arcs;
	struct arena arena;
};

static void model__cleanup(struct model *model)
{
	vec__cleanup(&model->route.focus);
	vec__cleanup(&model->arcs);
	arena__cleanup(&model->arena);
}

static struct node_facts facts_of(const struct route *route, uint32_t node)
{
	return ((const struct model *)route)->facts[node];
}

static struct tally tally_between(struct route *route, uint32_t from, uint32_t to)
{
	return ((struct model *)route)->tallies[from][to];
}

static void model__finish(struct model *model, size_t nr_nodes)
{
	assert_ok(graph__init(&model->graph, nr_nodes, &model->arcs, &model->arena));
	model->route.graph = &model->graph;
	model->route.facts = facts_of;
	model->route.between = tally_between;
	for (uint32_t to = 0; to < nr_nodes; to++) {
		for (uint32_t from = 0; from < nr_nodes; from++) {
			if (model->tallies[from][to].most &&
			    !node_list__has(&model->route.focus, to))
				assert_ok(vec__push(&model->route.focus, to));
		}
	}
}

/* A capital is a sign. */
static uint32_t model__node(struct model *model, char name)
{
	uint32_t node = strcspn(model->names, (char[]){ name, 0 });

	if (!model->names[node])
		model->facts[node] =
			(struct node_facts){ .is_sign = isupper(name), .probing = PROBING_CHEAP };
	model->names[node] = name;
	return node;
}

/* @ways are chains of nodes. @events are pairs of signs; a '?' after one makes it a guess. */
static void model__draw(struct model *model, const char *ways, const char *events)
{
	for (; ways[1]; ways++) {
		struct arc arc;

		if (ways[0] == ' ' || ways[1] == ' ')
			continue;
		arc.from = model__node(model, ways[0]);
		arc.to = model__node(model, ways[1]);
		assert_ok(vec__push(&model->arcs, arc));
	}
	for (; *events; events += 2 + strspn(events + 2, "? "))
		model->tallies[model__node(model, events[0])][model__node(model, events[1])] =
			(struct tally){ events[2] != '?', 1, 1 };
	model__finish(model, strlen(model->names));
}

static void model__solve(struct model *model, struct node_list *probes)
{
	SCOPED(vec) struct choice_list choices = {};

	assert_ok(route__solve(&model->route, &choices));
	vec__for_each(choice, &choices)
		assert_ok(vec__push(probes, choice->node));
}

static void assert_nodes(const struct model *model, const struct node_list *nodes,
			 const char *expected)
{
	char names[MAX_STEPS] = "";

	vec__for_each(node, nodes)
		names[node - nodes->items] = model->names[*node];
	assert_string_equal(names, expected);
}

static void assert_solution(struct model *model, const char *expected)
{
	SCOPED(vec) struct node_list probes = {};

	model__solve(model, &probes);
	assert_nodes(model, &probes, expected);
}

static void assert_verdict(struct model *model, const char *probed, const char *grade,
			   const char *witness)
{
	static const char *const grades[] = { "exact", "at-least", "at-most", "unknown" };
	SCOPED(vec) struct node_list probes = {};
	SCOPED(verdict) struct verdict verdict = {};

	for (; *probed; probed++)
		assert_ok(vec__push(&probes, model__node(model, *probed)));
	assert_ok(route__check(&model->route, &probes, &verdict));
	assert_string_equal(grades[verdict.too_few + 2 * verdict.too_many], grade);
	assert_nodes(model, &verdict.witness, witness);
}

static void an_early_return_is_probed_on_its_edge(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "AaR AbBcR BdCeR", "AR");
	assert_solution(&model, "a");
	assert_verdict(&model, "a", "exact", "");
	assert_verdict(&model, "", "at-least", "AaR");
	assert_verdict(&model, "R", "at-most", "BcR");
	assert_verdict(&model, "c", "unknown", "AaR");
}

static void an_edge_that_takes_no_probe_is_left_out(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "AaR AbBcR", "AR");
	model.facts[model__node(&model, 'a')].probing = PROBING_NEVER;
	assert_solution(&model, "");
}

static void a_reload_on_the_rare_path_is_not_the_line(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "BCrS BS SR", "BS CS");
	model.facts[model__node(&model, 'S')].is_own = true;
	assert_verdict(&model, "r", "at-least", "BS");
	assert_verdict(&model, "rS", "at-most", "CrS");
	assert_solution(&model, "S");
	assert_verdict(&model, "S", "exact", "");
}

static void a_merged_tail_is_probed_before_the_merge(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "AatR BbtR", "AR");
	assert_verdict(&model, "t", "at-most", "BbtR");
	assert_solution(&model, "a");
}

static void a_node_in_a_loop_stands_for_no_single_event(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "AahR hlh BR", "AR");
	assert_verdict(&model, "h", "at-most", "AahlhR");
	assert_solution(&model, "a");
}

static void a_probe_may_come_late_only_past_an_open_sign(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "ABpR", "AB");
	assert_verdict(&model, "p", "unknown", "AB");
	model.facts[model__node(&model, 'B')].is_open = true;
	assert_verdict(&model, "p", "exact", "");
}

static void a_guess_is_never_exact(UNUSED void **state)
{
	SCOPED(model) struct model model = {};

	model__draw(&model, "AaR", "AR?");
	assert_verdict(&model, "a", "at-most", "AaR");
	assert_verdict(&model, "", "at-least", "AaR");
}

/* Node 0 is a closed sign, where each walk starts and ends. */
static void model__invent(struct model *model, uint64_t *seed)
{
	uint32_t count = 3 + random_below(seed, 12), event = 1 + random_below(seed, count - 1);

	for (uint32_t node = 0; node < count; node++) {
		model->facts[node] = (struct node_facts){
			.is_sign = !node || node == event || !random_below(seed, 3),
			.is_open = node && !random_below(seed, 3),
			.is_own = node == event && random_below(seed, 2),
			.probing = random_below(seed, 6) ? PROBING_CHEAP : random_below(seed, 2),
		};
		assert_ok(vec__push(&model->arcs, (struct arc){ node, (node + 1) % count }));
		if (!random_below(seed, 3))
			assert_ok(vec__push(&model->arcs,
					    (struct arc){ node, random_below(seed, count) }));
	}
	for (uint32_t from = 0; from < count; from++) {
		if (random_below(seed, 4))
			model->tallies[from][event] =
				(struct tally){ random_below(seed, 10) > 0, 1, 1 };
	}
	model__finish(model, count);
}

/* The hits less the events on a random way round; 0 if it does not come round. */
static int model__walk(const struct model *model, const struct node_list *probes, uint64_t *seed)
{
	uint32_t node = 0, sign = 0;
	int surplus = 0;

	for (int step = 0; step < MAX_STEPS; step++) {
		const struct graph_node *here = &model->graph.nodes[node];
		struct tally tally;

		node = here->succs[random_below(seed, here->nr_succs)];
		vec__for_each(probe, probes)
			surplus += *probe == node;
		if (!model->facts[node].is_sign)
			continue;
		tally = model->tallies[sign][node];
		surplus -= tally.least + (int)random_below(seed, tally.most - tally.least + 1);
		sign = node;
		if (!node)
			return surplus;
	}
	return 0;
}

static void grades_hold_on_random_walks(UNUSED void **state)
{
	size_t nr_solved = 0, nr_miscounts = 0;
	uint64_t seed = 15;

	for (int i = 0; i < NR_GRAPHS; i++) {
		SCOPED(model) struct model model = {};
		SCOPED(vec) struct node_list probes = {};
		SCOPED(verdict) struct verdict verdict = {};

		model__invent(&model, &seed);
		if (i % 2)
			model__solve(&model, &probes);
		else
			for (size_t left = random_below(&seed, 3); left; left--)
				assert_ok(vec__push(&probes, (uint32_t)random_below(
								     &seed, model.graph.nr_nodes)));
		assert_ok(route__check(&model.route, &probes, &verdict));
		assert_false(verdict.gave_up);
		assert_int_equal(verdict.too_few || verdict.too_many, verdict.witness.len > 0);
		nr_solved += i % 2 && probes.len && !verdict.witness.len;
		for (int walk = 0; walk < NR_WALKS; walk++) {
			int surplus = model__walk(&model, &probes, &seed);

			if ((surplus < 0 && !verdict.too_few) || (surplus > 0 && !verdict.too_many))
				fail_msg("graph %d is off by %d, which its grade rules out", i,
					 surplus);
			nr_miscounts += surplus != 0;
		}
	}
	/* Neither "always exact" nor "never exact" passes. */
	assert_true(nr_solved > NR_GRAPHS / 8);
	assert_true(nr_miscounts > NR_GRAPHS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_early_return_is_probed_on_its_edge),
		cmocka_unit_test(an_edge_that_takes_no_probe_is_left_out),
		cmocka_unit_test(a_reload_on_the_rare_path_is_not_the_line),
		cmocka_unit_test(a_merged_tail_is_probed_before_the_merge),
		cmocka_unit_test(a_node_in_a_loop_stands_for_no_single_event),
		cmocka_unit_test(a_probe_may_come_late_only_past_an_open_sign),
		cmocka_unit_test(a_guess_is_never_exact),
		cmocka_unit_test(grades_hold_on_random_walks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
