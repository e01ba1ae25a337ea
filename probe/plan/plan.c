#include "probe/plan/plan.h"

#include <string.h>

void plan_arg__take(struct plan_arg *arg, const struct recording *recording)
{
	arg->type = recording->type;
	arg->format = recording->format;
	arg->is_pointer = recording->is_pointer;
	arg->is_from_entry = recording->is_from_entry;
	arg->value = recording->value.expr;
	arg->unavailable = recording->value.reason;
}

void plan_arg__mark_unavailable(struct plan_arg *arg, enum unavailable reason)
{
	arg->value = arg->after_callee = NULL;
	arg->raw = NULL;
	arg->unavailable = reason;
}

struct error *doubt__add_skipped(struct doubt *doubt, enum refusal reason, struct waypoint where,
				 struct arena *arena)
{
	if (!reason || reason == REFUSAL_DISCARDED || reason == REFUSAL_NEVER_RETURNS)
		return NULL;
	return doubt__add_at(doubt, GRADE_AT_LEAST, DOUBT_SKIPPED_SITE, where, arena);
}

struct error *plan_probe__add_site(struct plan_probe *probe, const struct plan_site *site,
				   struct arena *arena)
{
	TRY(vec__push(site->reason ? &probe->skipped : &probe->sites, *site));
	return doubt__add_skipped(&probe->doubt, site->reason, plan_site__waypoint(site), arena);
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

static struct error *site_list__copy(struct site_list *list, const struct site_list *from,
				     struct arena *arena)
{
	vec__for_each(site, from) {
		TRY(vec__push(list, *site));
		TRY_ALLOC(vec__last(list)->args = arena__copy(arena, site->args, site->nr_args,
							      sizeof(*site->args)));
	}
	return NULL;
}

struct error *plan__derive(const struct plan *plan, struct plan **ret)
{
	SCOPED(plan) struct plan *derived = plan__new();

	TRY_ALLOC(derived);
	derived->target = plan->target;
	vec__for_each(probe, &plan->probes) {
		struct plan_probe *copy;

		TRY(vec__push(&derived->probes, *probe));
		copy = vec__last(&derived->probes);
		copy->sites = copy->skipped = (struct site_list){};
		copy->notes = (struct string_list){};
		TRY(site_list__copy(&copy->sites, &probe->sites, &derived->arena));
		TRY(site_list__copy(&copy->skipped, &probe->skipped, &derived->arena));
		vec__for_each(note, &probe->notes)
			TRY(vec__push(&copy->notes, *note));
	}
	*ret = TAKE(derived);
	return NULL;
}
