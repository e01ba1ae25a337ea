/*
 * Thinks ahead from a point on a trail, over all the ways that the code could take. It knows only
 * the stack's addresses, the value in question and the constants that it meets. So a test of that
 * value, as in IS_ERR(), has one way on, and a test of anything else has both.
 */
#include "probe/decide/internal.h"

struct lookahead {
	const struct aim *aim;
	const struct path_copy *copy;
	const struct insn *maker; /* that gives FACT_OURS, or NULL */
	/* Each way ends before this instruction, or by leaving. NULL to follow all to their end. */
	const struct insn *goal;
	struct spot spot; /* of the value at the goal; SPOT_NONE if getting there is enough */
	bool takes_returns;
	bool has_missed;
	struct facts **arrivals; /* by node */
	struct node_list pending;
	struct arena arena;
};

static void lookahead__cleanup(struct lookahead *ahead)
{
	vec__cleanup(&ahead->pending);
	arena__cleanup(&ahead->arena);
}

struct spot aim__spot_at(const struct aim *aim, uint32_t time)
{
	array__for_each(copy, aim->copies, aim->nr_copies) {
		if ((*copy)->time < time && (*copy)->spot.kind)
			return (*copy)->spot;
	}
	return (struct spot){};
}

static void lookahead__execute(const struct lookahead *ahead, struct facts *facts,
			       const struct insn *insn, const struct meaning *meaning)
{
	const struct aim *aim = ahead->aim;

	facts__execute(facts, aim, insn, meaning);
	if (insn == ahead->maker)
		facts__set(facts, aim, aim__spot_at(aim, aim->made->time + 1), aim->size,
			   aim__fact(aim));
}

static bool lookahead__is_delivered(const struct lookahead *ahead, const struct facts *facts,
				    struct spot spot)
{
	return !spot.kind || aim__is(ahead->aim, facts__at(facts, spot, ahead->aim->size));
}

/* Runs the node, unless it comes to the goal first. */
static struct error *lookahead__pass(struct lookahead *ahead, uint32_t number, struct facts *facts,
				     const struct meaning **last)
{
	const struct block_node *node = &ahead->copy->graph->nodes[number];
	struct body *body = ahead->copy->body;

	array__for_each(insn, &body->code->insns[node->first_insn], node->nr_insns) {
		*last = NULL;
		if (insn == ahead->goal) {
			ahead->has_missed |= !lookahead__is_delivered(ahead, facts, ahead->spot);
			break;
		}
		TRY(decider__meaning(ahead->aim->rerun->decider, body, insn, last));
		lookahead__execute(ahead, facts, insn, *last);
	}
	return NULL;
}

static struct error *lookahead__arrive(struct lookahead *ahead, uint32_t node,
				       const struct facts *facts)
{
	struct facts **known = &ahead->arrivals[node];

	if (!*known)
		TRY_ALLOC(*known = arena__copy(&ahead->arena, facts, 1, sizeof(*facts)));
	else if (!facts__join(*known, facts, ahead->aim))
		return NULL;
	return vec__push(&ahead->pending, node);
}

/* A fault is no choice of the code's, so it counts only where it is what is asked about. */
static struct error *lookahead__leave(struct lookahead *ahead, uint32_t number,
				      const struct facts *facts, const struct meaning *last)
{
	const struct block_graph *graph = ahead->copy->graph;
	struct spot result = { SPOT_REG, ahead->aim->arch->return_reg };

	array__for_each(out, graph->nodes[number].out, graph->nodes[number].nr_out) {
		const struct block_edge *edge = &graph->edges[*out];

		if (graph->nodes[number].nr_out > 1 &&
		    (edge->kind == EDGE_EXCEPTION || edge__is_ruled_out(edge, last, facts)))
			continue;
		if (edge->to != graph->nr_nodes)
			TRY(lookahead__arrive(ahead, edge->to, facts));
		else
			ahead->has_missed |= !ahead->takes_returns ||
					     ahead->copy->map.nodes[number].exit != EXIT_RETURN ||
					     !lookahead__is_delivered(ahead, facts, result);
	}
	return NULL;
}

static struct error *lookahead__spread(struct lookahead *ahead)
{
	while (ahead->pending.len && !(ahead->goal && ahead->has_missed)) {
		uint32_t node = ahead->pending.items[--ahead->pending.len];
		struct facts facts = *ahead->arrivals[node];
		const struct meaning *last = NULL;

		TRY(lookahead__pass(ahead, node, &facts, &last));
		if (last)
			TRY(lookahead__leave(ahead, node, &facts, last));
	}
	return NULL;
}

static struct error *lookahead__start(struct lookahead *ahead, size_t step, struct facts *ret)
{
	const struct aim *aim = ahead->aim;
	const struct step_start *start = &aim->rerun->starts[step];
	const struct datum *sp = start->regs[aim->arch->sp];

	ahead->copy = aim->rerun->trail->steps.items[step].copy;
	ahead->maker = aim->made->kind == DATUM_CONSTANT ?
			       NULL :
			       rerun__at(aim->rerun, aim->made->time)->insn;
	TRY_ALLOC(ahead->arrivals = arena__array(&ahead->arena, struct facts *,
						 ahead->copy->graph->nr_nodes));
	*ret = (struct facts){};
	for (unsigned int i = 0; i < NR_REGS; i++) {
		struct datum *datum = start->regs[i];

		if (datum && datum__original(datum) == aim->made)
			ret->regs[i] = aim__fact(aim);
		else if (datum && datum->known == sizeof(uint64_t) && sp->known &&
			 datum->number - sp->number < STACK_REACH)
			ret->regs[i] = (struct fact){ FACT_NUMBER, datum->number };
	}
	facts__set(ret, aim, aim__spot_at(aim, start->time), sizeof(uint64_t), aim__fact(aim));
	return NULL;
}

/* A split-off part has a graph of its own, so the way into or out of one must serve as the goal. */
static uint32_t lookahead__set_goal(struct lookahead *ahead, uint32_t from)
{
	const struct aim *aim = ahead->aim;
	const struct rerun *rerun = aim->rerun;
	uint32_t time = from;

	while (time < aim->time && rerun__step_at(rerun, time + 1)->copy == ahead->copy &&
	       !rerun__at(rerun, time)->enters_part)
		time++;
	ahead->goal = rerun__at(rerun, time)->insn;
	ahead->spot =
		rerun__at(rerun, time)->enters_part ? (struct spot){} : aim__spot_at(aim, time);
	ahead->takes_returns = aim->is_result;
	return time;
}

/* The first step of the block that @step is in: the flags and the copies are often made there. */
static size_t trail__block_start(const struct trail *trail, size_t step)
{
	for (; step && !trail->steps.items[step].follows_gap; step--) {
		const struct trail_step *here = &trail->steps.items[step];
		const struct code *code = here->copy->body->code;
		uint32_t first = trail_step__node(here)->first_insn;

		if (code__block_of(code, &code->insns[first])->first == first ||
		    here[-1].copy != here->copy)
			break;
	}
	return step;
}

static void lookahead__retrace(const struct lookahead *ahead, struct facts *facts, uint32_t from,
			       uint32_t to)
{
	array__for_each(executed, rerun__at(ahead->aim->rerun, from), to - from)
		lookahead__execute(ahead, facts, executed->insn, executed->meaning);
}

/* A selection on the way has been judged already, and is taken to go as it went. */
static bool lookahead__sees_the_way(const struct lookahead *ahead, struct facts facts,
				    uint32_t from, uint32_t to)
{
	const struct aim *aim = ahead->aim;

	lookahead__retrace(ahead, &facts, from, to);
	array__for_each(copy, aim->copies, aim->nr_copies) {
		if ((*copy)->kind == DATUM_SELECTED && (*copy)->time >= from && (*copy)->time < to)
			return true;
	}
	return lookahead__is_delivered(ahead, &facts, ahead->spot);
}

struct error *aim__prospect(const struct aim *aim, uint32_t branch_time, enum prospect *ret)
{
	const struct rerun *rerun = aim->rerun;
	const struct executed *branch = rerun__at(rerun, branch_time);
	size_t step = trail__block_start(rerun->trail, branch->step);
	SCOPED(lookahead) struct lookahead ahead = { .aim = aim };
	struct facts facts;
	uint32_t goal_time;

	TRY(lookahead__start(&ahead, step, &facts));
	goal_time = lookahead__set_goal(&ahead, branch_time);
	lookahead__retrace(&ahead, &facts, rerun->starts[step].time, branch_time + 1);
	/* In a later round of a loop, it would make another value. */
	if (aim->made->time <= branch_time && !aim->is_constant)
		ahead.maker = NULL;
	*ret = goal_time == branch_time ? PROSPECT_OPEN : PROSPECT_BLIND;
	if (goal_time == branch_time ||
	    !lookahead__sees_the_way(&ahead, facts, branch_time + 1, goal_time))
		return NULL;
	TRY(lookahead__leave(&ahead, rerun__step_at(rerun, branch_time)->node, &facts,
			     branch->meaning));
	TRY(lookahead__spread(&ahead));
	*ret = ahead.has_missed ? PROSPECT_OPEN : PROSPECT_SURE;
	return NULL;
}

/* Whether a way into the node of @step, other than that of a loop, brings another value. */
static struct error *lookahead__finds_others(struct lookahead *ahead, size_t step, bool *ret)
{
	const struct rerun *rerun = ahead->aim->rerun;
	const struct block_node *node = trail_step__node(&rerun->trail->steps.items[step]);
	struct spot spot = aim__spot_at(ahead->aim, rerun->starts[step].time);
	const struct block_graph *graph = ahead->copy->graph;
	const struct body *body = ahead->copy->body;

	*ret = false;
	array__for_each(in, node->in, node->nr_in) {
		const struct block_edge *edge = &graph->edges[*in];
		const struct meaning *last = NULL;
		struct facts facts;

		if (edge->from == graph->nr_nodes || !ahead->arrivals[edge->from] ||
		    edge->from == rerun->trail->steps.items[step - 1].node ||
		    dominators__dominate(
			    &body->dominators, body->code->insns[node->first_insn].block,
			    body->code->insns[graph->nodes[edge->from].first_insn].block))
			continue;
		facts = *ahead->arrivals[edge->from];
		TRY(lookahead__pass(ahead, edge->from, &facts, &last));
		*ret |= !lookahead__is_delivered(ahead, &facts, spot) && last &&
			!edge__is_ruled_out(edge, last, &facts);
	}
	return NULL;
}

struct error *aim__find_join(const struct aim *aim, uint32_t *ret)
{
	const struct rerun *rerun = aim->rerun;
	const struct trail_step *steps = rerun->trail->steps.items;
	size_t made = rerun__at(rerun, aim->made->time)->step, first = made;
	SCOPED(lookahead) struct lookahead ahead = { .aim = aim };
	struct facts facts;
	bool is_join = false;

	*ret = aim->time;
	for (size_t step = made; step-- > 0 && !steps[step + 1].follows_gap;)
		first = steps[step].copy == steps[made].copy ? step : first;
	TRY(lookahead__start(&ahead, first, &facts));
	TRY(body__find_dominators(ahead.copy->body));
	TRY(lookahead__arrive(&ahead, steps[first].node, &facts));
	TRY(lookahead__spread(&ahead));
	for (size_t step = made + 1; !is_join && rerun->starts[step].time <= aim->time; step++) {
		if (steps[step].copy == ahead.copy)
			TRY(lookahead__finds_others(&ahead, step, &is_join));
		*ret = is_join ? rerun->starts[step].time : *ret;
	}
	return NULL;
}
