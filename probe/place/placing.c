#include "probe/place/placing.h"

#include "probe/place/rounds.h"

#define MAX_WITNESS_LEN 32
#define MAX_LONE_SIGNS 8

/* Some places for an event, and how good they are. */
struct proposal {
	struct place_list places;
	struct node_list signs; /* to which each leads */
	struct doubt doubt;
};

static void proposal__cleanup(struct proposal *proposal)
{
	vec__cleanup(&proposal->places);
	vec__cleanup(&proposal->signs);
}

static struct arena *survey__arena(const struct survey *survey)
{
	return &survey->body->image->arena;
}

void place__include_views(struct place *place)
{
	struct row_span span = body__rows_at(place->body, place->instant.addr);

	place->instant.last_view = LAST_VIEW - 1;
	row_span__for_each(row, span) {
		if (row->view > place->instant.view && row->is_stmt) {
			place->instant.last_view = row->view;
			break;
		}
	}
}

/*
 * Only a call, a store or a branch is a sign, but values are best read before the line's first
 * instruction.
 */
static uint32_t event__first_code(const struct event *event, uint32_t sign)
{
	const struct station *stations = event->survey->stations;
	uint32_t first = sign;

	if (event->survey->clarity != CLARITY_BLURRED)
		return sign;
	while (stations[--sign].kind != STATION_HEAD && stations[sign].kind != STATION_CALL) {
		if (event__includes(event, sign) && event->route.facts(&event->route, sign).is_sign)
			break;
		if (event__includes(event, sign))
			first = sign;
	}
	return first;
}

static void place__move_to_station(struct place *place, const struct station *station,
				   enum clarity clarity)
{
	uint32_t view = clarity == CLARITY_ROWS || station->kind == STATION_ENTRY ?
				MIN(station->view, LAST_VIEW - 1) :
				LAST_VIEW - 1;

	place->insn = station->insn;
	place->instant = (struct instant){ station->insn->addr, view, view };
}

/* On the branch or jump that the edge leaves, or else after the instruction from which it falls. */
static void place__move_to_lone_edge(struct place *place, const struct station *station,
				     enum clarity clarity)
{
	const struct code *code = place->body->code;
	const struct insn *last = station->edge ?
					  block__last(code, &code->blocks[station->edge->block]) :
					  station->insn;

	if (last->flow == FLOW_NEXT) {
		place__move_to_station(place, station, clarity);
		place->edge = last;
		return;
	}
	place__move_to_station(place, &(struct station){ .insn = last, .view = LAST_VIEW },
			       clarity);
	if (last->flow == FLOW_BRANCH)
		place->guard = !station->edge || station->edge->kind == EDGE_JUMP ? GUARD_TAKEN :
										    GUARD_NOT_TAKEN;
}

static struct error *place__stand_in(struct place *place, struct event *event)
{
	SCOPED(vec) struct string_list names = {};

	place->is_stand_in = true;
	if (!event->last)
		return NULL;
	TRY(event__find_unsettled(event, !place->guard, &names));
	TRY_ALLOC(place->unsettled = arena__copy_vec(survey__arena(event->survey), &names));
	place->nr_unsettled = names.len;
	return NULL;
}

static struct error *event__place_choice(struct event *event, struct choice choice,
					 struct place *place)
{
	const struct survey *survey = event->survey;
	const struct station *chosen = &survey->stations[choice.node],
			     *sign = &survey->stations[choice.sign];

	if (event__includes(event, choice.sign) && chosen->insn->block == sign->insn->block &&
	    (chosen == sign || chosen->edge)) {
		struct place own = *place;

		own.instance =
			place->instance && place->role == ROLE_LINE ? sign->owner : place->instance;
		place__move_to_station(&own,
				       &survey->stations[event__first_code(event, choice.sign)],
				       survey->clarity);
		if (sign->kind == STATION_ENTRY)
			place__include_views(&own);
		if (chosen == sign || place__move_to_edge(&own, chosen->edge)) {
			*place = own;
			return NULL;
		}
	}
	if (chosen->kind == STATION_EDGE)
		place__move_to_lone_edge(place, chosen, survey->clarity);
	else
		place__move_to_station(place, chosen, survey->clarity);
	return place__stand_in(place, event);
}

static struct error *event__propose(struct event *event, const struct place *model,
				    struct proposal *proposal)
{
	SCOPED(vec) struct choice_list choices = {};

	TRY(route__solve(&event->route, &choices));
	vec__for_each(choice, &choices) {
		struct place place = *model;

		TRY(event__place_choice(event, *choice, &place));
		TRY(vec__push(&proposal->places, place) ?:
							  vec__push(&proposal->signs, choice->sign));
	}
	return NULL;
}

static struct error *survey__find_place(const struct survey *survey, const struct place *place,
					struct node_list *nodes)
{
	const struct insn *from = place->edge ?: place->insn;

	if (!place->edge && !place->guard)
		return survey__find_instruction(survey, place->insn, place->instant.view, nodes);
	return survey__find_edge(
		survey, from, place->guard ? place->guard == GUARD_TAKEN : from->flow == FLOW_JUMP,
		nodes);
}

static struct error *event__write_witness(const struct event *event, const struct node_list *nodes,
					  struct doubt *doubt)
{
	SCOPED(vec) VEC(struct waypoint) path = {};

	vec__for_each(node, nodes) {
		struct waypoint waypoint = survey__waypoint(event->survey, *node);

		if (event->route.facts(&event->route, *node).is_sign &&
		    path.len < MAX_WITNESS_LEN &&
		    (!path.len || !waypoint.line || vec__last(&path)->line != waypoint.line))
			TRY(vec__push(&path, waypoint));
	}
	doubt->path_len = path.len;
	TRY_ALLOC(doubt->path = arena__copy_vec(survey__arena(event->survey), &path));
	return NULL;
}

/* The checker gets the places as the kernel will: by their instructions and edges. */
static struct error *event__check(struct event *event, const struct place_list *places,
				  struct doubt *doubt)
{
	SCOPED(verdict) struct verdict verdict = {};
	SCOPED(vec) struct node_list nodes = {};
	struct doubt found = {};

	vec__for_each(place, places)
		TRY(survey__find_place(event->survey, place, &nodes));
	TRY(route__check(&event->route, &nodes, &verdict));
	found.grade =
		(verdict.too_few ? GRADE_AT_LEAST : 0) | (verdict.too_many ? GRADE_AT_MOST : 0);
	found.reason = verdict.is_guess ? DOUBT_UNCLEAR_PATH :
		       verdict.too_few	? DOUBT_MISSED_PATH :
					  DOUBT_EXTRA_FIRING;
	if (found.grade)
		TRY(event__write_witness(event, &verdict.witness, &found));
	doubt__add(doubt, found);
	if (verdict.gave_up)
		TRY(doubt__add_at(doubt, GRADE_UNKNOWN, DOUBT_TOO_COMPLEX,
				  survey__waypoint(event->survey, event->route.focus.items[0]),
				  survey__arena(event->survey)));
	return event->last ? event__doubt_source(event, doubt) : NULL;
}

/* A call of which nothing is left on some path takes its lines along. */
static struct error *survey__inherit(struct survey *survey, uint32_t statement, struct doubt *doubt)
{
	SCOPED(vec) struct place_list entries = {};
	struct doubt inherited;
	bool may_vanish;

	if (!survey->copy->caller)
		return NULL;
	if (!survey->entry_doubt)
		TRY(survey__place_entry(survey, &entries));
	inherited = *survey->entry_doubt;
	TRY(survey__is_near_entry(survey, statement, &may_vanish));
	inherited.grade &=
		(may_vanish && inherited.reason != DOUBT_MOVABLE_CODE ? GRADE_AT_LEAST : 0) |
		(inherited.reason == DOUBT_MERGED_CODE ? GRADE_AT_MOST : 0);
	doubt__add(doubt, inherited);
	return NULL;
}

static bool survey__starts_with(const struct survey *survey, uint32_t statement)
{
	return survey->copy->caller &&
	       survey->outline->statements[statement].run == STATEMENT_ENTRY;
}

/* A macro may make several calls at one position, and gcc may describe one call several times. */
static bool survey__has_one_call(const struct survey *survey, const struct instance *callee)
{
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, callee->call_line, callee->call_line, &nodes);

	array__for_each(node, nodes, count) {
		const struct instance *other = survey->stations[*node].callee;

		if (other && other != callee && other->call_column == callee->call_column &&
		    instance__same_function(other, callee))
			return false;
	}
	return true;
}

/* For what happens once in each call: holds @places against the statement that makes the call. */
static struct error *survey__check_in_caller(struct survey *survey, const struct place_list *places,
					     struct doubt *doubt, bool *is_checked)
{
	const struct instance *copy = survey->copy;
	SCOPED(event) struct event event = {};
	struct survey *outer;
	uint32_t statement;

	TRY(survey__of_caller(survey, &outer));
	if (!outer || !same_source_file(copy->call_file, outer->copy->decl_file))
		return NULL;
	statement = outline__statement_at(outer->outline, copy->call_line, copy->call_column);
	if (statement == NO_STATEMENT || statement == STATEMENT_ENTRY)
		return NULL;
	TRY(event__of_statements(&event, outer, statement, statement, false));
	if (!outline__runs_once(outer->outline, copy->call_line, copy->call_column) ||
	    !survey__has_one_call(outer, copy))
		return event__doubt_source(&event, doubt) ?:
							    survey__inherit(outer, statement, doubt);
	if (outer->clarity == CLARITY_BLURRED && survey__starts_with(outer, statement))
		TRY(survey__check_in_caller(outer, places, doubt, is_checked));
	if (*is_checked)
		return NULL;
	*is_checked = true;
	TRY(event__check(&event, places, doubt));
	/* Where a call and its statement disagree, either may have the rows of another. */
	if (doubt->grade && doubt->reason != DOUBT_CHANGED_LOOP)
		doubt->grade = GRADE_UNKNOWN;
	return survey__inherit(outer, statement, doubt);
}

static struct error *proposal__grade_by_source(struct proposal *proposal, struct event *event)
{
	struct survey *survey = event->survey;
	bool is_checked = false;

	if (survey->clarity == CLARITY_BLURRED && !event->is_cut_out &&
	    survey__starts_with(survey, event->first))
		TRY(survey__check_in_caller(survey, &proposal->places, &proposal->doubt,
					    &is_checked));
	if (is_checked)
		return NULL;
	return event__check(event, &proposal->places, &proposal->doubt) ?:
		       survey__inherit(survey, event->first, &proposal->doubt);
}

static struct error *proposal__grade_by_code(struct proposal *proposal, struct event *event)
{
	return event__check(event, &proposal->places, &proposal->doubt) ?:
		       event__doubt_code(event, &proposal->signs, &proposal->doubt);
}

static struct error *proposal__hand_over(struct proposal *proposal, struct survey *survey,
					 struct place_list *list)
{
	const char *incomplete = survey->body->code->incomplete;
	struct place_list *places = &proposal->places;
	bool repeats = false;

	if (places->items->is_blurred && !places->items->is_stand_in)
		TRY(rounds__add(places, survey, &repeats));
	if (repeats)
		TRY(doubt__add_at(&proposal->doubt, GRADE_UNKNOWN, DOUBT_CHANGED_LOOP,
				  survey__waypoint(survey, proposal->signs.items[0]),
				  survey__arena(survey)));
	if (incomplete && (places->len > 1 || places->items->edge || places->items->is_stand_in)) {
		struct doubt doubt = {};

		TRY(doubt__add_at(&doubt, GRADE_UNKNOWN, DOUBT_UNKNOWN_JUMP,
				  survey__waypoint(survey, proposal->signs.items[0]),
				  survey__arena(survey)));
		TRY_ALLOC(doubt.detail =
				  arena__printf(survey__arena(survey),
						"the flow graph is incomplete (%s)", incomplete));
		doubt__add(&proposal->doubt, doubt);
	}
	vec__for_each(place, places) {
		place->doubt = proposal->doubt;
		TRY(vec__push(list, *place));
	}
	return NULL;
}

static bool proposal__is_better(const struct proposal *a, const struct proposal *b)
{
	return a->places.len &&
	       (!b->places.len ||
		(b->doubt.grade && (!a->doubt.grade || (b->doubt.grade == GRADE_UNKNOWN &&
							a->doubt.grade != GRADE_UNKNOWN))));
}

static void proposal__keep_better(struct proposal *best, struct proposal *other)
{
	struct proposal worse = *best;

	if (!proposal__is_better(other, best))
		return;
	*best = *other;
	*other = worse;
}

/*
 * Where the line's own code does not run just as often as the line, the source may show what does.
 */
static struct error *survey__mend(struct survey *survey, const struct place *model, uint32_t first,
				  uint32_t last, struct proposal *best, bool *is_elsewhere)
{
	SCOPED(proposal) struct proposal mended = {};
	SCOPED(event) struct event event = {}, whole = {};

	TRY(event__of_statements(&event, survey, first, last, true));
	TRY(event__propose(&event, model, &mended));
	if (!mended.places.len && !survey->is_split)
		return NULL;
	TRY(proposal__grade_by_source(&mended, &event));
	/* The signs of a run may be out of order, and then cutting it counts twice. */
	if (survey->clarity == CLARITY_BLURRED && first == last) {
		TRY(event__of_statements(&whole, survey, first, last, false));
		TRY(proposal__grade_by_source(&mended, &whole));
	}
	/* The rest of the function has the line. */
	*is_elsewhere = !mended.places.len && !mended.doubt.grade;
	if (*is_elsewhere)
		best->places.len = 0;
	if (mended.doubt.grade && mended.doubt.reason != DOUBT_CHANGED_LOOP)
		mended.doubt.grade = GRADE_UNKNOWN;
	proposal__keep_better(best, &mended);
	return NULL;
}

/* The test of a loop may follow itself, so that no way leads to it from another line. */
static struct error *event__try_lone_signs(struct event *event, const struct place *model,
					   struct proposal *best)
{
	array__for_each(node, event->route.focus.items,
			MIN(event->route.focus.len, MAX_LONE_SIGNS)) {
		const struct station *station = &event->survey->stations[*node];
		SCOPED(proposal) struct proposal lone = {};
		struct place place = *model;

		if (station->probing != PROBING_CHEAP || station->whose != WHOSE_OWN ||
		    station->position.line != model->line || !event__includes(event, *node) ||
		    !event->route.facts(&event->route, *node).is_sign)
			continue;
		TRY(event__place_choice(event, (struct choice){ *node, *node }, &place));
		TRY(vec__push(&lone.places, place) ?: vec__push(&lone.signs, *node));
		TRY(proposal__grade_by_source(&lone, event));
		if (!lone.doubt.grade)
			proposal__keep_better(best, &lone);
	}
	return NULL;
}

/* What a call does first happens just as often as the call. */
static struct error *event__try_entry(struct event *event, const struct place *model,
				      struct proposal *best)
{
	SCOPED(proposal) struct proposal proposal = {};
	SCOPED(vec) struct place_list entries = {};
	struct survey *survey = event->survey;

	TRY(survey__place_entry(survey, &entries));
	if (survey->entry_doubt->grade)
		return NULL;
	vec__for_each(entry, &entries) {
		struct place place = *model;

		place.insn = entry->insn;
		place.instant = entry->instant;
		place.edge = entry->edge;
		place.guard = entry->guard;
		TRY(place__stand_in(&place, event));
		TRY(vec__push(&proposal.places, place) ?: vec__push(&proposal.signs, 0));
	}
	proposal__keep_better(best, &proposal);
	return NULL;
}

static struct error *survey__refuse(const struct survey *survey, struct place *model,
				    const struct event *event, struct place_list *list)
{
	const struct station *station = &survey->stations[event->route.focus.items[0]];
	const struct block *block = code__block_of(survey->body->code, station->insn);

	TRY(body__find_dominators(survey->body));
	place__move_to_station(model, station, survey->clarity);
	model->reason = REFUSAL_JOIN;
	array__for_each(edge, block->preds, block->nr_preds) {
		if (dominators__dominate(&survey->body->dominators, station->insn->block,
					 edge->block))
			model->reason = REFUSAL_LOOP_HEAD;
	}
	return vec__push(list, *model);
}

struct error *survey__place_line(struct survey *survey, struct wanted_line wanted,
				 struct place_list *list)
{
	bool is_outlined = false, is_elsewhere = false, has_code;
	SCOPED(proposal) struct proposal best = {};
	SCOPED(event) struct event by_code = {}, by_source = {};
	uint32_t first, last;
	struct place model;

	TRY(place__init(&model, survey->body, wanted.whose == WHOSE_OWN ? survey->copy : NULL,
			ROLE_LINE, survey->copy->entry));
	model.reason = REFUSAL_NONE;
	model.file = wanted.file;
	model.line = wanted.line;
	model.has_own_line = true;
	model.is_blurred = survey->clarity == CLARITY_BLURRED && model.instance;
	if (survey->outline && model.instance &&
	    same_source_file(wanted.file, survey->copy->decl_file))
		is_outlined = outline__line(survey->outline, wanted.line, &first, &last);
	if (is_outlined)
		TRY(survey__is_near_entry(survey, first, &model.may_vanish));
	TRY(event__of_line(&by_code, survey, wanted.file, wanted.line, wanted.whose));
	has_code = by_code.route.focus.len;
	TRY(event__propose(&by_code, &model, &best));
	if (is_outlined)
		TRY(event__of_statements(&by_source, survey, first, last, false));
	if (best.places.len)
		TRY(is_outlined ? proposal__grade_by_source(&best, &by_source) :
				  proposal__grade_by_code(&best, &by_code));
	if (is_outlined && (!best.places.len || best.doubt.grade) &&
	    (has_code || wanted.trace || wanted.may_lack_code ||
	     (first == last && outline__does_something(survey->outline, first))))
		TRY(survey__mend(survey, &model, first, last, &best, &is_elsewhere));
	if (has_code && !is_elsewhere && (!best.places.len || best.doubt.grade) && is_outlined &&
	    survey->clarity == CLARITY_ROWS)
		TRY(event__try_lone_signs(&by_source, &model, &best));
	if (best.doubt.grade && is_outlined && first == last && survey__starts_with(survey, first))
		TRY(event__try_entry(&by_source, &model, &best));
	/* For an assignment without code, only a sure place is better than a refusal. */
	if (best.doubt.grade && !has_code && !wanted.may_lack_code &&
	    survey->outline->statements[first].kind != STATEMENT_JUMP)
		best.places.len = 0;
	if (best.places.len)
		return proposal__hand_over(&best, survey, list);
	if (is_elsewhere || !(has_code || wanted.trace))
		return NULL;
	if (has_code)
		return survey__refuse(survey, &model, &by_code, list);
	model.insn = wanted.trace;
	model.instant.addr = wanted.trace->addr;
	model.reason = REFUSAL_NO_STATEMENT;
	return vec__push(list, model);
}

struct error *survey__place_entry(struct survey *survey, struct place_list *list)
{
	SCOPED(proposal) struct proposal best = {};
	SCOPED(event) struct event event = {};
	struct doubt *kept = arena__new(survey__arena(survey), struct doubt);
	bool is_checked = false;
	struct place model;

	TRY_ALLOC(survey->entry_doubt = kept);
	TRY(place__init(&model, survey->body, survey->copy, ROLE_ENTRY, survey->copy->entry));
	model.is_blurred = survey->clarity == CLARITY_BLURRED && !survey->copy->entry_is_stated;
	TRY(event__of_entry(&event, survey));
	TRY(event__propose(&event, &model, &best));
	if (!best.places.len) {
		TRY(doubt__add_at(kept, GRADE_AT_LEAST, DOUBT_SKIPPED_SITE,
				  (struct waypoint){ model.instant.addr, model.file, model.line },
				  survey__arena(survey)));
		model.reason = REFUSAL_NO_CODE;
		return event.route.focus.len ? survey__refuse(survey, &model, &event, list) :
					       vec__push(list, model);
	}
	TRY(survey__check_in_caller(survey, &best.places, &best.doubt, &is_checked));
	if (!is_checked)
		TRY(proposal__grade_by_code(&best, &event));
	TRY(proposal__hand_over(&best, survey, list));
	*kept = best.doubt;
	return NULL;
}
