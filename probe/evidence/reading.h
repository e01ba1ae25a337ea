/* What the outline of a copy's source makes of its stations, and the ways through that source. */
#pragma once

#include "probe/evidence/internal.h"

#define MAX_EVENTS 2

struct statement_facts {
	uint8_t cost, run_cost;
	bool has_sign, has_own_row, has_call, is_recursion;
	uint32_t first_sign; /* a list, by next_sign */
	uint32_t twin;	  /* the next statement with the same text and no sign, or NO_STATEMENT */
	uint32_t sibling; /* the same, of those whose runs end where its own does */
	uint32_t run_end; /* the statement after the last of its run */
};

/* A step from sign to sign that the source does not have. */
struct crossing {
	uint32_t from, to;
};

/* The cheapest ways from one statement, or to it. */
struct search {
	uint32_t start, first, last; /* and the event that it counts */
	bool is_cut_out;
	unsigned int limit; /* it knows of all that cost less; 0 if it is not to be used again */
	uint32_t number;
	struct arrival {
		uint32_t search;	       /* the number for which the costs hold */
		uint8_t costs[MAX_EVENTS + 1]; /* of the way here, by the number of events on it */
	} * arrivals;			       /* by statement */
	uint32_t *reached;
	size_t nr_reached;
};

struct reading {
	struct statement_facts *statements;
	uint32_t *next_sign; /* by station; 0 ends a list */
	struct search latest;
	struct search
		wide; /* one that came far, as from a switch, and is likely to be needed again */
	bool *is_near_entry;		  /* by statement, once it is asked for */
	const struct crossing *crossings; /* NULL until they are asked for */
	size_t nr_crossings;
};

/* ways.c */

/* The cost for each number of events, and whether it is a twin of @to that is cheapest. */
struct ways {
	uint8_t costs[MAX_EVENTS + 1];
	uint8_t least, least_to_twin;
};

/*
 * In blurred code the signs of one run come in any order, so the run counts as one statement: its
 * first. An event that is cut out parts its run in three.
 */
uint32_t event__piece_of(const struct event *event, uint32_t statement);
bool event__holds(const struct event *event, uint32_t statement);
/* Fills reading.latest with the ways that cost less than @limit. */
struct error *event__search(const struct event *event, uint32_t start, bool backwards,
			    unsigned int limit);
/* Unless @with_dear, a cost that is COST_SIGN or more above the least may be too high. */
struct ways event__ways(const struct event *event, const struct station *from,
			const struct station *to, bool with_dear);

static inline bool search__reaches(const struct search *search, uint32_t statement)
{
	return search->arrivals[statement].search == search->number;
}

/* by-source.c */

/* Whether the event is the sure next thing after the statement. */
bool event__follows(const struct event *event, uint32_t statement);

/* crossings.c */
struct error *event__doubt_crossings(struct event *event, struct doubt *doubt);
