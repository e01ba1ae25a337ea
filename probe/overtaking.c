#include "probe/overtaking.h"

#include "probe/displace.h"
#include "probe/landmarks.h"

/* The line of @instance that @insn comes from, or 0. */
static struct error *body__line_in(struct body *body, const struct instance *instance,
				   const struct insn *insn, uint32_t *ret)
{
	const struct line_row *row = body__row_at(body, insn->addr);
	struct instance *owner;

	TRY(instance__at(body->instance, insn->addr, &owner));
	*ret = row && instance__is_within(owner, instance) ?
		       row__position_in(row, owner, instance).line :
		       0;
	return NULL;
}

static struct error *insn__assigns(const struct insn *insn, const struct code *code,
				   struct moment moment, struct variable *variable, bool *ret)
{
	struct location before, after;

	moment.point.addr = insn->addr;
	TRY(moment__locate(&moment, &variable->die, &before));
	moment.point.addr.v += insn->size;
	TRY(moment__locate(&moment, &variable->die, &after));
	*ret = false;
	if (!before.expr || !after.expr || after.kind != LOC_VALUE)
		return NULL;
	TRY(expr__carry(&after.expr, code, insn, BACKWARDS, moment.arena));
	/* A reload from the variable's slot leaves its value alone. */
	if (after.expr && before.kind == LOC_MEMORY)
		*ret = after.expr->kind != EXPR_LOAD && !expr__contains(after.expr, EXPR_LOAD);
	else
		*ret = !after.expr || !expr__equal(before.expr, after.expr);
	return NULL;
}

/* The assignments between lost markers are lost too, and their variables end where paths meet. */
static struct error *place__lost_assignment(const struct place *place, struct moment moment,
					    struct variable *variable, bool *ret)
{
	struct location here, later;

	TRY(moment__locate(&moment, &variable->die, &here));
	moment.point = (struct code_point){ place->rejoins->addr, LAST_VIEW - 1, LAST_VIEW - 1 };
	TRY(moment__locate(&moment, &variable->die, &later));
	*ret = here.kind != LOC_MISSING && later.kind == LOC_MISSING;
	return NULL;
}

struct error *place__overtakes(const struct place *place, const struct moment *moment,
			       struct variable *variable, bool *ret)
{
	const struct code *code = place->body->code;
	const struct insn *last = block__last(code, code__block_of(code, place->insn));
	bool is_assigned = false;
	uint32_t loop_line;

	*ret = false;
	if (place->rejoins)
		return place__lost_assignment(place, *moment, variable, ret);
	if (!place->is_unmarked || place->role != ROLE_LINE)
		return NULL;
	/* A loop's step has the line of its test, and belongs after the body wherever it is put. */
	TRY(body__line_in(place->body, place->instance, last, &loop_line));
	for (const struct insn *insn = place->insn; insn <= last && !*ret; insn++) {
		uint32_t line;

		TRY(body__line_in(place->body, place->instance, insn, &line));
		if (line == place->line)
			*ret = is_assigned;
		else if (line && line < place->line && line != loop_line && !is_assigned)
			TRY(insn__assigns(insn, code, *moment, variable, &is_assigned));
		if (insn__is_call(insn))
			break;
	}
	return NULL;
}
