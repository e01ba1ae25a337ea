/* What the files that gather evidence share. */
#pragma once

#include "probe/evidence/evidence.h"

/* The views of a block's first address at which a jump may land, from the likeliest to the last. */
struct landing {
	uint32_t first, last;
};

struct span_of_block {
	uint32_t number;
	uint32_t head, tail; /* its stations; those of its edges come just before the head */
	bool lacks_start,
		lacks_end;	  /* of a long block, only the part around the copy is surveyed */
	struct landing *landings; /* for each of its preds; NULL if all pass every row */
};

/* NULL if the block is not part of the survey. */
struct span_of_block *survey__block(const struct survey *survey, uint32_t number);

static inline bool station__is_ours(const struct station *station)
{
	return station->whose == WHOSE_OWN || station->whose == WHOSE_INNER;
}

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
