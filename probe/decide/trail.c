#include "lib/errno-name.h"
#include "probe/decide/decision.h"

#define MAX_STEPS 16384

struct error *trail__add(struct trail *trail, const struct path_copy *copy, uint32_t node)
{
	if (trail->steps.len == MAX_STEPS) {
		trail->steps.len /= 2;
		trail->nr_dropped += trail->steps.len;
		memcpy(trail->steps.items, &trail->steps.items[trail->steps.len],
		       trail->steps.len * sizeof(struct trail_step));
		trail->steps.items->follows_gap = true;
	}
	TRY(vec__push(&trail->steps,
		      (struct trail_step){ copy, node, .follows_gap = trail->ends_in_gap }));
	trail->ends_in_gap = false;
	return NULL;
}

bool path_copy__has_plain_result(const struct path_copy *copy)
{
	const struct plan_arg *result = &copy->result;
	const struct expr *value = result->value;

	if (!value)
		return false;
	value = value->kind == EXPR_BITS ? value->bits.from : value;
	return value->kind == EXPR_REG && value->reg == copy->probe->binary->arch->return_reg &&
	       result->format.kind <= FORMAT_CHAR && !result->format.count;
}

bool lead__is_errno(const struct lead *lead)
{
	return lead->has_number && is_errno(sign_extend(lead->number, lead->size * 8));
}

/* The kernel returns errors in pointers and unsigned longs too. */
struct lead lead__of_result(const struct path_copy *copy, const struct hit_value *result)
{
	const struct plan_arg *arg = &copy->result;
	struct lead lead = { { SPOT_REG, copy->probe->binary->arch->return_reg },
			     AT_THE_END,
			     arg->format.size ?: sizeof(int),
			     !result->unavailable,
			     .number = hit_value__number(result) };

	lead.is_failure = lead__is_errno(&lead) && (lead.size == sizeof(uint64_t) ||
						    value_style__is_signed(plan_arg__style(arg)));
	return lead;
}
