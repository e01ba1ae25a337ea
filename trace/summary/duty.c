#include "trace/summary/duty.h"

#include "lib/hashmap.h"

struct assigned {
	const struct plan_probe *probe;
	const struct plan_site *site;
	struct duty *duty;
};

struct roster {
	VEC_FIELDS(struct assigned);
};

enum duty_kind duty_kind__of(const struct summary *summary, const struct plan_probe *probe,
			     const struct plan_site *site)
{
	if (site->role == ROLE_COMPANION)
		return DUTY_NONE;
	if (!summary->is_timed)
		return DUTY_COUNT;
	if (summary->has_end_points)
		return probe->ends_span ? DUTY_END : DUTY_START;
	return site->role == ROLE_ENTRY ? DUTY_START :
	       site->role == ROLE_EXIT	? DUTY_END :
					  DUTY_NONE;
}

static struct error *duty__find_operands(struct duty *duty, const struct summary *summary,
					 const struct plan_site *site, struct arena *arena)
{
	TRY_ALLOC(duty->keys = arena__array(arena, const struct plan_arg *, summary->nr_keys));
	vec__for_each(operand, &summary->operands) {
		const struct plan_arg *arg = plan_site__operand(site, &operand->arg);

		if (operand->use != OPERAND_KEY)
			duty->number = arg;
		else if (operand->is_at_end != (duty->kind == DUTY_END))
			continue;
		else if (operand->kind != KEY_VALUE)
			duty->facts |= 1u << operand->kind;
		else if ((duty->keys[operand - summary->operands.items] = arg) && arg->value &&
			 arg->value->kind == EXPR_COMM)
			duty->facts |= 1u << KEY_COMM;
	}
	return NULL;
}

static uint64_t end_of_copy(const struct plan_site *site, enum duty_kind kind)
{
	return (uint64_t)site->instance << 1 | (kind == DUTY_END);
}

/* Lowers the grade of the starts whose copies @probe has exits of, if only skipped ones. */
static struct error *roster__share_doubt(struct roster *roster, const struct plan_probe *probe,
					 const struct hashmap *owners)
{
	const struct site_list *lists[] = { &probe->sites, &probe->skipped };
	SCOPED(hashmap) struct hashmap concerned = {};

	array__for_each(list, lists, ARRAY_SIZE(lists)) {
		vec__for_each(site, *list) {
			void *start = hashmap__get(owners, end_of_copy(site, DUTY_START));

			if (start && site->role == ROLE_EXIT)
				TRY(hashmap__set(&concerned, (uintptr_t)start, start));
		}
	}
	vec__for_each(item, roster) {
		if (hashmap__get(&concerned, (uintptr_t)item->probe))
			doubt__add(&item->duty->doubt, probe->doubt);
	}
	return NULL;
}

/* Where two specs name one function, the first has its entries or exits. */
static struct error *roster__pair_calls(struct roster *roster, const struct plan *plan)
{
	SCOPED(hashmap) struct hashmap owners = {}, frameless = {};
	bool has_both = false;

	vec__for_each(item, roster) {
		uint64_t end = end_of_copy(item->site, item->duty->kind);

		if ((hashmap__get(&owners, end) ?: item->probe) != item->probe) {
			item->duty->kind = DUTY_NONE;
			continue;
		}
		TRY(hashmap__set(&owners, end, (void *)item->probe));
		has_both |= hashmap__get(&owners, end ^ 1) != NULL;
		if (!item->site->frame)
			TRY(hashmap__set(&frameless, item->site->instance, roster));
	}
	if (!has_both)
		return error__hint(
			error__new(ERR_REFUSED,
				   "no copy has probes on both its entry and its exits"),
			"a plan or a file of specs must hold both FUNC and FUNC%%return");
	vec__for_each(item, roster) {
		const struct plan_site *site = item->site;

		item->duty->span = site->instance;
		item->duty->nests = true;
		if (hashmap__get(&frameless, site->instance))
			item->duty->pairing = site->goroutine ? PAIR_BY_GOROUTINE : PAIR_BY_THREAD;
	}
	vec__for_each(probe, &plan->probes) {
		if (probe->doubt.grade)
			TRY(roster__share_doubt(roster, probe, &owners));
	}
	return NULL;
}

/* Whether each end lies further on in a copy that has a start, so that frames tell calls apart. */
static struct error *roster__stays_in_calls(const struct roster *roster, bool *ret)
{
	SCOPED(hashmap) struct hashmap starts = {};

	*ret = true;
	vec__for_each(item, roster) {
		*ret &= item->site->frame != NULL;
		if (item->duty->kind == DUTY_START)
			TRY(hashmap__set(&starts, item->site->instance, (void *)item->site));
	}
	vec__for_each(item, roster) {
		const struct plan_site *end = item->site,
				       *start = hashmap__get(&starts, end->instance);

		if (item->duty->kind == DUTY_END)
			*ret &= start && start->role != ROLE_EXIT &&
				(end->role == ROLE_EXIT || end->source.line > start->source.line ||
				 (start->role == ROLE_ENTRY && end->role == ROLE_LINE));
	}
	return NULL;
}

static struct error *roster__pair_points(struct roster *roster, const struct summary *summary)
{
	bool by_value = summary->operands.len > summary->nr_keys;
	bool all_user = true, all_go = true, stays_in_calls;
	enum pairing pairing = PAIR_BY_THREAD;
	struct doubt of_ends = {};

	TRY(roster__stays_in_calls(roster, &stays_in_calls));
	vec__for_each(item, roster) {
		all_user &= item->probe->binary->kind == DSO_USER;
		all_go &= item->site->goroutine != NULL;
		if (item->duty->kind == DUTY_END)
			doubt__add(&of_ends, item->probe->doubt);
	}
	if (by_value)
		pairing = all_user ? PAIR_BY_VALUE_IN_PROCESS : PAIR_BY_VALUE;
	else if (stays_in_calls || all_go)
		pairing = stays_in_calls ? PAIR_BY_FRAME : PAIR_BY_GOROUTINE;
	vec__for_each(item, roster) {
		item->duty->pairing = pairing;
		item->duty->span = pairing == PAIR_BY_FRAME ? item->site->instance : 0;
		doubt__add(&item->duty->doubt, of_ends);
	}
	return NULL;
}

struct error *summary__assign_duties(const struct summary *summary, const struct plan *plan,
				     const struct filter *filter, struct arena *arena,
				     const struct duty **ret)
{
	SCOPED(vec) struct roster timed = {};
	size_t nr_sites = 0;
	struct duty *next;

	vec__for_each(probe, &plan->probes)
		nr_sites += probe->sites.len;
	TRY_ALLOC(*ret = next = arena__array(arena, struct duty, nr_sites));
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			struct duty *duty = next++;

			duty->kind = duty_kind__of(summary, probe, site);
			duty->doubt = probe->doubt;
			TRY(duty__find_operands(duty, summary, site, arena));
			if (!duty__is_timed(duty))
				continue;
			if (filter)
				TRY(filter__bind(filter, probe, site, arena, &duty->condition));
			TRY(vec__push(&timed, (struct assigned){ probe, site, duty }));
		}
	}
	if (!summary->is_timed)
		return NULL;
	return summary->has_end_points ? roster__pair_points(&timed, summary) :
					 roster__pair_calls(&timed, plan);
}
