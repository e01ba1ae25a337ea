#include "trace/calls/call-filter.h"

void call_filter__cleanup(struct call_filter *bound)
{
	hashmap__cleanup(&bound->conditions);
	vec__cleanup(&bound->values);
	arena__cleanup(&bound->arena);
}

static bool operand__names_result(const struct filter_operand *operand)
{
	return operand->kind == WORD_NAME && !strcmp(operand->text, "$retval");
}

static bool filter__uses_result(const struct filter *filter)
{
	if (filter->kind != FILTER_TEST)
		return filter__uses_result(filter->first) || filter__uses_result(filter->second);
	return operand__names_result(&filter->left) || operand__names_result(&filter->right);
}

/* A site that has all that is known when a call of @copy ends. */
static struct error *call_filter__describe(struct call_filter *bound, const struct path_copy *copy,
					   struct plan_site *ret)
{
	*ret = copy->model;
	TRY_ALLOC(ret->args = arena__array(&bound->arena, struct plan_arg, ret->nr_args + 1));
	for (size_t i = 0; i < ret->nr_args; i++)
		ret->args[i] = copy->model.args[i];
	if (copy->result.value)
		ret->args[ret->nr_args++] = copy->result;
	return NULL;
}

struct error *call_filter__init(struct call_filter *bound, const struct filter *filter,
				const struct path_plan *paths)
{
	struct plan_probe probe = {};
	struct plan ends = { .probes = { .items = &probe, .len = 1 } };

	if (!filter)
		return NULL;
	bound->uses_result = filter__uses_result(filter);
	if (bound->uses_result && paths->no_result)
		return error__new(ERR_UNAVAILABLE, "--if cannot test $retval: %s",
				  paths->no_result);
	TRY_ALLOC(probe.sites.items =
			  arena__array(&bound->arena, struct plan_site, paths->copies.len));
	vec__for_each(copy, &paths->copies)
		TRY(call_filter__describe(bound, copy, &probe.sites.items[probe.sites.len++]));
	TRY(filter__check(filter, &ends));
	vec__for_each(site, &probe.sites) {
		const struct condition *condition;

		TRY(filter__bind(filter, &probe, site, &bound->arena, &condition));
		if (condition)
			TRY(hashmap__set(&bound->conditions, site->instance, (void *)condition));
	}
	return NULL;
}

struct error *call_filter__test(struct call_filter *bound, const struct call_path *call, bool *ret)
{
	struct hit end = call->start;

	bound->values.len = 0;
	array__for_each(value, end.values, end.site->nr_args)
		TRY(vec__push(&bound->values, *value));
	TRY(vec__push(&bound->values, call->result));
	end.values = bound->values.items;
	*ret = condition__holds(hashmap__get(&bound->conditions, end.site->instance), &end);
	return NULL;
}
