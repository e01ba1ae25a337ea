/*
 * Counting an event on a graph, with no knowledge of compilers or instructions.
 *
 * Some nodes are signs: what they stand for in the source is known. The evidence says how often the
 * event happens between one sign and the next. The solver chooses nodes to probe, and the checker
 * tells whether some probes fire once for each event.
 */
#pragma once

#include "lib/graph.h"

/* How often the event happens on the way. The three differ where the evidence is a guess. */
struct tally {
	uint8_t least, likely, most;
};

enum probing {
	PROBING_NEVER,
	PROBING_DEAR, /* it needs a guard, or stands for another address */
	PROBING_CHEAP,
};

struct node_facts {
	bool is_sign;
	/* A sign by which the event and its firing may come in either order. */
	bool is_open;
	bool is_own; /* the event's own code, where a probe is best */
	enum probing probing;
};

struct route {
	struct graph *graph; /* it starts and ends at signs, or where control never goes on */
	/* Each way on which the event may happen starts or ends at one of these signs. */
	struct node_list focus;
	struct node_facts (*facts)(const struct route *route, uint32_t node);
	struct tally (*between)(struct route *route, uint32_t from,
				uint32_t to); /* may start a walk */
};

/* Appends the signs next to @node in one direction. *@is_cycle: a way without signs leads back. */
struct error *route__next_signs(struct route *route, uint32_t node, bool backwards,
				struct node_list *signs, bool *is_cycle);

/* A node to probe, for the events that happen on the way to @sign. */
struct choice {
	uint32_t node, sign;
};

struct choice_list {
	VEC_FIELDS(struct choice);
};

/* Fills an empty list. It leaves out the events that no node can stand for. */
struct error *route__solve(struct route *route, struct choice_list *choices);

struct verdict {
	bool too_few, too_many; /* on some way, the probes may fire so */
	bool gave_up;
	bool is_guess;		  /* the way of the witness is wrong only for all we know */
	struct node_list witness; /* the shortest such way, from sign to sign */
};

/*
 * Fills a zeroed verdict. A node of @probes fires as control comes to it, once for each time
 * listed.
 */
struct error *route__check(struct route *route, const struct node_list *probes,
			   struct verdict *ret);
/* Also serves SCOPED(verdict). */
void verdict__cleanup(struct verdict *verdict);
