/*
 * Follows a failing call down through its callees, to the test where the failure began.
 *
 * Only the first function is probed at the start. When one of its calls fails with what a callee
 * gave, that callee becomes the next level and gets probes of its own, which see it fail the next
 * time. All levels stay in place, so that a chain is made of the calls of one failure.
 */
#pragma once

#include "trace/calls/call-filter.h"
#include "trace/tracer.h"

/*
 * Why a chain ends in a callee that was not looked into. The names are part of the JSON contract.
 */
#define HALT_REASONS(X)                                                                          \
	X(NOT_REPEATED, "not-repeated", "the command ended before the callee had its probes")    \
	X(NOT_RECURRED, "not-recurred", "the failure did not come again once it had its probes") \
	X(UNKNOWN_CALLEE, "unknown-callee", "it is not known which function was called")         \
	X(NO_PROBES, "cannot-probe", "the callee cannot be probed")                              \
	X(UNSEEN, "call-not-seen", "the callee's probes do not show this call, or show several") \
	X(TOO_DEEP, "too-deep", "as many functions or blocks are probed as are allowed")

enum halt {
	HALT_NONE,
#define X(id, name, description) HALT_##id,
	HALT_REASONS(X)
#undef X
};

const char *halt__name(enum halt halt);
const char *halt__describe(enum halt halt);

struct chain_step {
	struct quoted_line line;
	const char *binary;
	bool is_inlined; /* into the step before */
};

struct chain {
	struct call_path *call;
	struct decision first;	      /* that of the call itself */
	VEC(struct chain_step) steps; /* from there down */
	/*
	 * That of the last step. It is the origin unless there is a halt, or it is undecided. But a
	 * constant that no test chose is an origin too.
	 */
	struct decision last;
	const char *function; /* whose call that is about */
	enum halt halt;
	const char *detail; /* of the halt, or NULL */

	const struct level *awaited; /* whose probes came too late for this call */
	struct elf_addr awaited_at;
	bool is_doubted; /* only that level can show whether the call failed */
	unsigned int run;
	struct arena arena;
};

static inline bool chain__has_origin(const struct chain *chain)
{
	return !chain->halt && chain->last.nr_lines &&
	       (!chain->last.undecided || chain->last.undecided == UNDECIDED_NO_TEST);
}

struct descent_options {
	struct finder *finder;
	struct target *target;
	const struct tracer *tracer; /* that of the first function, which the caller runs */
	struct call_filter *filter;  /* which calls fail; NULL for those that return an errno */
	bool repeats;		     /* the command may be run again */
	const int *cancel_fd;
	uint64_t max_chains; /* 0: no limit */
	struct error *(*take_chain)(void *data, const struct chain *chain);
	void *data;
};

struct descent_counts {
	uint64_t nr_failures, nr_chains;
	uint64_t nr_untested; /* calls whose result is not known */
	uint64_t nr_lost;     /* records of the lower levels */
};

struct descent;

/* Before the command starts. */
struct error *descent__new(const struct descent_options *options, struct descent **ret);
/* Removes the probes of the lower levels. */
void descent__delete(struct descent *descent);

/* Takes over a call of the first function. */
struct error *descent__add_call(struct descent *descent, struct call_path *taken);
/* These follow the steps of a session; see struct session_options. */
struct error *descent__start(struct descent *descent, pid_t command);
struct error *descent__keep_up(struct descent *descent, bool *done);
struct error *descent__end_workload(struct descent *descent, bool *again);
/* Gives the chains that are left, however far they have come. */
struct error *descent__finish(struct descent *descent);

struct descent_counts descent__counts(const struct descent *descent);
/* See tracer__overwritten_file(). */
const char *descent__overwritten_file(const struct descent *descent);
