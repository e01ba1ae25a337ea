/* The cheapest ways through the source. */
#include "probe/evidence/reading.h"

/* A search that reaches more statements is kept. */
#define WIDE_SEARCH 64

uint32_t event__piece_of(const struct event *event, uint32_t statement)
{
	uint32_t run = event->survey->outline->statements[statement].run;

	if (event->survey->clarity == CLARITY_ROWS)
		return statement;
	if (!event->is_cut_out || statement < event->first || run > event->last)
		return run;
	return MIN(statement, event->last + 1);
}

bool event__holds(const struct event *event, uint32_t statement)
{
	uint32_t piece = event__piece_of(event, statement);

	return event->last && piece >= event__piece_of(event, event->first) && piece <= event->last;
}

static unsigned int event__cost_of(const struct event *event, uint32_t statement)
{
	const struct statement_facts *all = event->survey->reading->statements;
	const struct outline *outline = event->survey->outline;
	unsigned int cost = 0;

	if (event->survey->clarity == CLARITY_ROWS)
		return all[statement].cost;
	if (event__piece_of(event, statement) != statement)
		return 0;
	if (!event->is_cut_out || statement > event->last + 1 ||
	    statement < outline->statements[event->first].run)
		return all[statement].run_cost;
	for (uint32_t i = statement;
	     i < outline->nr_statements && event__piece_of(event, i) == statement; i++)
		cost = MAX(cost, all[i].cost);
	return cost;
}

static const uint8_t *search__costs(const struct search *search, uint32_t statement)
{
	static const uint8_t none[] = { NO_WAY, NO_WAY, NO_WAY };

	return search__reaches(search, statement) ? search->arrivals[statement].costs : none;
}

static uint8_t *search__arrive(struct search *search, uint32_t statement)
{
	struct arrival *arrival = &search->arrivals[statement];

	if (arrival->search != search->number) {
		*arrival = (struct arrival){ search->number, { NO_WAY, NO_WAY, NO_WAY } };
		search->reached[search->nr_reached++] = statement;
	}
	return arrival->costs;
}

static struct error *search__start(struct search *search, const struct event *event, uint32_t start)
{
	struct arena *arena = &event->survey->body->image->arena;
	size_t count = event->survey->outline->nr_statements;

	*search = (struct search){
		start,
		event->first,
		event->last,
		event->is_cut_out,
		.number = search->number + 1,
		.arrivals = search->arrivals ?: arena__array(arena, struct arrival, count),
		.reached = search->reached ?: arena__array(arena, uint32_t, count)
	};
	TRY_ALLOC(search->arrivals && search->reached);
	return NULL;
}

struct step {
	uint32_t statement;
	uint8_t events, cost;
};

/* Once it has come to @goal, it lowers *@limit to COST_SIGN above the cost of that. */
static struct error *event__search_for(const struct event *event, uint32_t start, uint32_t goal,
				       bool backwards, unsigned int *limit)
{
	const struct graph *graph = &event->survey->outline->graph;
	struct reading *reading = event->survey->reading;
	SCOPED(vec) VEC(struct step) steps = {};

	TRY(search__start(&reading->latest, event, start));
	TRY(vec__push(&steps, (struct step){ .statement = start }));
	for (size_t i = 0; i < steps.len; i++) {
		struct step from = steps.items[i];
		const struct graph_node *node = &graph->nodes[from.statement];
		bool is_inside = event__holds(event, from.statement);

		/* A body is entered once, unless its call of itself has become a jump. */
		if (from.cost >= *limit ||
		    (i && from.statement == STATEMENT_OUTSIDE && !event->survey->copy->caller &&
		     !reading->statements[start].is_recursion))
			continue;
		array__for_each(next, backwards ? node->preds : node->succs,
				backwards ? node->nr_preds : node->nr_succs) {
			uint8_t events =
				MIN(from.events + (!is_inside && event__holds(event, *next)),
				    MAX_EVENTS);
			uint8_t *costs = search__arrive(&reading->latest, *next);
			unsigned int cost = from.cost + event__cost_of(event, *next);

			if (costs[events] <= from.cost)
				continue;
			costs[events] = from.cost;
			if (*next == goal)
				*limit = MIN(*limit, from.cost + (unsigned int)COST_SIGN);
			if (cost < *limit)
				TRY(vec__push(&steps, (struct step){ *next, events, cost }));
		}
	}
	return NULL;
}

struct error *event__search(const struct event *event, uint32_t start, bool backwards,
			    unsigned int limit)
{
	return event__search_for(event, start, NO_STATEMENT, backwards, &limit);
}

/* Where in its piece a way starts makes no difference, and from the last statement it is short. */
static uint32_t event__end_of_piece(const struct event *event, uint32_t statement)
{
	const struct reading *reading = event->survey->reading;
	uint32_t end = reading->statements[statement].run_end - 1;

	return statement > STATEMENT_ENTRY &&
			       event__piece_of(event, end) == event__piece_of(event, statement) &&
			       reading->statements[end].is_recursion ==
				       reading->statements[statement].is_recursion ?
		       end :
		       statement;
}

/*
 * A search from @start that knows the ways to @goal that cost less than @limit, or are near the
 * cheapest.
 */
static struct error *event__find_ways(const struct event *event, uint32_t start, uint32_t goal,
				      unsigned int limit, const struct search **ret)
{
	struct reading *reading = event->survey->reading;
	struct search *wide = &reading->wide, older = *wide;
	unsigned int needed = limit;

	*ret = wide;
	if (wide->limit && wide->start == start && wide->first == event->first &&
	    wide->last == event->last && wide->is_cut_out == event->is_cut_out) {
		for (int events = 0; goal != NO_STATEMENT && events <= MAX_EVENTS; events++)
			needed = MIN(needed,
				     search__costs(wide, goal)[events] + (unsigned int)COST_SIGN);
		if (needed <= wide->limit)
			return NULL;
	}
	TRY(event__search_for(event, start, goal, false, &limit));
	if (reading->latest.nr_reached <= WIDE_SEARCH) {
		*ret = &reading->latest;
		return NULL;
	}
	*wide = reading->latest;
	wide->limit = limit;
	reading->latest = older;
	return NULL;
}

/*
 * What it costs to go from one sign to the other without leaving their statement, and not round a
 * loop.
 */
static uint8_t event__cost_to_stay(const struct event *event, const struct station *from,
				   const struct station *to)
{
	const struct survey *survey = event->survey;
	const struct statement *statement = &survey->outline->statements[from->statement];
	const uint32_t *order = survey->body->dominators.order;
	bool goes_back;

	if (event__piece_of(event, from->statement) != event__piece_of(event, to->statement))
		return NO_WAY;
	if (from->statement == STATEMENT_OUTSIDE)
		return survey->copy->caller ? 0 : NO_WAY;
	if (statement->loop == NO_STATEMENT || statement->may_repeat)
		return 0;
	goes_back = from->insn->block == to->insn->block ?
			    to <= from :
			    order[to->insn->block] < order[from->insn->block];
	if (survey->clarity == CLARITY_ROWS)
		return to->whose == WHOSE_OWN && goes_back ? COST_SIGN - 1 : 0;
	return goes_back && from->kind == STATION_BRANCH && from->whose == WHOSE_OWN ?
		       COST_SIGN - 1 :
		       0;
}

/* gcc keeps the rows of one of the statements whose code it merges. */
static void ways__add_twin(struct ways *ways, const uint8_t *costs, bool is_choice)
{
	for (int events = 0; events <= MAX_EVENTS; events++) {
		if (costs[events] > ways->least || (costs[events] == ways->least && !is_choice) ||
		    costs[events] == NO_WAY)
			continue;
		ways->costs[events] = MIN(ways->costs[events], costs[events] + COST_DOUBT);
		ways->least_to_twin = MIN(ways->least_to_twin, costs[events]);
	}
}

/* Whether several ways may meet at the station's block. */
static bool survey__is_met(const struct survey *survey, const struct station *station)
{
	const struct block *block = code__block_of(survey->body->code, station->insn);

	return block->nr_preds > 1 || (block->nr_preds && block->preds->kind == EDGE_SWITCH);
}

struct ways event__ways(const struct event *event, const struct station *from,
			const struct station *to, bool with_dear)
{
	struct reading *reading = event->survey->reading;
	struct ways ways = { { NO_WAY, NO_WAY, NO_WAY }, NO_WAY, NO_WAY };
	bool is_choice = event->survey->outline->graph.nodes[from->statement].nr_succs > 1;
	uint32_t goal = event__piece_of(event, to->statement);
	unsigned int to_stay = event__cost_to_stay(event, from, to);
	const struct search *search;
	SCOPED(error)
	struct error *err = event__find_ways(
		event, event__end_of_piece(event, from->statement), with_dear ? NO_STATEMENT : goal,
		with_dear ? MAX_COST : MIN(to_stay + COST_SIGN, MAX_COST), &search);

	if (err)
		return ways;
	memcpy(ways.costs, search__costs(search, goal), sizeof(ways.costs));
	ways.costs[0] = MIN(ways.costs[0], to_stay);
	array__for_each(cost, ways.costs, MAX_EVENTS + 1)
		ways.least = MIN(ways.least, *cost);
	if (event->survey->clarity != CLARITY_ROWS || !station__is_ours(to))
		return ways;
	if (from->statement == to->statement)
		return ways;
	for (uint32_t twin = reading->statements[to->statement].twin; twin != NO_STATEMENT;
	     twin = reading->statements[twin].twin)
		ways__add_twin(&ways, search__costs(search, twin), is_choice);
	for (uint32_t twin = reading->statements[to->statement].sibling;
	     twin != NO_STATEMENT && survey__is_met(event->survey, to);
	     twin = reading->statements[twin].sibling)
		ways__add_twin(&ways, search__costs(search, twin), is_choice);
	/* A call that is nowhere to be seen, and nearer than this one, may be this one. */
	if (!ways.least || ways.least == NO_WAY || !reading->statements[to->statement].has_call)
		return ways;
	array__for_each(other, search->reached, search->nr_reached) {
		if (search__costs(search, *other)[0] < ways.least &&
		    !reading->statements[*other].has_sign &&
		    outline__may_call(event->survey->outline, *other)) {
			ways.costs[0] = MIN(ways.costs[0], ways.least);
			ways.least_to_twin = MIN(ways.least_to_twin, ways.least);
		}
	}
	return ways;
}

unsigned int survey__cost(struct survey *survey, const struct station *from,
			  const struct station *to)
{
	struct ways ways;

	if (from->is_adrift || to->is_adrift)
		return 0;
	ways = event__ways(&(struct event){ .survey = survey }, from, to, false);
	/* A statement seldom has a second row. */
	return MIN(ways.least, ways.least_to_twin) +
	       (from->statement == to->statement && to->whose == WHOSE_OWN &&
		!survey->outline->statements[to->statement].may_repeat);
}
