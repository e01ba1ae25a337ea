#include "trace/calls/follower.h"

/* One copy at work for a call. A call has a second while it is in a split-off part. */
struct activation {
	struct call_path *call;
	const struct path_copy *copy;
	uint64_t frame; /* 0 if unknown */
	uint64_t thread;
	uint32_t node;	/* the latest */
	size_t step;	/* its number on the call's trail, from 1 */
	bool is_nested; /* the call goes on in an activation below when this one ends */
};

/* Calls that were left by a jump stay open. Past this many, the oldest is given up. */
#define MAX_ACTIVATIONS 16384

/* Those of one hit__frame_owner(), the latest last. */
struct frame_space {
	VEC_FIELDS(struct activation);
};

struct follower {
	const struct path_plan *paths;
	struct call_sink sink;
	struct hashmap spaces;
	struct node_list passed;
};

/* A hit, as a step of some call. */
struct arrival {
	const struct hit *hit;
	const struct path_copy *copy;
	struct frame_space *space;
	uint64_t frame;
	uint32_t node;
};

struct error *follower__new(const struct path_plan *paths, struct call_sink sink,
			    struct follower **ret)
{
	TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
	**ret = (struct follower){ .paths = paths, .sink = sink };
	return NULL;
}

void follower__delete(struct follower *follower)
{
	if (!follower)
		return;
	hashmap__for_each(entry, &follower->spaces) {
		struct frame_space *space = entry->value;

		vec__for_each(active, space) {
			if (!active->is_nested)
				call_path__delete(active->call);
		}
		vec__cleanup(space);
		free(space);
	}
	hashmap__cleanup(&follower->spaces);
	vec__cleanup(&follower->passed);
	free(follower);
}

static uint32_t activation__outside(const struct activation *active)
{
	return active->copy->graph->nr_nodes;
}

static const struct path_node *activation__node(const struct activation *active)
{
	return &active->copy->map.nodes[active->node];
}

static void activation__leave_node(struct activation *active)
{
	if (!activation__node(active)->decides)
		return;
	active->call->last_choice = active->step;
	active->call->hides_choice = false;
}

static struct error *activation__step(struct activation *active, uint32_t to, bool is_direct)
{
	uint32_t from = is_direct ? active->node : ANY_NODE;

	if (is_direct)
		activation__leave_node(active);
	active->node = to;
	if (activation__node(active)->hides_rest && active->copy->map.has_hidden_branch)
		active->call->hides_choice = true;
	TRY(call_path__enter(active->call, active->copy, to, from));
	active->step = active->call->trail.nr_dropped + active->call->trail.steps.len;
	return NULL;
}

/* Whether a decision may have been made among the unprobed nodes that follow the latest. */
static struct error *activation__may_decide_unseen(const struct activation *active, bool *ret)
{
	const struct block_graph *graph = active->copy->graph;
	SCOPED(heap) bool *probed = calloc(2 * ((size_t)graph->nr_nodes + 1), sizeof(*probed));
	bool *reached;

	TRY_ALLOC(probed);
	reached = probed + graph->nr_nodes + 1;
	for (uint32_t i = 0; i < graph->nr_nodes; i++)
		probed[i] = graph->nodes[i].is_probed;
	TRY(block_graph__flood(graph, active->node, probed, reached));
	*ret = false;
	for (uint32_t i = 0; i < graph->nr_nodes; i++)
		*ret |= reached[i] && active->copy->map.nodes[i].decides;
	return NULL;
}

static struct error *follower__find_way(struct follower *follower, const struct path_copy *copy,
					uint32_t from, uint32_t to, enum passage *ret)
{
	follower->passed.len = 0;
	TRY(block_graph__infer_passage(copy->graph, from, to, &follower->passed, ret));
	if (*ret == PASSAGE_NONE && copy->map.nodes[from].exit == EXIT_UNKNOWN &&
	    copy->graph->nodes[to].range.start.v != copy->start.v)
		*ret = PASSAGE_CERTAIN;
	return NULL;
}

/* Takes the way that follower__find_way() has just found. */
static struct error *follower__go(struct follower *follower, struct activation *active, uint32_t to,
				  enum passage passage)
{
	bool is_undecided = passage == PASSAGE_NONE;

	vec__for_each(node, &follower->passed)
		TRY(activation__step(active, *node, true));
	if (passage == PASSAGE_AMBIGUOUS) {
		activation__leave_node(active);
		TRY(activation__may_decide_unseen(active, &is_undecided));
		TRY(call_path__add_gap(active->call, GAP_UNPROBED));
	} else if (passage == PASSAGE_NONE && active->node != activation__outside(active)) {
		active->call->items.len = active->call->nr_certain;
		TRY(call_path__add_gap(active->call, GAP_NO_WAY));
	}
	if (is_undecided)
		active->call->hides_choice = true;
	return activation__step(active, to, passage == PASSAGE_CERTAIN);
}

static void frame_space__remove(struct frame_space *space, struct activation *active)
{
	memmove(active, active + 1, (vec__last(space) - active) * sizeof(*active));
	space->len--;
}

/* Also removes the parts that the call was still in. */
static struct error *follower__finish(struct follower *follower, struct frame_space *space,
				      struct activation *active)
{
	struct call_path *call = active->is_nested ? NULL : active->call;

	for (struct activation *above = vec__last(space); call && above > active; above--) {
		if (above->call == call)
			frame_space__remove(space, above);
	}
	frame_space__remove(space, active);
	return call ? follower->sink.call(follower->sink.data, call) : NULL;
}

/* For an activation that will get no more hits. It may have left by a way that has no probe. */
static struct error *follower__give_up(struct follower *follower, struct frame_space *space,
				       struct activation *active, enum gap_reason reason)
{
	const struct block_node *node = &active->copy->graph->nodes[active->node];
	enum passage passage = PASSAGE_NONE;

	if (reason != GAP_LOST || (node->nr_out == 1 && activation__node(active)->exit))
		TRY(follower__find_way(follower, active->copy, active->node,
				       activation__outside(active), &passage));
	if (passage != PASSAGE_NONE) {
		TRY(follower__go(follower, active, activation__outside(active), passage));
	} else {
		active->call->items.len = MIN(active->call->items.len, active->call->nr_certain);
		TRY(call_path__add_gap(active->call, reason));
		active->call->nr_certain = active->call->items.len;
		if (reason == GAP_LOST)
			active->call->hides_choice = true;
	}
	return follower__finish(follower, space, active);
}

struct error *follower__end_all(struct follower *follower, enum gap_reason reason)
{
	hashmap__for_each(entry, &follower->spaces) {
		struct frame_space *space = entry->value;

		while (space->len)
			TRY(follower__give_up(follower, space, vec__last(space), reason));
	}
	return NULL;
}

static bool arrival__is_in(const struct arrival *arrival, const struct activation *active)
{
	if (active->frame && arrival->frame)
		return active->frame == arrival->frame;
	return active->thread == hit__thread(arrival->hit);
}

static struct activation *arrival__find_activation(const struct arrival *arrival)
{
	for (size_t i = arrival->space->len; i-- > 0;) {
		struct activation *active = &arrival->space->items[i];

		if (active->copy == arrival->copy && arrival__is_in(arrival, active))
			return active;
	}
	return NULL;
}

static bool activation__awaits_callee(const struct activation *active)
{
	return active->copy->has_tail_exits && activation__node(active)->exit == EXIT_TAIL_CALL;
}

/*
 * When a call goes on, a later one of its thread is over or belongs to another fiber. In a program
 * only its own next hit can tell which, unless it could leave by a way that has no probe.
 */
static struct error *follower__unwind_to(struct follower *follower, struct frame_space *space,
					 const struct activation *active)
{
	bool has_fibers = active->copy->probe->binary->kind == DSO_USER;

	for (struct activation *above = vec__last(space); above > active; above--) {
		enum passage way_out = PASSAGE_CERTAIN;

		if (above->frame == active->frame || above->thread != active->thread)
			continue;
		if (has_fibers && above->frame && active->frame)
			TRY(follower__find_way(follower, above->copy, above->node,
					       activation__outside(above), &way_out));
		if (way_out != PASSAGE_NONE && !activation__awaits_callee(above))
			TRY(follower__give_up(follower, space, above, GAP_NO_END));
	}
	return NULL;
}

static bool path_plan__has_part_at(const struct path_plan *paths, struct elf_addr addr)
{
	vec__for_each(copy, &paths->copies) {
		if (copy->is_part && copy->start.v == addr.v)
			return true;
	}
	return false;
}

/* Ends the activation if the node that it has come to leaves no doubt. */
static struct error *follower__settle(struct follower *follower, const struct arrival *arrival,
				      struct activation *active)
{
	const struct block_graph *graph = active->copy->graph;
	const struct block_node *node = &graph->nodes[active->node];
	const struct path_node *described = activation__node(active);
	const struct path_copy *head = active->call->copy;

	call_path__take_state(active->call, arrival->hit);
	if (described->exit == EXIT_RETURN && !active->is_nested && head->result.value)
		TRY(call_path__take_result(active->call, arrival->hit));
	if (described->exit == EXIT_TAIL_CALL &&
	    (node->nr_out > 1 || path_plan__has_part_at(follower->paths, described->target)))
		return NULL;
	if (activation__awaits_callee(active) && !active->is_nested)
		return NULL;
	/* The return probe of the copy that started the call tells what a tail call came to. */
	if (head->has_return_probe && !active->is_nested && node->nr_out &&
	    active->call->result.unavailable == UNAVAIL_NO_RETVAL &&
	    (described->exit == EXIT_TAIL_CALL ||
	     (described->exit == EXIT_RETURN && active->copy != head)))
		return NULL;
	active->call->never_returns = !node->nr_out;
	if (node->is_after || !node->nr_out || described->exit == EXIT_RETURN ||
	    described->exit == EXIT_TAIL_CALL)
		return follower__finish(follower, arrival->space, active);
	return NULL;
}

/* The activation that has just called the part, or jumped to it. */
static struct activation *arrival__find_head(const struct arrival *arrival)
{
	for (size_t i = arrival->space->len; arrival->copy->is_part && i-- > 0;) {
		struct activation *active = &arrival->space->items[i];

		if (active->thread == hit__thread(arrival->hit) &&
		    activation__node(active)->target.v == arrival->copy->start.v)
			return active;
	}
	return NULL;
}

static struct error *follower__start(struct follower *follower, const struct arrival *arrival)
{
	struct activation started = { .copy = arrival->copy,
				      .frame = arrival->frame,
				      .thread = hit__thread(arrival->hit),
				      .node = arrival->copy->graph->nr_nodes };
	struct frame_space *space = arrival->space;
	struct activation *head = NULL;
	enum passage passage;

	if (space->len == MAX_ACTIVATIONS)
		TRY(follower__give_up(follower, space, space->items, GAP_NO_END));
	TRY(follower__find_way(follower, arrival->copy, started.node, arrival->node, &passage));
	if (passage != PASSAGE_NONE)
		head = arrival__find_head(arrival);
	if (arrival->copy->graph->nodes[arrival->node].is_after && passage == PASSAGE_NONE)
		return NULL;
	if (arrival->copy->is_part && !head && follower->paths->is_narrowed)
		return NULL;
	if (head) {
		started.call = head->call;
		started.is_nested = head->is_nested;
		activation__leave_node(head);
		if (activation__node(head)->exit == EXIT_TAIL_CALL)
			frame_space__remove(space, head);
		else
			started.is_nested = true;
	}
	TRY(vec__reserve(space, 1));
	if (!started.call)
		TRY(call_path__new(arrival->copy, arrival->hit,
				   passage != PASSAGE_NONE && !arrival->copy->is_part,
				   &started.call));
	started.call->frame = head ? started.call->frame : arrival->frame;
	space->items[space->len++] = started;
	TRY(follower__go(follower, vec__last(space), arrival->node, passage));
	return follower__settle(follower, arrival, vec__last(space));
}

static struct error *follower__arrive(struct follower *follower, const struct arrival *arrival)
{
	struct activation *active = arrival__find_activation(arrival);
	const struct path_copy *copy = arrival->copy;
	enum passage passage, from_outside;

	if (!active)
		return follower__start(follower, arrival);
	TRY(follower__find_way(follower, copy, copy->graph->nr_nodes, arrival->node,
			       &from_outside));
	TRY(follower__find_way(follower, copy, active->node, arrival->node, &passage));
	if (passage == PASSAGE_NONE && from_outside != PASSAGE_NONE) {
		/*
		 * A new call may be an inner one if frames are unknown, or if tail calls led to it.
		 */
		if (active->frame && arrival->frame && !activation__awaits_callee(active))
			TRY(follower__give_up(follower, arrival->space, active, GAP_NO_END));
		return follower__start(follower, arrival);
	}
	active->thread = hit__thread(arrival->hit);
	if (active != vec__last(arrival->space)) {
		TRY(follower__unwind_to(follower, arrival->space, active));
		TRY(follower__find_way(follower, copy, active->node, arrival->node, &passage));
	}
	TRY(follower__go(follower, active, arrival->node, passage));
	return follower__settle(follower, arrival, active);
}

static bool arrival__ends(const struct arrival *arrival, const struct activation *active,
			  const struct path_plan *paths)
{
	if (active->is_nested || !arrival__is_in(arrival, active))
		return false;
	if (arrival->hit->site->is_return_probe)
		return active->call->copy == arrival->copy;
	/* A jump to a split-off part is no end: the call goes on in that part's own blocks. */
	return active->copy == arrival->copy &&
	       !path_plan__has_part_at(paths, activation__node(active)->target);
}

static struct error *follower__return(struct follower *follower, const struct arrival *arrival)
{
	for (size_t i = arrival->space->len; i-- > 0;) {
		struct activation *active = &arrival->space->items[i];

		if (!arrival__ends(arrival, active, follower->paths))
			continue;
		TRY(follower__unwind_to(follower, arrival->space, active));
		TRY(call_path__take_result(active->call, arrival->hit));
		return follower__give_up(follower, arrival->space, active, GAP_NO_WAY);
	}
	return NULL;
}

/* A call that has no instruction of its own is over as soon as it starts. */
static struct error *follower__pass(struct follower *follower, const struct arrival *arrival)
{
	SCOPED(call_path) struct call_path *call = NULL;

	TRY(call_path__new(arrival->copy, arrival->hit, true, &call));
	TRY(call_path__add_gap(call, GAP_SHARED));
	return follower->sink.call(follower->sink.data, TAKE(call));
}

static struct error *follower__space(struct follower *follower, const struct hit *hit,
				     struct frame_space **ret)
{
	uint64_t key = hit__frame_owner(hit);
	SCOPED(heap) struct frame_space *added = NULL;

	*ret = hashmap__get(&follower->spaces, key);
	if (*ret)
		return NULL;
	TRY_ALLOC(added = calloc(1, sizeof(*added)));
	TRY(hashmap__set(&follower->spaces, key, added));
	*ret = TAKE(added);
	return NULL;
}

struct error *follower__add(struct follower *follower, const struct hit *hit)
{
	const struct plan_site *site = hit->site;
	struct arrival arrival = {
		.hit = hit, .copy = hashmap__get(&follower->paths->by_instance, site->instance)
	};

	if (!arrival.copy || site->role == ROLE_COMPANION)
		return NULL;
	if (site->role == ROLE_ENTRY)
		return follower__pass(follower, &arrival);
	TRY(follower__space(follower, hit, &arrival.space));
	arrival.frame = hit_value__number(&hit->values[site->nr_args - 1]);
	if (site->role == ROLE_EXIT)
		return follower__return(follower, &arrival);
	arrival.node = block_graph__node_at(arrival.copy->graph, site->addr);
	return follower__arrive(follower, &arrival);
}
