#include "trace/calls/latency.h"

#include "lib/hashmap.h"

/* Calls that were left by a jump stay open. Past this many, all that are open count as unpaired. */
#define MAX_OPEN_CALLS (1u << 20)

struct timed_site {
	bool is_used;
	const struct condition *condition;
	size_t histogram; /* of an entry */
};

struct call_identity {
	uint64_t owner, frame, instance;
};

/* Tail calls keep their frame, so several can be open in one. */
struct open_call {
	struct call_identity identity;
	bool passes;
	size_t histogram;
	uint64_t time_ns;
	struct open_call *earlier; /* with the same hash */
};

struct latency {
	VEC(struct timed_site) sites;
	VEC(struct histogram) histograms;
	struct hashmap frameless; /* the copies of which some site does not know its frame */
	struct hashmap calls;	  /* by the hash of their identity */
	size_t nr_open;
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
	if (!site->frame)
		TRY(hashmap__set(&latency->frameless, site->instance, latency));
	if (filter)
		TRY(filter__bind(filter, probe, site, &latency->arena, &timed.condition));
	if (site->role == ROLE_ENTRY &&
	    (!latency->histograms.len || vec__last(&latency->histograms)->probe != probe))
		TRY(vec__push(&latency->histograms,
			      (struct histogram){ .probe = probe, .doubt = probe->doubt }));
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

/* Whether @exits has an exit, if only a skipped one, of a copy that @entries enters. */
static bool probe__ends(const struct plan_probe *exits, const struct plan_probe *entries,
			const struct hashmap *owners)
{
	const struct site_list *lists[] = { &exits->sites, &exits->skipped };

	array__for_each(list, lists, ARRAY_SIZE(lists)) {
		vec__for_each(site, *list) {
			if (site->role == ROLE_EXIT &&
			    hashmap__get(owners, (uint64_t)site->instance << 1) == entries)
				return true;
		}
	}
	return false;
}

struct error *latency__new(const struct plan *plan, const struct filter *filter,
			   struct latency **ret)
{
	SCOPED(latency) struct latency *latency = calloc(1, sizeof(*latency));
	SCOPED(hashmap) struct hashmap owners = {};

	TRY_ALLOC(latency);
	vec__for_each(probe, &plan->probes)
		vec__for_each(site, &probe->sites)
			TRY(latency__add_site(latency, probe, site, filter, &owners));
	if (!has_both_ends(&owners))
		return error__hint(
			error__new(ERR_REFUSED,
				   "no copy has probes on both its entry and its exits"),
			"a plan or a file of specs must hold both FUNC and FUNC%%return");
	vec__for_each(probe, &plan->probes) {
		array__for_each(histogram, latency->histograms.items,
				probe->doubt.grade ? latency->histograms.len : 0) {
			if (probe__ends(probe, histogram->probe, &owners))
				doubt__add(&histogram->doubt, probe->doubt);
		}
	}
	*ret = TAKE(latency);
	return NULL;
}

static void latency__forget_calls(struct latency *latency)
{
	hashmap__for_each(entry, &latency->calls) {
		for (struct open_call *call = entry->value, *earlier; call; call = earlier) {
			earlier = call->earlier;
			free(call);
		}
	}
	hashmap__cleanup(&latency->calls);
	latency->nr_open = 0;
}

void latency__delete(struct latency *latency)
{
	if (!latency)
		return;
	latency__forget_calls(latency);
	hashmap__cleanup(&latency->frameless);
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

/* Without frames, calls are taken to nest within their thread. */
static struct call_identity latency__identify(const struct latency *latency, const struct hit *hit)
{
	uint32_t instance = hit->site->instance;

	if (!hit->frame || hashmap__get(&latency->frameless, instance))
		return (struct call_identity){ hit__thread(hit), 0, instance };
	return (struct call_identity){ hit__frame_owner(hit), hit->frame, instance };
}

static struct error *latency__open_call(struct latency *latency, struct open_call opened)
{
	uint64_t hash = hash_bytes(&opened.identity, sizeof(opened.identity));
	SCOPED(heap) struct open_call *call = malloc(sizeof(*call));

	TRY_ALLOC(call);
	if (latency->nr_open == MAX_OPEN_CALLS)
		latency__forget_calls(latency);
	*call = opened;
	call->earlier = hashmap__get(&latency->calls, hash);
	TRY(hashmap__set(&latency->calls, hash, call));
	call = NULL;
	latency->nr_open++;
	latency->histograms.items[opened.histogram].nr_entries++;
	return NULL;
}

static struct error *latency__close_call(struct latency *latency, struct open_call closing)
{
	uint64_t hash = hash_bytes(&closing.identity, sizeof(closing.identity));
	struct open_call *latest = hashmap__get(&latency->calls, hash), **link = &latest;
	SCOPED(heap) struct open_call *call = NULL;
	struct histogram *histogram;

	while (*link &&
	       memcmp(&(*link)->identity, &closing.identity, sizeof(closing.identity)) != 0)
		link = &(*link)->earlier;
	if (!*link)
		return NULL;
	call = *link;
	*link = call->earlier;
	latency->nr_open--;
	histogram = &latency->histograms.items[call->histogram];
	histogram->nr_paired++;
	if (closing.passes && call->passes)
		histogram__add(histogram, closing.time_ns - call->time_ns);
	hashmap__remove(&latency->calls, hash);
	return latest ? hashmap__set(&latency->calls, hash, latest) : NULL;
}

struct error *latency__add(void *data, const struct hit *hit)
{
	struct latency *latency = data;
	const struct timed_site *site = &latency->sites.items[hit->site_number];
	struct open_call call = { latency__identify(latency, hit),
				  condition__holds(site->condition, hit), site->histogram,
				  .time_ns = hit->time_ns };

	if (!site->is_used)
		return NULL;
	return hit->site->role == ROLE_EXIT ? latency__close_call(latency, call) :
					      latency__open_call(latency, call);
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
