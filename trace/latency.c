#include "trace/latency.h"

#include "lib/hashmap.h"

/* Past this, the oldest is taken for one whose exit was not seen. */
#define MAX_OPEN_CALLS 4096

struct timed_site {
	bool is_used;
	const struct condition *condition;
	size_t histogram; /* of an entry */
};

struct open_call {
	uint32_t instance;
	bool passes;
	size_t histogram;
	uint64_t time_ns;
};

struct call_stack {
	VEC_FIELDS(struct open_call);
};

struct latency {
	VEC(struct timed_site) sites;
	VEC(struct histogram) histograms;
	struct hashmap stacks; /* by thread */
	struct arena arena;
};

/* Where two specs name one function, the first has its entries or exits. */
static struct error *latency__add_site(struct latency *latency, const struct plan_probe *probe,
				       const struct plan_site *site, const struct filter *filter,
				       struct hashmap *owners)
{
	uint64_t key = (uint64_t)site->instance << 1 | (site->role == ROLE_EXIT);
	struct timed_site timed = {};

	if ((site->role != ROLE_ENTRY && site->role != ROLE_EXIT) ||
	    (hashmap__get(owners, key) ?: probe) != probe)
		return vec__push(&latency->sites, timed);
	TRY(hashmap__set(owners, key, (void *)probe));
	if (filter)
		TRY(filter__bind(filter, probe, site, &latency->arena, &timed.condition));
	if (site->role == ROLE_ENTRY &&
	    (!latency->histograms.len || vec__last(&latency->histograms)->probe != probe))
		TRY(vec__push(&latency->histograms, (struct histogram){ .probe = probe }));
	timed.is_used = true;
	timed.histogram = latency->histograms.len - 1;
	return vec__push(&latency->sites, timed);
}

static bool has_both_ends(const struct hashmap *owners)
{
	hashmap__for_each(entry, owners)
		if (hashmap__get(owners, entry->key ^ 1))
			return true;
	return false;
}

struct error *latency__new(const struct plan *plan, const struct filter *filter,
			   struct latency **ret)
{
	SCOPED(latency) struct latency *latency = calloc(1, sizeof(*latency));
	SCOPED(hashmap) struct hashmap owners = {};

	TRY_ALLOC(latency);
	if (filter)
		TRY(filter__check(filter, plan));
	vec__for_each(probe, &plan->probes)
		vec__for_each(site, &probe->sites)
			TRY(latency__add_site(latency, probe, site, filter, &owners));
	if (!has_both_ends(&owners))
		return error__hint(
			error__new(ERR_REFUSED,
				   "no copy has probes on both its entry and its exits"),
			"a plan or a file of specs must hold both FUNC and FUNC%%return");
	*ret = TAKE(latency);
	return NULL;
}

static void latency__forget_calls(struct latency *latency)
{
	hashmap__for_each(entry, &latency->stacks) {
		vec__cleanup((struct call_stack *)entry->value);
		free(entry->value);
	}
	hashmap__cleanup(&latency->stacks);
}

void latency__delete(struct latency *latency)
{
	if (!latency)
		return;
	latency__forget_calls(latency);
	vec__cleanup(&latency->sites);
	vec__cleanup(&latency->histograms);
	arena__cleanup(&latency->arena);
	free(latency);
}

static void histogram__add(struct histogram *histogram, uint64_t ns)
{
	histogram->buckets[63 - __builtin_clzll(ns | 1)]++;
	histogram->min_ns = histogram->count++ ? MIN(histogram->min_ns, ns) : ns;
	histogram->max_ns = MAX(histogram->max_ns, ns);
	histogram->total_ns += ns;
}

static void call_stack__remove(struct call_stack *stack, size_t index)
{
	memmove(&stack->items[index], &stack->items[index + 1],
		(--stack->len - index) * sizeof(struct open_call));
}

static void latency__close_call(struct latency *latency, struct call_stack *stack,
				const struct hit *hit, bool passes)
{
	for (size_t i = stack->len; i--;) {
		const struct open_call *call = &stack->items[i];
		struct histogram *histogram = &latency->histograms.items[call->histogram];

		if (call->instance != hit->site->instance)
			continue;
		histogram->nr_paired++;
		if (passes && call->passes)
			histogram__add(histogram, hit->time_ns - call->time_ns);
		call_stack__remove(stack, i);
		return;
	}
}

struct error *latency__add(void *data, const struct hit *hit)
{
	struct latency *latency = data;
	const struct timed_site *site = &latency->sites.items[hit->site_number];
	uint64_t thread = hit__thread(hit);
	struct call_stack *stack = hashmap__get(&latency->stacks, thread);
	bool passes = condition__holds(site->condition, hit);

	if (!site->is_used)
		return NULL;
	if (!stack) {
		SCOPED(heap) struct call_stack *added = calloc(1, sizeof(*added));

		TRY_ALLOC(added);
		TRY(hashmap__set(&latency->stacks, thread, added));
		stack = TAKE(added);
	}
	if (hit->site->role == ROLE_EXIT) {
		latency__close_call(latency, stack, hit, passes);
		if (!stack->len)
			vec__cleanup(stack);
		return NULL;
	}
	if (stack->len == MAX_OPEN_CALLS)
		call_stack__remove(stack, 0);
	latency->histograms.items[site->histogram].nr_entries++;
	return vec__push(stack, (struct open_call){ hit->site->instance, passes, site->histogram,
						    hit->time_ns });
}

struct error *latency__interrupt(void *data)
{
	latency__forget_calls(data);
	return NULL;
}

const struct histogram *latency__histograms(const struct latency *latency, size_t *count)
{
	*count = latency->histograms.len;
	return latency->histograms.items;
}
