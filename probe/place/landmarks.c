#include "probe/place/landmarks.h"

static struct error *place__study(const struct place *event, const struct insn *insn,
				  struct landmark *ret)
{
	struct body *body = event->body;
	const struct line_row *row = body__row_at(body, insn->addr);
	struct instance *owner;
	const char *file;

	TRY(instance__at(body->instance, insn->addr, &owner));
	*ret = (struct landmark){ .owner = owner,
				  .is_inside = instance__is_within(owner, event->instance) };
	if (row)
		ret->position = (struct position){ row->line, row->column };
	if (event->role == ROLE_ENTRY || !ret->is_inside)
		return NULL;
	ret->is_inside = row && row__position_in(row, owner, event->instance).line == event->line;
	if (ret->is_inside && owner == event->instance) {
		TRY(unit__file(body->instance->unit, row->file, &file));
		ret->is_inside = same_source_file(file, event->file);
	}
	return NULL;
}

struct error *place__landmark(const struct place *event, const struct insn *insn,
			      struct landmark *ret)
{
	struct dso *dso = event->body->image->dso;
	const struct arch *arch = dso__arch(dso);
	struct operation operation;
	uint64_t target = insn->target.v;

	*ret = (struct landmark){};
	if (!insn__is_call(insn)) {
		TRY(insn__operation(dso, insn, &operation));
		/* A register may be spilled to the stack anywhere. */
		if (!operation.effects.writes_memory ||
		    (operation.effects.store.known && (operation.effects.store.base == arch->sp)))
			return NULL;
		target = operand__is_fixed_memory(&operation.result) ? operation.result.value : 0;
	}
	TRY(place__study(event, insn, ret));
	/* Code that was merged from several lines has line 0. */
	ret->insn = ret->position.line ? insn : NULL;
	ret->target = target;
	return NULL;
}

bool landmark__repeats(const struct landmark *a, const struct landmark *b)
{
	return a->insn != b->insn && insn__is_call(a->insn) == insn__is_call(b->insn) &&
	       a->owner == b->owner && a->target == b->target &&
	       a->position.line == b->position.line && a->position.column == b->position.column;
}
