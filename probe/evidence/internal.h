/* What the files that gather evidence share. */
#pragma once

#include "probe/evidence/entry-rows.h"
#include "probe/evidence/evidence.h"

/* The views of a block's first address at which a jump may land, from the likeliest to the last. */
struct landing {
	uint32_t first, last;
};

struct span_of_block {
	uint32_t number;
	uint32_t head, tail;	  /* its stations; those of its edges come just before the head */
	struct landing *landings; /* for each of its preds; NULL if all pass every row */
};

/* NULL if the block is not part of the survey. */
struct span_of_block *survey__block(const struct survey *survey, uint32_t number);

/* A register may be spilled to the stack anywhere. */
static inline bool effects__store_off_stack(const struct insn_effects *effects,
					    const struct arch *arch)
{
	return effects->writes_memory && !(effects->store.known && effects->store.base == arch->sp);
}

static inline bool station__is_ours(const struct station *station)
{
	return station->whose == WHOSE_OWN || station->whose == WHOSE_INNER;
}

/* excerpt.c */

/*
 * Fills @insns with the numbers of those in @block that the survey needs, in order. A long block
 * may hold thousands of copies, and of the others' code each needs only what lies next to its own.
 */
struct error *survey__excerpt(const struct survey *survey, const struct block *block,
			      const struct instant_list *entries, struct node_list *insns);

/* landing.c */
struct error *survey__find_landings(struct survey *survey, struct span_of_block *block);

/* reading.c and ways.c */

/* What it costs to pass a statement unseen. */
enum {
	COST_DOUBT = 1, /* a test that has no branch, or a macro that may jump */
	COST_SIGN = 4,	/* a row or a branch, which is gone where a jump was threaded */
	COST_CALL = 12, /* a call or a store, which is gone only where code was merged */
	MAX_COST = 24,	/* more than this, and the source has no such way */
	NO_WAY = 255,
};

/* Finds the outline and each station's statement. The survey has no graph as yet. */
struct error *survey__read_source(struct survey *survey, size_t nr_stations);
bool survey__is_source_sign(const struct survey *survey, const struct station *station);
/* How unlikely it is that the source goes from one sign to the other with none between. */
unsigned int survey__cost(struct survey *survey, const struct station *from,
			  const struct station *to);

/* loops.c */
struct error *event__doubt_source_loops(struct event *event, struct doubt *doubt);
struct error *survey__doubt_code_loop(struct survey *survey, uint32_t node, struct doubt *doubt);
