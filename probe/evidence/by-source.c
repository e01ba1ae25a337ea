/*
 * An event as the source shows it. Each sign is a statement of the outline, and between two signs
 * control took the way through the source that passes the fewest statements which have signs of
 * their own: those would have been seen. If that way passes the event, it happened.
 *
 * This finds lines that have no code, and paths on which a line lost its row. Where no way fits,
 * the compiler has sent control into equal code of other lines.
 */
#include "probe/body/source.h"
#include "probe/evidence/internal.h"

#define MAX_EVENTS 2
#define MAX_FORK_STEPS 16

struct statement_facts {
	uint8_t cost, run_cost;
	bool has_sign, has_own_row, has_call, is_recursion;
	uint32_t first_sign; /* a list, by next_sign */
	uint32_t twin;	  /* the next statement with the same text and no sign, or NO_STATEMENT */
	uint32_t sibling; /* the same, of those whose runs end where its own does */
	uint32_t search;  /* for which the costs hold */
	uint8_t costs[MAX_EVENTS + 1]; /* of the way here, by the number of events on it */
};

/* A step from sign to sign that the source does not have. */
struct crossing {
	uint32_t from, to;
};

struct reading {
	struct statement_facts *statements;
	uint32_t *next_sign; /* by station; 0 ends a list */
	uint32_t search;
	const struct crossing *crossings; /* NULL until they are asked for */
	size_t nr_crossings;
};

static bool survey__has_lines(const void *survey, uint32_t first, uint32_t last)
{
	return survey__on_lines(survey, first, last, &(const uint32_t *){ NULL });
}

static uint32_t survey__statement_of(const struct survey *survey, const struct station *station)
{
	const struct outline *outline = survey->outline;
	const struct statement *statement;
	bool is_endless;
	uint32_t number;

	if (station->whose == WHOSE_OUTER || station->kind == STATION_ENTRY)
		return station->whose == WHOSE_OUTER ? STATEMENT_OUTSIDE : STATEMENT_ENTRY;
	if (station->kind < STATION_ENTRY ||
	    !same_source_file(station->file, survey->copy->decl_file))
		return NO_STATEMENT;
	number = outline__statement_at(outline, station->position.line, station->position.column);
	/* A part that was inlined back has an entry row of its own. */
	if (number == STATEMENT_ENTRY && station->kind == STATION_ROW &&
	    station->whose == WHOSE_OWN)
		return NO_STATEMENT;
	if (number == NO_STATEMENT || station->whose != WHOSE_OWN)
		return number;
	statement = &outline->statements[number];
	if (statement->test == NO_STATEMENT ||
	    station->position.column > outline->tokens[statement->first_token].column)
		return number;
	/* At the keyword of a loop, clang has its branch. gcc has a row in each round, for C++ or
	 * if there is no test. */
	is_endless = outline->statements[statement->test].kind != STATEMENT_TEST;
	if (station->kind == STATION_BRANCH)
		return is_endless ? NO_STATEMENT : statement->test;
	if (station->kind != STATION_ROW || statement->test != number + 1)
		return number;
	return is_endless || unit__is_cplusplus(survey->copy->unit) ? statement->test : number;
}

bool survey__is_source_sign(const struct survey *survey, const struct station *station)
{
	if (station->is_adrift)
		return true;
	if (!station->is_firm || station->statement == NO_STATEMENT)
		return false;
	return survey->clarity != CLARITY_ROWS || station->whose != WHOSE_INNER ||
	       !station->is_mistakable ||
	       !survey->reading->statements[station->statement].has_own_row;
}

static uint64_t outline__hash(const struct outline *outline, uint32_t number)
{
	const struct statement *statement = &outline->statements[number];
	uint64_t hash = 0;

	array__for_each(token, outline->tokens + statement->first_token,
			statement->end_token - statement->first_token)
		hash = hash * 31 + hash_bytes(token->text, token->len);
	return hash;
}

/* Where control goes on after the run of a statement. */
static uint32_t outline__sequel(const struct outline *outline, uint32_t number)
{
	const struct graph_node *nodes = outline->graph.nodes;

	for (size_t steps = 0; steps < outline->nr_statements && nodes[number].nr_succs == 1;
	     steps++) {
		number = nodes[number].succs[0];
		if (number == STATEMENT_OUTSIDE ||
		    (nodes[number].nr_preds > 1 &&
		     outline->statements[number].kind != STATEMENT_JOIN) ||
		    (nodes[number].nr_preds > 1 && nodes[number].nr_succs == 1 &&
		     outline__line_of(outline, nodes[number].succs[0])))
			return number;
	}
	return NO_STATEMENT;
}

/* Chains a statement to the unseen ones that have its @key, and if it is unseen itself, puts it
 * first. */
static struct error *chain(struct hashmap *unseen, uint64_t key, struct statement_facts *all,
			   uint32_t number, uint32_t *link)
{
	struct statement_facts *next = hashmap__get(unseen, key);

	*link = next ? next - all : NO_STATEMENT;
	return all[number].has_sign ? NULL : hashmap__set(unseen, key, &all[number]);
}

static struct error *survey__find_twins(struct survey *survey)
{
	struct statement_facts *all = survey->reading->statements;
	const struct outline *outline = survey->outline;
	SCOPED(hashmap) struct hashmap by_text = {}, by_sequel = {};

	for (int is_seen = 0; is_seen <= 1; is_seen++) {
		for (uint32_t i = 0; i < outline->nr_statements; i++) {
			const struct statement *statement = &outline->statements[i];
			uint32_t sequel;

			if (all[i].has_sign != is_seen)
				continue;
			all[i].twin = all[i].sibling = NO_STATEMENT;
			if (i <= STATEMENT_ENTRY || !outline__line_of(outline, i) ||
			    survey->clarity != CLARITY_ROWS)
				continue;
			TRY(chain(&by_text, outline__hash(outline, i), all, i, &all[i].twin));
			if (outline->graph.nodes[i].nr_preds != 1 ||
			    (statement->run < i && outline__line_of(outline, i - 1)) ||
			    (!is_seen && !outline__may_call(outline, i)))
				continue;
			sequel = outline__sequel(outline, i);
			if (sequel != NO_STATEMENT && sequel != STATEMENT_OUTSIDE)
				TRY(chain(&by_sequel, sequel, all, i, &all[i].sibling));
		}
	}
	return NULL;
}

static struct error *survey__find_mistakable(struct survey *survey, size_t nr_stations)
{
	SCOPED(hashmap) struct hashmap statements = {};
	struct station several = { .statement = STATEMENT_OUTSIDE };

	for (int pass = 0; pass < 2; pass++) {
		array__for_each(station, survey->stations, nr_stations) {
			const struct station *first;
			uint64_t key;

			if (station->whose != WHOSE_INNER || station->kind != STATION_ROW)
				continue;
			key = (uintptr_t)station->innermost->origin.addr;
			first = hashmap__get(&statements, key) ?: station;
			TRY(hashmap__set(&statements, key,
					 first->statement == station->statement ? (void *)first :
										  &several));
			station->is_mistakable = first->statement != station->statement;
		}
	}
	return NULL;
}

static void survey__weigh(struct survey *survey, size_t nr_stations)
{
	struct statement_facts *all = survey->reading->statements;
	const struct outline *outline = survey->outline;

	array__for_each(station, survey->stations, nr_stations) {
		if (station->statement == NO_STATEMENT || !station__is_ours(station))
			continue;
		all[station->statement].has_own_row |=
			station->whose == WHOSE_OWN && station->is_firm;
		all[station->statement].has_call |= station->kind == STATION_CALL;
	}
	for (uint32_t node = 0; node < nr_stations; node++) {
		const struct station *station = &survey->stations[node];
		struct statement_facts *facts;

		if (station->statement == NO_STATEMENT || !survey__is_source_sign(survey, station))
			continue;
		facts = &all[station->statement];
		survey->reading->next_sign[node] = facts->first_sign;
		facts->first_sign = node;
		if (!station__is_ours(station))
			continue;
		facts->has_sign = true;
		/* What a callee or a macro does may depend on a test that is gone. */
		facts->cost =
			MAX(facts->cost,
			    station->whose == WHOSE_OWN &&
					    !outline->statements[station->statement].may_repeat &&
					    outline->statements[station->statement].kind ==
						    STATEMENT_PLAIN &&
					    (facts->has_call || station->kind == STATION_STORE) ?
				    COST_CALL :
				    COST_SIGN);
	}
	for (uint32_t i = 0; i < outline->nr_statements; i++) {
		const struct statement *statement = &outline->statements[i];

		all[i].is_recursion = i > STATEMENT_ENTRY && !all[i].has_call &&
				      outline__calls(outline, i, survey->copy->name);
		if (statement->kind == STATEMENT_ESCAPE)
			all[i].cost = COST_SIGN;
		else if (statement->kind == STATEMENT_TEST)
			all[i].cost = MAX(all[i].cost, COST_DOUBT);
		/* gcc loses the rows of a run together. */
		if (all[i].cost == COST_SIGN && all[statement->run].run_cost >= COST_SIGN &&
		    survey->clarity == CLARITY_ROWS && statement->kind != STATEMENT_TEST)
			all[i].cost = COST_DOUBT;
		all[statement->run].run_cost = MAX(all[statement->run].run_cost, all[i].cost);
	}
}

/* A macro may define the function, and then the text that follows is another's. */
static bool survey__fits_outline(const struct survey *survey)
{
	const struct outline *outline = survey->outline;
	size_t nr_outside = 0;

	array__for_each(node, survey->by_line, survey->nr_by_line) {
		const struct station *station = &survey->stations[*node];

		nr_outside +=
			station->whose == WHOSE_OWN &&
			station->position.line > outline->tokens[outline->nr_tokens - 1].line &&
			same_source_file(station->file, survey->copy->decl_file);
	}
	return nr_outside * 2 <= survey->nr_by_line &&
	       outline__declares(outline, survey->copy->name);
}

struct error *survey__read_source(struct survey *survey, size_t nr_stations)
{
	struct arena *arena = &survey->body->image->arena;
	struct instance *copy = survey->copy;
	const struct source_text *text = NULL;
	struct outline *outline = NULL;
	struct reading *reading;

	/* An implicit constructor has the line of its class, and no body. gcc marks a lambda
	 * likewise. */
	if (instance__has(copy, TRAIT_ARTIFICIAL) && instance__has(copy, TRAIT_THIS) &&
	    !strstr(copy->name, "operator()"))
		return NULL;
	if (copy->decl_file && (unit__is_c(copy->unit) || unit__is_cplusplus(copy->unit)))
		TRY(source_file__text(&(struct source_file){ copy->decl_file, copy->unit },
				      survey->body->image, &text));
	if (text)
		TRY(outline__new(text, copy->decl_line, survey__has_lines, survey, arena,
				 &outline));
	survey->outline = outline;
	if (!outline || !survey__fits_outline(survey)) {
		survey->outline = NULL;
		return NULL;
	}
	TRY(body__find_dominators(survey->body));
	TRY_ALLOC(survey->reading = reading = arena__new(arena, struct reading));
	TRY_ALLOC(reading->statements =
			  arena__array(arena, struct statement_facts, outline->nr_statements));
	TRY_ALLOC(reading->next_sign = arena__array(arena, uint32_t, nr_stations));
	array__for_each(station, survey->stations, nr_stations)
		station->statement = survey__statement_of(survey, station);
	TRY(survey__find_mistakable(survey, nr_stations));
	survey__weigh(survey, nr_stations);
	return survey__find_twins(survey);
}

/*
 * In blurred code the signs of one run come in any order, so the run counts as one statement: its
 * first. An event that is cut out parts its run in three.
 */
static uint32_t event__piece_of(const struct event *event, uint32_t statement)
{
	uint32_t run = event->survey->outline->statements[statement].run;

	if (event->survey->clarity == CLARITY_ROWS)
		return statement;
	if (!event->is_cut_out || statement < event->first || run > event->last)
		return run;
	return MIN(statement, event->last + 1);
}

static bool event__holds(const struct event *event, uint32_t statement)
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

static uint8_t *reading__costs(struct reading *reading, uint32_t statement)
{
	struct statement_facts *facts = &reading->statements[statement];

	if (facts->search != reading->search)
		memset(facts->costs, NO_WAY, sizeof(facts->costs));
	facts->search = reading->search;
	return facts->costs;
}

struct step {
	uint32_t statement;
	uint8_t events, cost;
};

/* Finds the cheapest ways from @start, or to it, that cost less than @limit. @reached may be NULL.
 */
static struct error *event__search(const struct event *event, uint32_t start, bool backwards,
				   unsigned int limit, struct node_list *reached)
{
	const struct graph *graph = &event->survey->outline->graph;
	struct reading *reading = event->survey->reading;
	SCOPED(vec) VEC(struct step) steps = {};

	reading->search++;
	TRY(vec__push(&steps, (struct step){ .statement = start }));
	for (size_t i = 0; i < steps.len; i++) {
		struct step from = steps.items[i];
		const struct graph_node *node = &graph->nodes[from.statement];

		/* A body is entered once, unless its call of itself has become a jump. */
		if (i && from.statement == STATEMENT_OUTSIDE && !event->survey->copy->caller &&
		    !reading->statements[start].is_recursion)
			continue;
		array__for_each(next, backwards ? node->preds : node->succs,
				backwards ? node->nr_preds : node->nr_succs) {
			bool is_new = reading->statements[*next].search != reading->search;
			uint8_t events = MIN(from.events + (event__holds(event, *next) &&
							    !event__holds(event, from.statement)),
					     MAX_EVENTS);
			uint8_t *costs = reading__costs(reading, *next);
			unsigned int cost = from.cost + event__cost_of(event, *next);

			if (is_new && reached)
				TRY(vec__push(reached, *next));
			if (costs[events] <= from.cost)
				continue;
			costs[events] = from.cost;
			if (cost < limit)
				TRY(vec__push(&steps, (struct step){ *next, events, cost }));
		}
	}
	return NULL;
}

/* What it costs to go from one sign to the other without leaving their statement, and not round a
 * loop. */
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

/* The cost for each number of events, and whether it is a twin of @to that is cheapest. */
struct ways {
	uint8_t costs[MAX_EVENTS + 1];
	uint8_t least, least_to_twin;
};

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

static struct ways event__ways(const struct event *event, const struct station *from,
			       const struct station *to)
{
	struct reading *reading = event->survey->reading;
	struct ways ways = { { NO_WAY, NO_WAY, NO_WAY }, NO_WAY, NO_WAY };
	bool is_choice = event->survey->outline->graph.nodes[from->statement].nr_succs > 1;
	SCOPED(vec) struct node_list reached = {};
	SCOPED(error)
	struct error *err = event__search(event, from->statement, false, MAX_COST, &reached);

	if (err)
		return ways;
	memcpy(ways.costs, reading__costs(reading, event__piece_of(event, to->statement)),
	       sizeof(ways.costs));
	ways.costs[0] = MIN(ways.costs[0], event__cost_to_stay(event, from, to));
	array__for_each(cost, ways.costs, MAX_EVENTS + 1)
		ways.least = MIN(ways.least, *cost);
	if (event->survey->clarity != CLARITY_ROWS || !station__is_ours(to))
		return ways;
	if (from->statement == to->statement)
		return ways;
	for (uint32_t twin = reading->statements[to->statement].twin; twin != NO_STATEMENT;
	     twin = reading->statements[twin].twin)
		ways__add_twin(&ways, reading__costs(reading, twin), is_choice);
	for (uint32_t twin = reading->statements[to->statement].sibling;
	     twin != NO_STATEMENT && survey__is_met(event->survey, to);
	     twin = reading->statements[twin].sibling)
		ways__add_twin(&ways, reading__costs(reading, twin), is_choice);
	/* A call that is nowhere to be seen, and nearer than this one, may be this one. */
	vec__for_each(other, &reached) {
		const uint8_t *costs = reading__costs(reading, *other);

		if (costs[0] < ways.least && ways.least < NO_WAY &&
		    !reading->statements[*other].has_sign &&
		    reading->statements[to->statement].has_call &&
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
	ways = event__ways(&(struct event){ .survey = survey }, from, to);
	/* A statement seldom has a second row. */
	return MIN(ways.least, ways.least_to_twin) +
	       (from->statement == to->statement && to->whose == WHOSE_OWN &&
		!survey->outline->statements[to->statement].may_repeat);
}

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
			statements[station->statement].run <= event->last;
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

/* Whether the event is the sure next thing after the statement. */
static bool event__follows(const struct event *event, uint32_t statement)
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

	if (event__holds(event, to->statement))
		return tally;
	/* Where one outcome of a test leads to the event's rows, the others hardly do so without
	 * them. */
	if (tally.least < tally.most && ways->costs[0] <= ways->costs[1] &&
	    event__is_seen_after(event, from))
		return (struct tally){};
	/* A statement that has code elsewhere did not run without any: that may be merged with
	 * other code. */
	if (is_seen && (survey->clarity == CLARITY_BLURRED ||
			(to->whose == WHOSE_OUTER && to->kind != STATION_END)))
		tally.least = 0;
	if (MAX(ways->costs[0], ways->costs[1]) < MAX_COST &&
	    statements[from->statement].kind == STATEMENT_TEST &&
	    !event__holds(event, from->statement) && survey__forks_between(survey, from, to))
		return (struct tally){ 0, tally.likely, 1 };
	return tally;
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
		ways = event__ways(event, from, to);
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
	for (uint32_t i = start; i <= last; i++)
		TRY(event__search(event, i, true, COST_CALL + COST_SIGN, &near));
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
	for (uint32_t node = survey->graph.nr_nodes;
	     node-- && survey->stations[node].kind < STATION_HEAD;) {
		if (survey->stations[node].kind == STATION_START &&
		    node_list__has(&near, survey->stations[node].statement))
			TRY(vec__push(&event->route.focus, node));
	}
	return NULL;
}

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
			ways = event__ways(&any, from, to);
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

static struct error *event__doubt_crossings(struct event *event, struct doubt *doubt)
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
		struct ways ways = event__ways(event, from, to);
		bool is_foreign = ways.least >= MAX_COST || ways.least_to_twin <= ways.least;

		if (arrives ? ways.least_to_twin >= ways.least :
			      to_leads && ((!from_leads && is_foreign) ||
					   from->statement == STATEMENT_OUTSIDE ||
					   (event__follows(event, to->statement) &&
					    !event__follows(event, from->statement))))
			found.grade = GRADE_AT_MOST;
		/* What control comes back from may be the copy's own code, under another's name. */
		if (from->statement == STATEMENT_OUTSIDE && !arrives) {
			TRY(event__search(event, to->statement, true, MAX_COST, NULL));
			found.grade |=
				reading->statements[event->first].search == reading->search &&
						!to_leads ?
					GRADE_AT_LEAST :
					0;
		}
		if (from_leads && !to_leads && !event__follows(event, from->statement)) {
			TRY(event__search(event, from->statement, false, COST_CALL, NULL));
			if (reading->statements[event->first].search == reading->search &&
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

struct error *event__doubt_source(struct event *event, struct doubt *doubt)
{
	return event__doubt_source_loops(event, doubt) ?: event__doubt_crossings(event, doubt);
}

struct error *event__find_unsettled(struct event *event, bool with_later, struct string_list *names)
{
	struct survey *survey = event->survey;
	SCOPED(vec) struct node_list near = {};

	TRY(event__search(event, event->first, true, COST_DOUBT + 1, &near));
	if (with_later)
		TRY(event__search(event, event->last, false, COST_DOUBT + 1, &near));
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
	const struct statement *statements = survey->outline->statements;

	for (uint32_t i = statements[statement].run;
	     i < survey->outline->nr_statements && statements[i].run == statements[statement].run;
	     i++) {
		if (survey->reading->statements[i].has_call &&
		    survey->reading->statements[i].cost == COST_CALL)
			return true;
	}
	return false;
}

struct error *survey__is_near_entry(struct survey *survey, uint32_t statement, bool *ret)
{
	struct event any = { .survey = survey };

	TRY(event__search(&any, STATEMENT_ENTRY, false, COST_CALL + COST_SIGN, NULL));
	*ret = survey->reading->statements[statement].search == survey->reading->search &&
	       !survey__has_call_with(survey, statement);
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
