/*
 * A call that leaves by a tail call ends when its last callee returns. This finds the probes that
 * follow it there, from the machine code alone, so that it also serves a stored plan.
 *
 * A tail call keeps the frame, so the tracer keeps a state for the frame: the calls that wait in
 * it, and the function that is being jumped to. With
 *
 *   f: jmp g        g: je 1f; ret; 1: jmp *%rax
 *
 * the exit of f waits, and a JUMP step announces g. The ENTER step of g finds itself announced.
 * Otherwise g was called afresh, and a state that it finds is one that an exception left behind.
 * The RETURN step ends the calls that wait. So does the LEAVE step at the jump that cannot be
 * followed, but without the values that had to wait for the return.
 */
#pragma once

#include "probe/plan/plan.h"

enum step_kind {
	STEP_ENTER,
	STEP_JUMP,
	STEP_LEAVE,
	STEP_RETURN,
};

struct tail_step {
	enum step_kind kind;
	uint32_t chain;	   /* as plan_site.tail_chain */
	uint32_t function; /* that is entered or jumped to; counts from 1 in each chain */
	bool is_unbound; /* the dynamic linker has yet to choose the callee, and may take another */
	uint32_t rank;	 /* the calls of a chain with a lower one are the inner ones */
	const struct plan_probe *probe;
	struct plan_site site; /* a companion, with its place, guard and frame */
};

/* All that the tail calls of one function lead to. */
struct tail_chain {
	bool is_cyclic; /* that includes the function, so several of its calls may wait at once */
};

struct tail_calls {
	VEC(struct tail_chain) chains;
	VEC(struct tail_step) steps;
};

/* Fills a zeroed one. Each site that it follows gets its tail_chain, and the values that waited. */
struct error *tail_calls__follow(struct tail_calls *calls, struct plan *plan);
void tail_calls__cleanup(struct tail_calls *calls);
