#include "trace/calls/call-filter.h"

void call_filter__cleanup(struct call_filter *bound)
{
	hashmap__cleanup(&bound->conditions);
	vec__cleanup(&bound->values);
	arena__cleanup(&bound->arena);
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

static struct error *call_filter__describe_all(struct call_filter *bound,
					       const struct path_plan *paths,
					       struct plan_probe *ret)
{
	*ret = (struct plan_probe){};
	TRY_ALLOC(ret->sites.items =
			  arena__array(&bound->arena, struct plan_site, paths->copies.len));
	vec__for_each(copy, &paths->copies)
		TRY(call_filter__describe(bound, copy, &ret->sites.items[ret->sites.len++]));
	return NULL;
}

struct error *call_filter__list_lacking(struct call_filter *bound, const struct filter *filter,
					const struct path_plan *paths, struct tested_list *list)
{
	struct plan_probe probe;

	if (!filter || !paths->copies.len)
		return NULL;
	bound->uses_result = syntax__has_result(filter->syntax);
	if (bound->uses_result && paths->no_result)
		return error__new(ERR_UNAVAILABLE, "--if cannot test $retval: %s",
				  paths->no_result);
	TRY(call_filter__describe_all(bound, paths, &probe));
	TRY(filter__list_lacking(filter, &(struct plan){ .probes = { .items = &probe, .len = 1 } },
				 &bound->arena, list));
	vec__for_each(tested, list) {
		if (spec_arg__uses_retval(&tested->arg))
			return error__at(
				error__new(
					ERR_SPEC,
					"path can compare or mask $retval, but computes other values as the call starts"),
				filter->syntax->text, tested->arg.syntax->span);
	}
	return NULL;
}

struct error *call_filter__init(struct call_filter *bound, const struct filter *filter,
				const struct path_plan *paths)
{
	struct plan_probe probe;

	if (!filter)
		return NULL;
	TRY(call_filter__describe_all(bound, paths, &probe));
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
