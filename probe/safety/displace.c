#include "probe/safety/displace.h"

#include "lib/path.h"

struct error *plan_arg__carry(struct plan_arg *arg, const struct code *code,
			      const struct insn *insn, enum direction direction,
			      struct arena *arena, bool *lost)
{
	struct insn_effects effects;

	/* A probe cache has only the text of a fetch, which may read anything. */
	*lost |= !arg->value && arg->raw && dso__kind(code->dso) == DSO_USER && !insn->is_nop;
	if (!arg->value || arg->value->kind == EXPR_COMM || arg->value->kind == EXPR_TEXT)
		return NULL;
	arg->raw = NULL;
	TRY(code__effects(code, insn, &effects));
	if (effects.writes_memory && plan_arg__is_indirect(arg) && !arg->is_from_entry)
		arg->value = NULL;
	else
		TRY(expr__carry(&arg->value, code, insn, direction, arena));
	if (!arg->value) {
		arg->unavailable = UNAVAIL_DISPLACED;
		*lost = true;
	}
	return NULL;
}

/* Text behind a pointer to const is the caller's, and a callee is to leave it as it is. */
static bool plan_arg__reads_changing_text(const struct plan_arg *arg)
{
	return plan_arg__is_indirect(arg) && !arg->is_from_entry &&
	       !(arg->type && starts_with(arg->type->name, "const char"));
}

enum unavailable expr__why_awaited(const struct expr *value, const struct arch *arch)
{
	return expr__inputs(value).regs & REG_BIT(arch->return_reg) ? UNAVAIL_NO_RETVAL :
								      UNAVAIL_TAIL_CALL;
}

void plan_arg__await_callee(struct plan_arg *arg, const struct arch *arch)
{
	const struct expr *value = arg->value;
	struct expr_inputs inputs;

	if (!value || value->kind == EXPR_COMM || value->kind == EXPR_TEXT)
		return;
	inputs = expr__inputs(value);
	if (!inputs.regs && !inputs.memory && !plan_arg__reads_changing_text(arg))
		return;
	plan_arg__mark_unavailable(arg, expr__why_awaited(value, arch));
	arg->after_callee = value;
}
