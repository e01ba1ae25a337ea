/* The way that one call took through a function's source. */
#pragma once

#include "probe/decide/decision.h"
#include "trace/hit.h"

/* Why a stretch of a path is not known. The names are part of the JSON contract. */
#define GAP_REASONS(X)                                                                             \
	X(UNPROBED, "unprobed", "blocks that cannot be probed allow more than one way")            \
	X(SHARED, "shared-code", "the inlined copy goes on in code that other paths share")        \
	X(NO_START, "start-not-seen", "the start of the call was not seen")                        \
	X(NO_END, "end-not-seen", "the call was left by a jump or exception, or is still running") \
	X(NO_WAY, "unexplained", "the flow graph has no way between these lines")                  \
	X(LOST, "lost", "records were lost")                                                       \
	X(TOO_LONG, "too-long", "the middle of a very long path is left out")

enum gap_reason {
	GAP_NONE,
#define X(id, name, description) GAP_##id,
	GAP_REASONS(X)
#undef X
};

const char *gap_reason__name(enum gap_reason reason);
const char *gap_reason__describe(enum gap_reason reason);

/* A line, or a gap. */
struct path_item {
	struct source_line source;
	enum gap_reason gap;
};

struct call_path {
	const struct path_copy *copy;
	/* The call's first hit, on the copy's model site: it has the spec's values. */
	struct hit start;
	VEC(struct path_item) items;
	size_t nr_certain; /* the items after these may not have run if the end is not seen */
	uint64_t frame;	   /* see probe/args/call-frame.h; 0 if unknown */
	struct trail trail;
	/*
	 * The step, from 1, that ends in the last branch which is no clean-up; 0 if there was none.
	 */
	size_t last_choice;
	bool hides_choice;	 /* a later one may not have been seen */
	struct hit_value result; /* as copy->result */
	bool never_returns;	 /* it ended in a throw, an exit or the like */
	struct arena arena;
};

/* @hit is the first that was seen of the call. */
struct error *call_path__new(const struct path_copy *copy, const struct hit *hit, bool is_start,
			     struct call_path **ret);
void call_path__delete(struct call_path *call);
DEFINE_SCOPED(call_path)

struct error *call_path__add_gap(struct call_path *call, enum gap_reason reason);
/* Adds the node numbered @to in @copy, to which control has come from that numbered @from. */
struct error *call_path__enter(struct call_path *call, const struct path_copy *copy, uint32_t to,
			       uint32_t from);
/* Takes the registers and the peek of the latest node from @hit. */
void call_path__take_state(struct call_path *call, const struct hit *hit);
/* Takes $retval from @hit, if that has it. */
struct error *call_path__take_result(struct call_path *call, const struct hit *hit);
/* For a plain result that became known in another way. */
struct error *call_path__set_result(struct call_path *call, uint64_t number);
/* By its result where that is a plain number, and otherwise by its last choice. */
struct error *call_path__decide(const struct call_path *call, struct decider *decider,
				struct arena *arena, struct decision *ret);
