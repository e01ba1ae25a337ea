/* What each site does for a summary. Both ways of computing one go by this. */
#pragma once

#include "trace/summary/summary.h"

enum duty_kind {
	DUTY_NONE,
	DUTY_COUNT,
	DUTY_START,
	DUTY_END,
};

/* What the start and the end of one span have in common. */
enum pairing {
	PAIR_BY_FRAME,
	PAIR_BY_THREAD,
	PAIR_BY_GOROUTINE,
	PAIR_BY_VALUE,
	PAIR_BY_VALUE_IN_PROCESS,
};

struct duty {
	enum duty_kind kind;
	const struct plan_arg **keys;  /* one for each; NULL for those that it does not provide */
	const struct plan_arg *number; /* the amount, or what it is paired by; or NULL */
	unsigned int facts;	       /* a bit for each other enum key_kind that it provides */

	enum pairing pairing;
	uint32_t span; /* a start pairs only with an end that has the same */
	bool nests;    /* a second start lies within the first. Otherwise it takes its place */
	/* The filter, for a span. A start that fails it must still take up its end. */
	const struct condition *condition;
	struct doubt doubt; /* of its probe and, for a start, of the ends */
};

enum duty_kind duty_kind__of(const struct summary *summary, const struct plan_probe *probe,
			     const struct plan_site *site);

/* Gives one for each site of @plan, by the site's number. @filter may be NULL. */
struct error *summary__assign_duties(const struct summary *summary, const struct plan *plan,
				     const struct filter *filter, struct arena *arena,
				     const struct duty **ret);

static inline bool duty__is_timed(const struct duty *duty)
{
	return duty && (duty->kind == DUTY_START || duty->kind == DUTY_END);
}

static inline bool duty__provides(const struct duty *duty, enum key_kind kind)
{
	return duty->facts & 1u << kind;
}

static inline bool plan_arg__is_signed(const struct plan_arg *arg)
{
	return value_style__is_signed(plan_arg__style(arg));
}
