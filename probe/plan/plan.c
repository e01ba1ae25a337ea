#include "probe/plan/plan.h"

#include <string.h>

void plan_arg__mark_unavailable(struct plan_arg *arg, enum unavailable reason)
{
	arg->value = arg->after_callee = NULL;
	arg->raw = NULL;
	arg->unavailable = reason;
}

struct plan *plan__new(void)
{
	return calloc(1, sizeof(struct plan));
}

void plan__truncate(struct plan *plan, size_t nr_probes)
{
	while (plan->probes.len > nr_probes) {
		struct plan_probe *probe = &plan->probes.items[--plan->probes.len];

		vec__cleanup(&probe->sites);
		vec__cleanup(&probe->skipped);
		vec__cleanup(&probe->notes);
	}
}

void plan__delete(struct plan *plan)
{
	if (!plan)
		return;
	plan__truncate(plan, 0);
	vec__cleanup(&plan->probes);
	arena__cleanup(&plan->arena);
	free(plan);
}

struct error *plan__binary(struct plan *plan, const struct dso *dso, const struct plan_binary **ret)
{
	struct plan_binary *binary;

	*ret = plan->target && strcmp(plan->target->path, dso__path(dso)) == 0 ? plan->target :
										 NULL;
	for (size_t i = plan->probes.len; !*ret && i-- > 0;) {
		if (strcmp(plan->probes.items[i].binary->path, dso__path(dso)) == 0)
			*ret = plan->probes.items[i].binary;
	}
	if (*ret)
		return NULL;
	TRY_ALLOC(binary = arena__new(&plan->arena, struct plan_binary));
	*binary = (struct plan_binary){ .kind = dso__kind(dso), .arch = dso__arch(dso) };
	TRY_ALLOC(binary->path = arena__strdup(&plan->arena, dso__path(dso)));
	TRY_ALLOC(binary->name = arena__strdup(&plan->arena, dso__name(dso)));
	if (dso__build_id(dso))
		TRY_ALLOC(binary->build_id = arena__strdup(&plan->arena, dso__build_id(dso)));
	*ret = binary;
	return NULL;
}
