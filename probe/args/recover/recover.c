#include "probe/args/check/contradictions.h"
#include "probe/args/convention.h"
#include "probe/args/prologue.h"
#include "probe/args/recover/internal.h"
#include "value/lang/lang.h"
#include "value/step.h"

/* From the entry to @now, in the prologue. It becomes missing if it does not last. */
static struct error *location__carry_on(struct location *location, struct body *body,
					const struct moment *now)
{
	const struct arch *arch = dso__arch(body->image->dso);
	const struct insn *insn = body__insn(body, body->entry);
	struct value cfa;

	array__for_each(piece, (struct location_piece *)location->pieces, location->nr_pieces)
		TRY(location__carry_on(&piece->location, body, now));
	if (location->kind == LOC_MEMORY) {
		TRY(moment__cfa(now, &cfa));
		if (cfa.expr)
			TRY_ALLOC(cfa.expr = expr__replace(
					  now->arena, location->expr, arch->sp,
					  expr__add(now->arena, cfa.expr,
						    -(int64_t)arch->entry_cfa_offset)));
		location->expr = cfa.expr;
	}
	for (; location->kind == LOC_VALUE && location->expr && insn->addr.v < now->instant.addr.v;
	     insn++)
		TRY(expr__carry(&location->expr, body->code, insn, FORWARDS, now->arena));
	if (!location->expr && (location->kind == LOC_VALUE || location->kind == LOC_MEMORY))
		*location = location__missing(UNAVAIL_OPTIMIZED_OUT);
	return NULL;
}

/* Go's entries are probed after its check of the stack. */
static bool body__is_entering(const struct body *body, struct elf_addr addr)
{
	return body__insn(body, body->entry) && body__insn(body, addr) &&
	       (addr.v == body->entry.v ?
			unit__language(body->instance->unit) == &go_language ||
				!body->code->blocks[body->code->entry_block].nr_preds :
			unit__language(body->instance->unit) == &go_language &&
				addr.v == body->prologue_end.v);
}

struct error *body__locate(struct body *body, const struct moment *moment,
			   struct variable *variable, struct parameter *ret)
{
	const struct language *language = unit__language(body->instance->unit);
	struct location passed;

	TRY(prologue__locate(body, moment, variable, ret->type->size, &ret->location));
	if (language->mend_location)
		TRY(language->mend_location(&ret->location, ret->type, moment->arena));
	/* Go's DWARF often lacks a piece, and has given one slot for two. */
	if ((ret->location.kind != LOC_MISSING && language != &go_language) ||
	    variable->kind != VARIABLE_PARAMETER || !body__is_entering(body, moment->instant.addr))
		return NULL;
	TRY(body__passed_location(body, variable, moment->arena, &passed));
	TRY(location__carry_on(&passed, body, moment));
	if (passed.kind != LOC_MISSING &&
	    !location__equal(passed.nr_pieces == 1 ? &passed.pieces->location : &passed,
			     &ret->location)) {
		ret->location = passed;
		ret->location.found_by = FOUND_BY_CONVENTION;
	}
	return NULL;
}

struct recovery {
	const struct place *place;
	const struct moment *moment;
	const struct vicinity *vicinity;
	struct variable *variable;
	uint32_t size;
};

/* A variable starts anew at the row of its declaration, as a copy does at that of its function. */
static bool recovery__starts_at(const struct recovery *recovery, const struct line_row *row)
{
	return row->line == recovery->variable->decl_line ||
	       row->line == recovery->place->instance->decl_line;
}

/* *ret is NULL if the DWARF has nothing for those views. */
static struct error *recovery__read(const struct recovery *recovery, struct instant instant,
				    const struct expr **ret)
{
	struct moment moment =
		body__moment(recovery->place->body, instant, recovery->moment->arena);
	struct location location;
	struct value value;

	TRY(moment__locate(&moment, &recovery->variable->die, &location));
	if (location.kind != LOC_MISSING) {
		struct place then = *recovery->place;

		then.instant = instant;
		then.insn = body__insn(then.body, instant.addr);
		TRY(place__check_location(&then, &moment, recovery->variable, recovery->size,
					  &location));
	}
	TRY(location__read(location, 0, recovery->size * 8, moment.arena, &value));
	*ret = value.expr;
	return NULL;
}

static struct error *recovery__look_back(const struct recovery *recovery, const struct expr **ret)
{
	const struct vicinity *vicinity = recovery->vicinity;

	for (size_t step = vicinity->here; step-- > vicinity->joined;) {
		const struct insn *insn = vicinity->replay.steps.items[step].insn;
		struct row_span next = body__rows_at(
			recovery->place->body, vicinity->replay.steps.items[step + 1].insn->addr);

		row_span__for_each(row, next) {
			if (recovery__starts_at(recovery, row))
				return NULL;
		}
		TRY(recovery__read(recovery, (struct instant){ insn->addr, LAST_VIEW, LAST_VIEW },
				   ret));
		if (*ret) {
			*ret = vicinity__find_value(vicinity, step, *ret, recovery->size,
						    recovery->moment->arena);
			break;
		}
	}
	return NULL;
}

/* gcc may say where a parameter is only once it is first used. */
static struct error *recovery__look_ahead(const struct recovery *recovery, const struct expr **ret)
{
	const struct vicinity *vicinity = recovery->vicinity;
	const struct place *place = recovery->place;
	bool is_last = false;

	for (size_t step = vicinity->here; step < vicinity->len && !is_last; step++) {
		const struct insn *insn = vicinity->replay.steps.items[step].insn;
		struct instant instant = { insn->addr,
					   step == vicinity->here ? place->instant.view : 0,
					   LAST_VIEW };
		struct row_span rows = body__rows_at(place->body, insn->addr);

		row_span__for_each(row, rows) {
			if (!recovery__starts_at(recovery, row) || is_last ||
			    (step == vicinity->here && row->view <= place->instant.last_view))
				continue;
			if (!row->view)
				return NULL;
			is_last = true;
			instant.last_view = row->view - 1;
		}
		TRY(recovery__read(recovery, instant, ret));
		if (*ret)
			return vicinity__bring_back(vicinity, step, ret, recovery->moment->arena);
		is_last |= insn->flow != FLOW_NEXT;
	}
	return NULL;
}

static struct error *recovery__follow_data(struct recovery *recovery, struct vicinity *vicinity,
					   const struct expr **ret)
{
	const struct place *place = recovery->place;

	/*
	 * Only gcc marks where a copy starts, so nothing else parts the rounds of an unrolled loop.
	 */
	if (!variable__has_location_list(recovery->variable) ||
	    (place->instance->caller && !place->body->has_statement_rows))
		return NULL;
	if (!vicinity->place)
		TRY(vicinity__init(vicinity, place));
	recovery->vicinity = vicinity;
	if (place->role == ROLE_LINE)
		TRY(recovery__look_back(recovery, ret));
	if (!*ret && recovery->variable->kind == VARIABLE_PARAMETER &&
	    place->body->has_statement_rows)
		TRY(recovery__look_ahead(recovery, ret));
	return NULL;
}

/* *ret is NULL unless it is a parameter of the body, and can be read at its entry. */
static struct error *recovery__ask_entry(const struct recovery *recovery, struct type *type,
					 const struct expr **ret)
{
	struct body *body = recovery->place->body;
	struct moment entry =
		body__moment(body, (struct instant){ body->entry, 0, 0 }, recovery->moment->arena);
	struct parameter parameter = { .type = type };
	struct value value;

	if (recovery->variable->kind != VARIABLE_PARAMETER || recovery->place->instance->caller ||
	    body->code->blocks[body->code->entry_block].nr_preds)
		return NULL;
	TRY(body__locate(body, &entry, recovery->variable, &parameter));
	parameter.location.is_on_entry = true;
	TRY(location__read(parameter.location, 0, recovery->size * 8, entry.arena, &value));
	*ret = value.expr;
	return NULL;
}

struct error *place__recover(const struct place *place, const struct moment *moment,
			     struct vicinity *vicinity, struct variable *variable,
			     struct parameter *ret)
{
	struct recovery recovery = { place, moment, NULL, variable, ret->type->size };
	enum found_by found_by = FOUND_BY_DATA_FLOW;
	const struct expr *value = NULL;
	bool is_steady = false;

	if (!is_integer_size(ret->type->size) || !moment->code)
		return NULL;
	if (ret->location.vector_reg)
		return code__find_float(moment, place->insn, recovery.size, &ret->location);
	if (ret->location.reason != UNAVAIL_OPTIMIZED_OUT || ret->type->kind == TYPE_ARRAY)
		return NULL;
	TRY(recovery__follow_data(&recovery, vicinity, &value));
	if (!value) {
		found_by = FOUND_BY_COMPANION;
		TRY(recovery__ask_entry(&recovery, ret->type, &value));
	}
	if (value)
		TRY(place__holds_steady(place, variable, &is_steady));
	if (is_steady)
		ret->location =
			(struct location){ .kind = LOC_VALUE, .expr = value, .found_by = found_by };
	return NULL;
}
