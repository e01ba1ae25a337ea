/* Loops whose rounds in the code are not those of the source. */
#include "probe/evidence/internal.h"

struct loop_facts {
	bool is_studied, has_call, has_cycle, has_packed;
	size_t nr_tests;
};

static bool block__has_packed(const struct code *code, const struct block *block)
{
	array__for_each(insn, block__first(code, block), block->nr_insns) {
		if (insn->is_packed)
			return true;
	}
	return false;
}

static bool block__goes_back(const struct body *body, uint32_t number)
{
	const struct block *block = &body->code->blocks[number];

	array__for_each(edge, block->succs, block->nr_succs) {
		if (body->dominators.order[edge->block] <= body->dominators.order[number])
			return true;
	}
	return false;
}

/* Whether control can come back to @node by way of the loop's own statements alone. */
static struct error *survey__comes_back(struct survey *survey, uint32_t node, uint32_t loop,
					bool *ret)
{
	SCOPED(vec) struct node_list pending = {};

	graph__start_walk(&survey->graph);
	for (uint32_t at = node; !*ret; at = pending.items[--pending.len]) {
		array__for_each(succ, survey->graph.nodes[at].succs,
				survey->graph.nodes[at].nr_succs) {
			const struct station *station = &survey->stations[*succ];

			*ret |= *succ == node;
			if (graph__visit(&survey->graph, *succ) &&
			    (!survey__is_source_sign(survey, station) ||
			     station->statement == NO_STATEMENT ||
			     outline__is_in_loop(survey->outline, station->statement, loop)))
				TRY(vec__push(&pending, *succ));
		}
		if (!pending.len)
			break;
	}
	return NULL;
}

static struct error *survey__study_loop(struct survey *survey, uint32_t loop,
					struct loop_facts *ret)
{
	const struct outline *outline = survey->outline;
	const struct code *code = survey->body->code;
	uint32_t last_line = 0, test = outline->statements[loop].test;
	const uint32_t *nodes;
	size_t count;

	for (uint32_t i = loop + 1;
	     i < outline->nr_statements && outline__is_in_loop(outline, i, loop); i++)
		last_line =
			MAX(last_line, outline->tokens[outline->statements[i].end_token - 1].line);
	count = survey__on_lines(survey, outline__line_of(outline, loop), last_line, &nodes);
	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];

		if (station->statement == NO_STATEMENT ||
		    !outline__is_in_loop(outline, station->statement, loop))
			continue;
		ret->has_call |= station->kind == STATION_CALL;
		ret->nr_tests += station->statement == test && station->is_firm &&
				 station->whose == WHOSE_OWN && station->kind != STATION_CALL &&
				 station->kind != STATION_STORE;
		if (outline->statements[station->statement].loop != loop)
			continue;
		ret->has_packed |= station->statement != test &&
				   block__has_packed(code, code__block_of(code, station->insn));
		if (survey__is_source_sign(survey, station))
			TRY(survey__comes_back(survey, *node, loop, &ret->has_cycle));
	}
	return NULL;
}

static struct error *survey__loop_facts(struct survey *survey, uint32_t loop,
					struct loop_facts *ret)
{
	if (!survey->loops)
		TRY_ALLOC(survey->loops =
				  arena__array(&survey->body->image->arena, struct loop_facts,
					       survey->outline->nr_statements));
	if (!survey->loops[loop].is_studied)
		TRY(survey__study_loop(survey, loop, &survey->loops[loop]));
	survey->loops[loop].is_studied = true;
	*ret = survey->loops[loop];
	return NULL;
}

static bool loop_facts__are_doubtful(const struct loop_facts *facts, enum clarity clarity)
{
	if (facts->has_packed && !facts->has_call)
		return true;
	/* gcc keeps the rows of each round that it unrolls. */
	if (clarity == CLARITY_ROWS)
		return !facts->has_cycle && facts->nr_tests <= 2;
	/*
	 * One test may come before the loop. More are those of the rounds left over from unrolling.
	 */
	return !facts->has_cycle || (facts->nr_tests > 2 && !facts->has_call);
}

/* The compiler moves a store out of a loop, and does it once for all the rounds. */
static struct error *event__stays_in_loop(struct event *event, uint32_t loop, bool *has_cycle)
{
	struct survey *survey = event->survey;
	const struct outline *outline = survey->outline;
	bool has_store = false, comes_back = false;
	uint32_t end = event->last;

	while (end + 1 < outline->nr_statements &&
	       outline->statements[end + 1].run == outline->statements[end].run)
		end++;
	vec__for_each(node, &event->route.focus) {
		if (!event__includes(event, *node) ||
		    survey->stations[*node].kind != STATION_STORE ||
		    outline->statements[end].kind == STATEMENT_JUMP)
			continue;
		has_store = true;
		TRY(survey__comes_back(survey, *node, loop, &comes_back));
	}
	*has_cycle &= comes_back || !has_store;
	return NULL;
}

static bool outline__loop_repeats(const struct outline *outline, uint32_t loop)
{
	return outline->statements[loop].test != NO_STATEMENT;
}

/* Vector code runs both sides of a test. */
static bool outline__is_after_test(const struct outline *outline, uint32_t statement, uint32_t loop)
{
	for (uint32_t i = loop + 1; i < statement; i++) {
		if (outline->statements[i].kind == STATEMENT_TEST &&
		    i != outline->statements[loop].test)
			return true;
	}
	return false;
}

struct error *event__doubt_source_loops(struct event *event, struct doubt *doubt)
{
	struct survey *survey = event->survey;
	const struct outline *outline = survey->outline;
	uint32_t loop = outline->statements[event->last].loop;

	for (; loop != NO_STATEMENT; loop = outline->statements[loop].loop) {
		struct waypoint where = { .file = survey->copy->decl_file,
					  .line = outline__line_of(outline, loop) };
		struct loop_facts facts;

		TRY(survey__loop_facts(survey, loop, &facts));
		if (loop == outline->statements[event->last].loop)
			TRY(event__stays_in_loop(event, loop, &facts.has_cycle));
		if (outline__loop_repeats(outline, loop) &&
		    loop_facts__are_doubtful(&facts, survey->clarity))
			return doubt__add_at(
				doubt,
				survey->clarity == CLARITY_ROWS &&
						!(facts.has_packed &&
						  outline__is_after_test(outline, event->last,
									 loop)) ?
					GRADE_AT_LEAST :
					GRADE_UNKNOWN,
				DOUBT_CHANGED_LOOP, where, &survey->body->image->arena);
	}
	return NULL;
}

struct error *survey__doubt_code_loop(struct survey *survey, uint32_t node, struct doubt *doubt)
{
	const struct code *code = survey->body->code;
	uint32_t number = survey->stations[node].insn->block;
	const struct block *block = &code->blocks[number];
	bool has_call = false;

	array__for_each(insn, block__first(code, block), block->nr_insns)
		has_call |= insn__is_call(insn);
	if (has_call || (survey->clarity == CLARITY_ROWS && !block__has_packed(code, block)))
		return NULL;
	TRY(body__find_dominators(survey->body));
	if (!block__goes_back(survey->body, number))
		return NULL;
	return doubt__add_at(doubt, GRADE_AT_LEAST, DOUBT_CHANGED_LOOP,
			     survey__waypoint(survey, node), &survey->body->image->arena);
}
