/* Gives each station its statement, and each statement what it costs to pass it unseen. */
#include "probe/evidence/reading.h"

#include "probe/body/source.h"

#define MIN_CUT_RUN 32 /* statements */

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
	/*
	 * At the keyword of a loop, clang has its branch. gcc has a row in each round, for C++ or
	 * if there is no test.
	 */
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

/*
 * Chains a statement to the unseen ones that have its @key, and if it is unseen itself, puts it
 * first.
 */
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

/* Where the signs of a statement lie, in an order that only loops go against. */
struct sign_span {
	uint64_t first, last; /* both 0 if it has none */
};

static void survey__cut_run(struct survey *survey, uint32_t run, uint32_t end,
			    struct sign_span *spans)
{
	uint64_t latest = 0;

	/* From here on, `first` is of the statement and all that follow it. */
	for (uint32_t i = end - 1; i-- > run;) {
		if (spans[i + 1].first && (!spans[i].first || spans[i + 1].first < spans[i].first))
			spans[i].first = spans[i + 1].first;
	}
	for (uint32_t i = run; i < end; i++) {
		if (i - run >= MIN_CUT_RUN && end - i >= MIN_CUT_RUN && latest && spans[i].last &&
		    latest < spans[i].first)
			run = i;
		survey->outline->statements[i].run = run;
		latest = MAX(latest, spans[i].last);
	}
}

/* Each event in blurred code costs as much as its run. So long ones are cut where no signs mix. */
static struct error *survey__cut_long_runs(struct survey *survey, size_t nr_stations)
{
	const struct outline *outline = survey->outline;
	SCOPED(heap) struct sign_span *spans = calloc(outline->nr_statements, sizeof(*spans));

	TRY_ALLOC(spans);
	for (uint32_t node = 0; node < nr_stations; node++) {
		const struct station *station = &survey->stations[node];
		uint64_t place = (uint64_t)survey->body->dominators.order[station->insn->block]
					 << 32 |
				 (node + 1);
		struct sign_span *span;

		if (station->statement == NO_STATEMENT || !station->is_firm)
			continue;
		span = &spans[station->statement];
		*span = (struct sign_span){ MIN(span->first ?: place, place),
					    MAX(span->last, place) };
	}
	for (uint32_t run = 0, end = 0; run < outline->nr_statements; run = end) {
		for (end = run + 1;
		     end < outline->nr_statements && outline->statements[end].run == run;)
			end++;
		if (end - run >= 2 * MIN_CUT_RUN)
			survey__cut_run(survey, run, end, spans);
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
	for (uint32_t i = outline->nr_statements; i--;)
		all[i].run_end =
			i + 1 < outline->nr_statements && outline->statements[i + 1].run ==
								  outline->statements[i].run ?
				all[i + 1].run_end :
				i + 1;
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

	/*
	 * An implicit constructor has the line of its class, and no body. gcc marks a lambda
	 * likewise.
	 */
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
	if (survey->clarity == CLARITY_BLURRED)
		TRY(survey__cut_long_runs(survey, nr_stations));
	survey__weigh(survey, nr_stations);
	return survey__find_twins(survey);
}
