/*
 * An event as the source shows it. Each sign is a statement of the outline, and between two signs
 * control took the way through the source that passes the fewest statements which have signs of
 * their own: those would have been seen. If that way passes the event, it happened.
 *
 * This finds lines that have no code, and paths on which a line lost its row. Where no way fits,
 * the compiler has sent control into equal code of other lines.
 */
#include "probe/evidence/reading.h"

#define MAX_FORK_STEPS 16
/* Where each statement has a row, a probe stands for none that is further away in its run. */
#define MAX_LEEWAY 32

static struct node_facts by_source__facts(const struct route *route, uint32_t node)
{
	const struct event *event = container_of(route, struct event, route);
	const struct survey *survey = event->survey;
	const struct statement *statements = survey->outline->statements;
	const struct station *station = &survey->stations[node];
	struct node_facts facts = { .is_sign = survey__is_source_sign(survey, station),
				    .probing = station->probing };

	if (!facts.is_sign || station->statement == NO_STATEMENT)
		return facts;
	facts.is_own = event__includes(event, node);
	facts.is_open = station->statement != STATEMENT_OUTSIDE &&
			statements[station->statement].run >= statements[event->first].run &&
			statements[station->statement].run <= event->last &&
			(survey->clarity != CLARITY_ROWS ||
			 (station->statement + MAX_LEEWAY >= event->first &&
			  station->statement <= event->last + MAX_LEEWAY));
	/* A probe on an edge fires before all the rows where that leads. */
	for (uint32_t i = node + 1;
	     station->kind == STATION_ROW && survey->stations[i].kind >= STATION_ENTRY &&
	     survey->stations[i].insn == station->insn;
	     i++)
		facts.is_open |= event__includes(event, i);
	return facts;
}

static bool event__is_handler(const struct event *event)
{
	const struct outline *outline = event->survey->outline;

	return !outline->graph.nodes[outline->statements[event->first].run].nr_preds;
}

bool event__follows(const struct event *event, uint32_t statement)
{
	const struct statement *statements = event->survey->outline->statements;

	return statement != NO_STATEMENT && statement < event->first &&
	       !event__holds(event, statement) &&
	       statements[statement].run == statements[event->first].run;
}

static struct tally tally_of(const struct ways *ways)
{
	struct tally tally = { MAX_EVENTS, 0, 0 };

	for (uint8_t events = 1; events <= MAX_EVENTS; events++) {
		if (ways->costs[events] < ways->costs[tally.likely])
			tally.likely = events;
	}
	for (uint8_t events = 0; events <= MAX_EVENTS; events++) {
		if (ways->costs[events] <
		    ways->costs[tally.likely] + COST_SIGN - (ways->least_to_twin < ways->least)) {
			tally.least = MIN(tally.least, events);
			tally.most = events;
		}
	}
	return tally;
}

/* Whether the test of @from branches on the way to @to, and both ways end there. */
static bool survey__forks_between(const struct survey *survey, const struct station *from,
				  const struct station *to)
{
	const struct graph_node *nodes = survey->graph.nodes;
	uint32_t fork = from - survey->stations;
	struct instance *owner = NULL;

	while (nodes[fork].nr_succs == 1 &&
	       !survey__is_source_sign(survey, &survey->stations[nodes[fork].succs[0]]) &&
	       nodes[nodes[fork].succs[0]].nr_preds == 1)
		fork = nodes[fork].succs[0];
	if (nodes[fork].nr_succs != 2)
		return false;
	for (int side = 0; side < 2; side++) {
		uint32_t node = nodes[fork].succs[side];

		for (int steps = 0; steps < MAX_FORK_STEPS && &survey->stations[node] != to;
		     steps++) {
			if (!nodes[node].nr_succs ||
			    survey__is_source_sign(survey, &survey->stations[node]))
				break;
			node = nodes[node].succs[0];
		}
		if (survey->stations[node].statement != to->statement)
			return false;
	}
	error__delete(
		instance__at(survey->body->instance, survey->stations[fork].insn->addr, &owner));
	return owner == from->owner;
}

static bool event__is_seen_after(struct event *event, const struct station *from)
{
	const struct statement *statements = event->survey->outline->statements;
	SCOPED(vec) struct node_list next = {};
	bool is_seen = false;

	if (statements[from->statement].kind != STATEMENT_TEST)
		return false;
	error__delete(route__next_signs(&event->route, from - event->survey->stations, false, &next,
					&(bool){ false }));
	vec__for_each(node, &next) {
		uint32_t statement = event->survey->stations[*node].statement;

		is_seen |= statement != NO_STATEMENT && statement <= event->last &&
			   statements[statement].run == statements[event->first].run;
	}
	return is_seen;
}

/* The cheapest way need not be the true one. */
static struct tally event__hedge(struct event *event, const struct ways *ways,
				 const struct station *from, const struct station *to)
{
	const struct survey *survey = event->survey;
	const struct statement *statements = survey->outline->statements;
	bool is_seen = survey->reading->statements[event->first].has_sign &&
		       statements[event->first].kind == STATEMENT_PLAIN;
	struct tally tally = tally_of(ways);
	struct ways all;

	if (event__holds(event, to->statement))
		return tally;
	/*
	 * Where one outcome of a test leads to the event's rows, the others hardly do so without
	 * them.
	 */
	if (tally.least < tally.most && ways->costs[0] <= ways->costs[1] &&
	    event__is_seen_after(event, from))
		return (struct tally){};
	/*
	 * A statement that has code elsewhere did not run without any: that may be merged with
	 * other code.
	 */
	if (is_seen && (survey->clarity == CLARITY_BLURRED ||
			(to->whose == WHOSE_OUTER && to->kind != STATION_END)))
		tally.least = 0;
	if (statements[from->statement].kind != STATEMENT_TEST ||
	    event__holds(event, from->statement) || !survey__forks_between(survey, from, to))
		return tally;
	all = event__ways(event, from, to, true);
	return MAX(all.costs[0], all.costs[1]) < MAX_COST ? (struct tally){ 0, tally.likely, 1 } :
							    tally;
}

static struct tally event__tally(struct event *event, const struct station *from,
				 const struct station *to)
{
	bool arrives = !to->is_adrift && event__holds(event, to->statement), happens;
	struct ways ways;

	/* Another copy's events are for its own survey. */
	if ((to->whose == WHOSE_TWIN && (arrives || !station__is_ours(from))) ||
	    (from->whose == WHOSE_TWIN && !station__is_ours(to)))
		return (struct tally){};
	if (from->is_adrift) {
		happens =
			arrives && (from->kind == STATION_START ?
					    to->whose == WHOSE_OWN :
					    from->kind == STATION_EDGE && event__is_handler(event));
		return (struct tally){ happens, happens, happens };
	}
	if (!to->is_adrift) {
		ways = event__ways(event, from, to, false);
		if (MIN(ways.least, ways.least_to_twin) < COST_CALL)
			return event__hedge(event, &ways, from, to);
		if (!arrives && !event__follows(event, from->statement))
			return (struct tally){ .most = ways.costs[1] < NO_WAY &&
						       ways.costs[1] <= ways.costs[0] };
	}
	happens = arrives || event__follows(event, from->statement);
	if (!arrives &&
	    (to->is_adrift || event->survey->reading->statements[event->first].has_sign))
		return (struct tally){ .most = happens && !to->is_adrift };
	return (struct tally){ happens, happens, happens };
}

static struct tally by_source__between(struct route *route, uint32_t from, uint32_t to)
{
	struct event *event = container_of(route, struct event, route);
	uint64_t key = (uint64_t)from << 32 | to;
	uintptr_t known = (uintptr_t)hashmap__get(&event->memo, key);
	struct tally tally = { known >> 8, known >> 16, known >> 24 };

	if (known)
		return tally;
	tally = event__tally(event, &event->survey->stations[from], &event->survey->stations[to]);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	error__delete(hashmap__set(
		&event->memo, key,
		(void *)(uintptr_t)(1 | tally.least << 8 | tally.likely << 16 | tally.most << 24)));
	return tally;
}

/* Appends the statements that a search reaches. */
static struct error *event__list_near(const struct event *event, uint32_t start, bool backwards,
				      unsigned int limit, struct node_list *list)
{
	const struct search *search = &event->survey->reading->latest;

	TRY(event__search(event, start, backwards, limit));
	array__for_each(statement, search->reached, search->nr_reached)
		TRY(vec__push(list, *statement));
	return NULL;
}

struct error *event__of_statements(struct event *event, struct survey *survey, uint32_t first,
				   uint32_t last, bool is_cut_out)
{
	SCOPED(vec) struct node_list near = {};
	uint32_t start;

	*event = (struct event){ { &survey->graph, .facts = by_source__facts,
				   .between = by_source__between },
				 survey,
				 .first = first,
				 .last = last,
				 .is_cut_out = is_cut_out || first != last };
	start = event__piece_of(event, first);
	for (uint32_t i = start; i <= last && event__piece_of(event, i) == i; i++)
		TRY(event__list_near(event, i, true, COST_CALL + COST_SIGN, &near));
	for (uint32_t i = start; i < survey->outline->nr_statements && event__holds(event, i); i++)
		TRY(vec__push(&near, i));
	graph__start_walk(&survey->graph);
	vec__for_each(statement, &near) {
		for (uint32_t node = survey->reading->statements[*statement].first_sign; node;
		     node = survey->reading->next_sign[node]) {
			if (graph__visit(&survey->graph, node))
				TRY(vec__push(&event->route.focus, node));
		}
	}
	/* The ways into the survey were added last, and are in no list. */
	for (uint32_t node = node_list__has(&near, STATEMENT_OUTSIDE) ? survey->graph.nr_nodes : 0;
	     node-- && survey->stations[node].kind < STATION_HEAD;) {
		if (survey->stations[node].kind == STATION_START)
			TRY(vec__push(&event->route.focus, node));
	}
	return NULL;
}

struct error *event__doubt_source(struct event *event, struct doubt *doubt)
{
	return event__doubt_source_loops(event, doubt) ?: event__doubt_crossings(event, doubt);
}

struct error *event__find_unsettled(struct event *event, bool with_later, struct string_list *names)
{
	struct survey *survey = event->survey;
	SCOPED(vec) struct node_list near = {};

	TRY(event__list_near(event, event->first, true, COST_DOUBT + 1, &near));
	if (with_later)
		TRY(event__list_near(event, event->last, false, COST_DOUBT + 1, &near));
	for (uint32_t i = event->first; i <= event->last && with_later; i++)
		TRY(outline__assigned(survey->outline, i, &survey->body->image->arena, names));
	vec__for_each(statement, &near) {
		if (!survey->reading->statements[*statement].has_sign)
			TRY(outline__assigned(survey->outline, *statement,
					      &survey->body->image->arena, names));
	}
	return NULL;
}

/* Whether a call in the run of @statement shows each time that it runs. */
static bool survey__has_call_with(const struct survey *survey, uint32_t statement)
{
	const struct statement_facts *all = survey->reading->statements;

	for (uint32_t i = survey->outline->statements[statement].run; i < all[statement].run_end;
	     i++) {
		if (all[i].has_call && all[i].cost == COST_CALL)
			return true;
	}
	return false;
}

static struct error *survey__find_near_entry(struct survey *survey, bool *is_near)
{
	const struct search *search = &survey->reading->latest;
	uint32_t run = NO_STATEMENT;
	bool has_call = false;

	TRY(event__search(&(struct event){ .survey = survey }, STATEMENT_ENTRY, false,
			  COST_CALL + COST_SIGN));
	for (uint32_t i = 0; i < survey->outline->nr_statements; i++) {
		if (run != survey->outline->statements[i].run)
			has_call = survey__has_call_with(survey, i);
		run = survey->outline->statements[i].run;
		is_near[i] = search__reaches(search, i) && !has_call;
	}
	return NULL;
}

struct error *survey__is_near_entry(struct survey *survey, uint32_t statement, bool *ret)
{
	struct reading *reading = survey->reading;
	bool *is_near = reading->is_near_entry;

	if (!is_near) {
		TRY_ALLOC(is_near = arena__array(&survey->body->image->arena, bool,
						 survey->outline->nr_statements));
		TRY(survey__find_near_entry(survey, is_near));
	}
	reading->is_near_entry = is_near;
	*ret = is_near[statement];
	return NULL;
}

bool survey__has_sign_with(const struct survey *survey, uint32_t statement)
{
	uint32_t run = survey->outline->statements[statement].run;
	const struct graph_node *node = &survey->outline->graph.nodes[run];
	bool has_sign =
		run == STATEMENT_ENTRY || survey->reading->statements[run].run_cost >= COST_SIGN;

	array__for_each(pred, node->preds, node->nr_preds)
		has_sign |= survey->reading->statements[*pred].has_sign &&
			    survey->clarity == CLARITY_BLURRED;
	return has_sign;
}
