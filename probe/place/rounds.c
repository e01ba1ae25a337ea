#include "probe/place/rounds.h"

#include "dwarf/location/evaluate.h"
#include "dwarf/variable.h"
#include "probe/place/landmarks.h"

/* Bounds the work in a function of thousands of blocks. */
#define MAX_STEPS 4096

/* Control on its way from a place, until it comes to the next. */
struct step {
	const struct insn *insn;
	struct landmark opening; /* the event's first one on this way */
	bool has_left;		 /* and since then, one that is not the event's */
};

struct rounds {
	struct place_list *list;
	struct place event;
	VEC(struct step) steps; /* also those already taken */
	struct arena arena;
	bool repeats;
};

static void rounds__cleanup(struct rounds *rounds)
{
	vec__cleanup(&rounds->steps);
	arena__cleanup(&rounds->arena);
}

static struct error *rounds__constant(struct rounds *rounds, struct variable *variable,
				      const struct insn *insn, const struct expr **ret)
{
	struct body *body = rounds->event.body;
	struct moment moment = body__moment(
		body, (struct instant){ insn->addr, LAST_VIEW - 1, LAST_VIEW - 1 }, &rounds->arena);
	struct location location;

	TRY(moment__locate(&moment, &variable->die, &location));
	*ret = location.kind == LOC_VALUE && location.expr->kind == EXPR_CONST ? location.expr :
										 NULL;
	return NULL;
}

/* The counter of a loop that was unrolled whole is a different constant in each round. */
static struct error *rounds__counter_differs(struct rounds *rounds, const struct insn *a,
					     const struct insn *b, bool *ret)
{
	struct instance *instance = rounds->event.instance;

	*ret = false;
	/* A callee's variables may count the rounds of its own loop. */
	if (rounds->event.role == ROLE_ENTRY)
		instance = instance->caller;
	for (; instance && !*ret; instance = instance->caller) {
		struct lexical_position point = { instance, 0, b->addr, true };
		SCOPED(vec) struct variable_list variables = {};

		TRY(variables__visible(&point, &variables));
		vec__for_each(variable, &variables) {
			const struct expr *before, *after;

			if (instance == rounds->event.instance &&
			    variable->decl_line >= rounds->event.line)
				continue;
			TRY(rounds__constant(rounds, variable, a, &before));
			TRY(rounds__constant(rounds, variable, b, &after));
			*ret |= before && after && before->constant != after->constant;
		}
	}
	return NULL;
}

static bool rounds__has_place(const struct rounds *rounds, const struct insn *insn)
{
	vec__for_each(place, rounds->list) {
		if (place->insn == insn)
			return true;
	}
	return false;
}

static struct error *rounds__queue(struct rounds *rounds, struct step step)
{
	vec__for_each(known, &rounds->steps) {
		if (known->insn == step.insn && known->opening.insn == step.opening.insn &&
		    known->has_left == step.has_left)
			return NULL;
	}
	rounds->repeats |= rounds->steps.len == MAX_STEPS;
	return rounds->steps.len < MAX_STEPS ? vec__push(&rounds->steps, step) : NULL;
}

/* Only at the landmark are the variables sure to be those of the new round. */
static struct error *rounds__begin(struct rounds *rounds, const struct landmark *opening)
{
	struct place place = rounds->event;

	place.insn = opening->insn;
	place.instant.addr = opening->insn->addr;
	return vec__push(rounds->list, place);
}

static struct error *rounds__pass(struct rounds *rounds, struct step *step, const struct insn *insn)
{
	struct landmark landmark;
	bool is_new = step->has_left;

	TRY(place__landmark(&rounds->event, insn, &landmark));
	if (!landmark.insn)
		return NULL;
	if (!landmark.is_inside) {
		step->has_left = step->opening.insn != NULL;
		return NULL;
	}
	if (!step->opening.insn)
		step->opening = landmark;
	if (!landmark__repeats(&step->opening, &landmark))
		return NULL;
	/* A macro or a copied struct repeats too, so it takes more to show a new round. */
	if (!is_new)
		TRY(rounds__counter_differs(rounds, step->opening.insn, insn, &is_new));
	rounds->repeats |= is_new || landmark.target;
	if (!is_new)
		return NULL;
	*step = (struct step){ .opening = landmark };
	return rounds__begin(rounds, &landmark);
}

static struct error *rounds__follow(struct rounds *rounds, struct step step, bool starts_at_place)
{
	const struct code *code = rounds->event.body->code;
	const struct block *block = code__block_of(code, step.insn);
	const struct insn *start = step.insn;

	for (const struct insn *insn = start; insn <= block__last(code, block); insn++) {
		if (!(starts_at_place && insn == start) && rounds__has_place(rounds, insn))
			return NULL;
		TRY(rounds__pass(rounds, &step, insn));
	}
	array__for_each(edge, block->succs, block->nr_succs) {
		step.insn = block__first(code, &code->blocks[edge->block]);
		TRY(rounds__queue(rounds, step));
	}
	return NULL;
}

/* Most events have no two landmarks that are alike, which spares them the walk. */
static struct error *place__has_repeats(const struct place *event, const struct survey *survey,
					bool *ret)
{
	SCOPED(vec) VEC(struct landmark) seen = {};
	bool is_entry = event->role == ROLE_ENTRY;
	const uint32_t *nodes;
	size_t count = survey__on_lines(survey, is_entry ? 0 : event->line,
					is_entry ? UINT32_MAX : event->line, &nodes);

	*ret = false;
	array__for_each(node, nodes, count) {
		const struct station *station = &survey->stations[*node];
		struct landmark landmark = {};

		if (station->kind == STATION_CALL || station->kind == STATION_STORE)
			TRY(place__landmark(event, station->insn, &landmark));
		if (!landmark.insn || !landmark.is_inside)
			continue;
		vec__for_each(earlier, &seen)
			*ret |= landmark__repeats(earlier, &landmark);
		if (*ret)
			return NULL;
		TRY(vec__push(&seen, landmark));
	}
	return NULL;
}

struct error *rounds__add(struct place_list *list, const struct survey *survey, bool *repeats)
{
	SCOPED(rounds) struct rounds rounds = { .list = list };
	size_t nr_places = list->len;
	bool has_repeats;

	rounds.event = list->items[0];
	rounds.event.edge = NULL;
	rounds.event.guard = GUARD_NONE;
	rounds.event.reason = REFUSAL_NONE;
	TRY(place__has_repeats(&rounds.event, survey, &has_repeats));
	if (!has_repeats)
		return NULL;
	for (size_t i = 0; i < nr_places; i++)
		TRY(rounds__follow(&rounds, (struct step){ .insn = list->items[i].insn }, true));
	for (size_t i = 0; i < rounds.steps.len; i++)
		TRY(rounds__follow(&rounds, rounds.steps.items[i], false));
	*repeats = rounds.repeats;
	return NULL;
}
