/*
 * An event as the code alone shows it. Each sign is inside the line or the copy, or outside it, and
 * the event happens where control goes from outside to inside.
 */
#include "probe/evidence/internal.h"

static const struct event *event_of(const struct route *route)
{
	return container_of(route, struct event, route);
}

static bool event__is_on_line(const struct event *event, const struct station *station)
{
	return station->kind >= STATION_ROW && station->position.line == event->line &&
	       same_source_file(station->file, event->file) &&
	       (event->whose == WHOSE_OWN ? station__is_ours(station) :
					    station->whose == event->whose);
}

bool event__includes(const struct event *event, uint32_t node)
{
	const struct station *station = &event->survey->stations[node];

	if (event->last)
		return station__is_ours(station) && station->statement >= event->first &&
		       station->statement <= event->last;
	return event->file ? event__is_on_line(event, station) : station__is_ours(station);
}

static struct node_facts by_code__facts(const struct route *route, uint32_t node)
{
	const struct event *event = event_of(route);
	const struct station *station = &event->survey->stations[node];
	struct node_facts facts = { .is_sign = station->is_firm, .probing = station->probing };

	if (!event__includes(event, node))
		return facts;
	if (event->survey->clarity == CLARITY_ROWS)
		facts.is_sign = station->kind <= STATION_ROW &&
				(event->takes_inner || station->whose != WHOSE_INNER);
	else
		facts.is_sign |= event->takes_loose;
	facts.is_open = facts.is_own = facts.is_sign;
	return facts;
}

static struct tally by_code__between(struct route *route, uint32_t from, uint32_t to)
{
	const struct event *event = event_of(route);
	const struct station *stations = event->survey->stations;
	bool happens = event__includes(event, to) && !event__includes(event, from) &&
		       !hashmap__get(&event->memo, to);

	/*
	 * gcc's rows do not say which of two copies they are of, and it merges the tails of both.
	 */
	if (!event->file)
		happens = stations[to].kind == STATION_ENTRY ||
			  (happens && stations[from].whose != WHOSE_TWIN);
	return (struct tally){ happens, happens, happens };
}

static struct error *event__find_starts(struct event *event, struct node_list *starts)
{
	SCOPED(vec) struct node_list before = {};

	vec__for_each(sign, &event->route.focus) {
		bool is_start = false;

		before.len = 0;
		TRY(route__next_signs(&event->route, *sign, true, &before, &(bool){ false }));
		vec__for_each(from, &before)
			is_start |= by_code__between(&event->route, *from, *sign).likely;
		if (is_start)
			TRY(vec__push(starts, *sign));
	}
	return NULL;
}

/*
 * Whether each run that reaches @start has just passed another of @starts, in this round of any
 * loop.
 */
static struct error *event__is_continuation(struct event *event, const struct node_list *starts,
					    uint32_t start, bool *ret)
{
	const struct station *stations = event->survey->stations;
	const struct code *code = event->survey->body->code;
	uint32_t own = stations[start].insn->block;
	SCOPED(hashmap) struct hashmap seen = {};
	SCOPED(vec) struct node_list pending = {};

	*ret = false;
	vec__for_each(other, starts) {
		if (*other == start || hashmap__get(&event->memo, *other))
			continue;
		*ret |= stations[*other].insn->block == own && *other < start;
		TRY(hashmap__set(&seen, stations[*other].insn->block, event));
	}
	for (uint32_t number = own; !*ret; number = pending.items[--pending.len]) {
		const struct block *block = &code->blocks[number];

		if (number == code->entry_block || !block->nr_preds)
			return NULL;
		array__for_each(edge, block->preds, block->nr_preds) {
			if (hashmap__get(&seen, edge->block))
				continue;
			if (edge->block == own)
				return NULL;
			TRY(hashmap__set(&seen, edge->block, event) ?:
				    vec__push(&pending, edge->block));
		}
		if (!pending.len)
			break;
	}
	*ret = true;
	return NULL;
}

static int compare_latest_first(const void *left, const void *right, void *data)
{
	const struct survey *survey = data;
	const uint32_t *order = survey->body->dominators.order;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(order[survey->stations[b].insn->block], order[survey->stations[a].insn->block]) ?:
		       COMPARE(b, a);
}

/*
 * Without statement rows, the code of a line is mixed with other code, and control comes back to
 * it.
 */
static struct error *event__note_continuations(struct event *event)
{
	SCOPED(vec) struct node_list starts = {};

	if (event->survey->clarity == CLARITY_ROWS)
		return NULL;
	TRY(event__find_starts(event, &starts));
	if (starts.len < 2)
		return NULL;
	TRY(body__find_dominators(event->survey->body));
	/* So that of two starts in one loop the earlier stays. */
	qsort_r(starts.items, starts.len, sizeof(uint32_t), compare_latest_first, event->survey);
	vec__for_each(start, &starts) {
		bool is_continuation;

		TRY(event__is_continuation(event, &starts, *start, &is_continuation));
		if (is_continuation)
			TRY(hashmap__set(&event->memo, *start, event));
	}
	return NULL;
}

static struct error *event__start(struct event *event, uint32_t first_line, uint32_t last_line)
{
	struct survey *survey = event->survey;
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, first_line, last_line, &nodes);

	event->route = (struct route){ &survey->graph, .facts = by_code__facts,
				       .between = by_code__between };
	event->takes_inner = event->takes_loose = true;
	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];

		if (!event__includes(event, *node) || !station->is_firm)
			continue;
		event->takes_loose = false;
		/* A line that is nothing but an inlined call has no row. */
		event->takes_inner &= !event->file || station->whose == WHOSE_INNER;
	}
	array__for_each(node, nodes, count) {
		if (by_code__facts(&event->route, *node).is_own)
			TRY(vec__push(&event->route.focus, *node));
	}
	return event__note_continuations(event);
}

struct error *event__of_line(struct event *event, struct survey *survey, const char *file,
			     uint32_t line, enum whose whose)
{
	*event = (struct event){ .survey = survey, .file = file, .line = line, .whose = whose };
	return event__start(event, line, line);
}

struct error *event__of_entry(struct event *event, struct survey *survey)
{
	event->survey = survey;
	return event__start(event, 0, UINT32_MAX);
}

struct error *event__doubt_code(struct event *event, const struct node_list *nodes,
				struct doubt *doubt)
{
	struct survey *survey = event->survey;
	struct arena *arena = &survey->body->image->arena;

	if (survey->clarity == CLARITY_PLAIN)
		return NULL;
	vec__for_each(node, nodes) {
		enum station_kind kind = survey->stations[*node].kind;

		TRY(survey__doubt_code_loop(survey, *node, doubt));
		if (survey->clarity == CLARITY_BLURRED && kind != STATION_ENTRY &&
		    (event->takes_loose || nodes->len > 1))
			TRY(doubt__add_at(doubt, GRADE_UNKNOWN, DOUBT_MOVABLE_CODE,
					  survey__waypoint(survey, *node), arena));
	}
	/*
	 * gcc dropped the entry row on one path as it threaded a jump. On others it may have
	 * dropped all.
	 */
	vec__for_each(sign, &event->route.focus) {
		SCOPED(vec) struct node_list before = {};

		if (event->file || survey->clarity != CLARITY_ROWS ||
		    survey->stations[*sign].kind == STATION_ENTRY)
			continue;
		TRY(route__next_signs(&event->route, *sign, true, &before, &(bool){ false }));
		vec__for_each(from, &before) {
			if (by_code__between(&event->route, *from, *sign).likely)
				TRY(doubt__add_at(doubt, GRADE_UNKNOWN, DOUBT_UNCLEAR_PATH,
						  survey__waypoint(survey, *sign), arena));
		}
	}
	return NULL;
}
