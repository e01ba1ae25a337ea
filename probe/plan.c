#include "probe/plan.h"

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
