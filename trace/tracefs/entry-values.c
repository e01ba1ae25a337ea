#include "trace/tracefs/entry-values.h"

/* No call tells that it is over. Past this many frames, all are forgotten. */
#define MAX_CALLS 65536

struct saved_call {
	const struct traced_site *companion;
	uint64_t owner, frame, time_ns;
	struct {
		uint64_t number;
		enum unavailable unavailable;
	} values[]; /* by capture */
};

struct capture_list {
	VEC_FIELDS(struct capture);
};

static bool expr__computes_with_entry(const struct expr *expr)
{
	const struct expr *operand;

	for (size_t i = 0; expr->kind != EXPR_LOAD && (operand = expr__operand(expr, i)); i++) {
		if (expr->kind == EXPR_ENTRY || expr__computes_with_entry(operand))
			return true;
	}
	return false;
}

bool companion__is_needed(const struct plan_probe *probe, const struct plan_site *companion)
{
	vec__for_each(site, &probe->sites) {
		array__for_each(arg, site->args,
				site->body_entry.v == companion->addr.v ? site->nr_args : 0) {
			if (arg->value && !value_format__is_indirect(arg->format) &&
			    expr__computes_with_entry(arg->value))
				return companion->frame;
		}
	}
	return false;
}

static struct error *captures__add_entries(struct capture_list *list, const struct expr *expr,
					   const struct plan_arg *model, struct arena *arena)
{
	const struct expr *operand;
	struct plan_arg *arg;

	if (expr->kind != EXPR_ENTRY) {
		for (size_t i = 0; (operand = expr__operand(expr, i)); i++)
			TRY(captures__add_entries(list, operand, model, arena));
		return NULL;
	}
	vec__for_each_from(capture, list, 1) {
		if (expr__equal(capture->value, expr->entry))
			return NULL;
	}
	TRY_ALLOC(arg = arena__copy(arena, model, 1, sizeof(*model)));
	arg->value = expr->entry;
	return vec__push(list, (struct capture){ CAPTURE_NUMBER, arg->value, false, .arg = arg });
}

struct error *traced_site__plan_entry_captures(struct traced_site *site, struct arena *arena)
{
	SCOPED(vec) struct capture_list list = {};

	TRY_ALLOC(site->frame = arena__new(arena, struct plan_arg));
	*site->frame = (struct plan_arg){ .format = { FORMAT_HEX, sizeof(uint64_t), 0 },
					  .value = site->site->frame };
	TRY(vec__push(&list, (struct capture){ CAPTURE_NUMBER, site->site->frame, false,
					       .arg = site->frame }));
	vec__for_each(user, &site->probe->sites) {
		array__for_each(arg, user->args,
				user->body_entry.v == site->site->addr.v ? user->nr_args : 0) {
			if (arg->value)
				TRY(captures__add_entries(&list, arg->value, site->frame, arena));
		}
	}
	TRY_ALLOC(site->captures = arena__copy_vec(arena, &list));
	site->nr_captures = list.len;
	return NULL;
}

static uint64_t call_key(const struct hit *hit, struct elf_addr body_entry, uint64_t frame)
{
	const uint64_t parts[] = { (uintptr_t)hit->probe, body_entry.v, hit__frame_owner(hit),
				   frame };
	uint64_t key = 0;

	array__for_each(part, parts, ARRAY_SIZE(parts))
		key = (key ^ key >> 29 ^ *part) * UINT64_C(0x9e3779b97f4a7c15);
	return key;
}

struct error *entry_values__save(struct entry_values *values, const struct traced_site *companion,
				 const struct hit *hit, const struct hit_value *results)
{
	uint64_t frame = hit_value__number(results), key = call_key(hit, hit->site->addr, frame);
	SCOPED(heap) struct saved_call *call = NULL;
	struct saved_call *earlier;

	if (values->calls.len >= MAX_CALLS)
		entry_values__cleanup(values);
	TRY_ALLOC(call = malloc(sizeof(*call) + companion->nr_captures * sizeof(*call->values)));
	*call = (struct saved_call){ companion, hit__frame_owner(hit), frame, hit->time_ns };
	for (size_t i = 0; i < companion->nr_captures; i++) {
		call->values[i].number = hit_value__number(&results[i]);
		call->values[i].unavailable = results->unavailable ?: results[i].unavailable;
	}
	earlier = hashmap__get(&values->calls, key);
	TRY(hashmap__set(&values->calls, key, call));
	call = earlier;
	return NULL;
}

enum unavailable entry_values__get(const struct entry_values *values, const struct hit *hit,
				   uint64_t frame, const struct expr *operand, uint64_t *ret)
{
	const struct saved_call *call =
		hashmap__get(&values->calls, call_key(hit, hit->site->body_entry, frame));

	if (!call || call->companion->probe != hit->probe || call->frame != frame ||
	    call->owner != hit__frame_owner(hit) || call->time_ns <= values->lost_until)
		return UNAVAIL_ENTRY_NOT_SEEN;
	for (size_t i = 1; i < call->companion->nr_captures; i++) {
		if (expr__equal(call->companion->captures[i].value, operand)) {
			*ret = call->values[i].number;
			return call->values[i].unavailable;
		}
	}
	return UNAVAIL_ENTRY_NOT_SEEN;
}

void entry_values__cleanup(struct entry_values *values)
{
	hashmap__for_each(entry, &values->calls)
		free(entry->value);
	hashmap__cleanup(&values->calls);
	values->calls = (struct hashmap){};
}
