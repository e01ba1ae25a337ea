/* Steps from sign to sign that the source does not have, where the compiler has merged code. */
#include "probe/evidence/reading.h"

static struct node_facts any_sign(const struct route *route, uint32_t node)
{
	const struct survey *survey = container_of(route, struct event, route)->survey;

	return (struct node_facts){ .is_sign = survey__is_source_sign(survey,
								      &survey->stations[node]) };
}

static struct error *survey__find_crossings(struct survey *survey)
{
	struct event any = { { &survey->graph, .facts = any_sign }, .survey = survey };
	SCOPED(vec) VEC(struct crossing) crossings = {};
	SCOPED(vec) struct node_list next = {};

	for (uint32_t node = 0; node < survey->graph.nr_nodes; node++) {
		const struct station *from = &survey->stations[node];

		if (!survey__is_source_sign(survey, from) || from->is_adrift)
			continue;
		next.len = 0;
		TRY(route__next_signs(&any.route, node, false, &next, &(bool){ false }));
		vec__for_each(sign, &next) {
			const struct station *to = &survey->stations[*sign];
			struct ways ways;

			if (to->is_adrift || (!station__is_ours(from) && !station__is_ours(to)))
				continue;
			ways = event__ways(&any, from, to, false);
			if (ways.least >=
				    (survey->copy->caller && from->statement == STATEMENT_OUTSIDE ?
					     2 * COST_SIGN :
					     COST_CALL) ||
			    ways.least_to_twin <= ways.least)
				TRY(vec__push(&crossings, (struct crossing){ node, *sign }));
		}
	}
	survey->reading->nr_crossings = crossings.len;
	TRY_ALLOC(survey->reading->crossings =
			  arena__copy_vec(&survey->body->image->arena, &crossings));
	return NULL;
}

/* Visits the statements that lead to the event without going round a loop. */
static struct error *event__visit_earlier(const struct event *event, struct graph *graph)
{
	const struct statement *statements = event->survey->outline->statements;
	SCOPED(vec) struct node_list pending = {};

	graph__start_walk(graph);
	for (uint32_t at = event->first;; at = pending.items[--pending.len]) {
		array__for_each(pred, graph->nodes[at].preds,
				at == STATEMENT_OUTSIDE ? 0 : graph->nodes[at].nr_preds) {
			uint32_t loop = statements[at].loop;
			bool goes_round = *pred > at && loop != NO_STATEMENT && at == loop + 1;

			if (!goes_round && graph__visit(graph, *pred))
				TRY(vec__push(&pending, *pred));
		}
		if (!pending.len)
			return NULL;
	}
}

struct error *event__doubt_crossings(struct event *event, struct doubt *doubt)
{
	struct survey *survey = event->survey;
	struct graph *graph = (struct graph *)&survey->outline->graph;
	struct reading *reading = survey->reading;

	if (!reading->crossings)
		TRY(survey__find_crossings(survey));
	if (reading->nr_crossings)
		TRY(event__visit_earlier(event, graph));
	array__for_each(crossing, reading->crossings, reading->nr_crossings) {
		const struct station *from = &survey->stations[crossing->from],
				     *to = &survey->stations[crossing->to];
		bool arrives = event__holds(event, to->statement);
		bool from_leads = graph->nodes[from->statement].visit == graph->walk;
		bool to_leads = arrives || (graph->nodes[to->statement].visit == graph->walk &&
					    to->statement != STATEMENT_OUTSIDE);
		struct doubt found = { .reason = DOUBT_MERGED_CODE, .path_len = 2 };
		struct ways ways = event__ways(event, from, to, false);
		bool is_foreign = ways.least >= MAX_COST || ways.least_to_twin <= ways.least;

		if (arrives ? ways.least_to_twin >= ways.least :
			      to_leads && ((!from_leads && is_foreign) ||
					   from->statement == STATEMENT_OUTSIDE ||
					   (event__follows(event, to->statement) &&
					    !event__follows(event, from->statement))))
			found.grade = GRADE_AT_MOST;
		/* What control comes back from may be the copy's own code, under another's name. */
		if (from->statement == STATEMENT_OUTSIDE && !arrives) {
			TRY(event__search(event, to->statement, true, MAX_COST));
			found.grade |=
				search__reaches(&reading->latest, event->first) && !to_leads ?
					GRADE_AT_LEAST :
					0;
		}
		if (from_leads && !to_leads && !event__follows(event, from->statement)) {
			TRY(event__search(event, from->statement, false, COST_CALL));
			if (search__reaches(&reading->latest, event->first) &&
			    (!reading->statements[event->first].has_sign ||
			     graph->nodes[from->statement].nr_succs == 1) &&
			    ways.least_to_twin >= COST_CALL)
				found.grade |= GRADE_AT_LEAST;
		}
		if (found.grade && !doubt->grade)
			TRY_ALLOC(found.path = arena__copy(
					  &survey->body->image->arena,
					  (struct waypoint[]){
						  survey__waypoint(survey, crossing->from),
						  survey__waypoint(survey, crossing->to) },
					  2, sizeof(struct waypoint)));
		doubt__add(doubt, found);
	}
	return NULL;
}
