/* How a function was compiled: its copies, checked against the machine code, and the calls left. */
#pragma once

#include "probe/finder.h"

/* The names are part of the JSON contract. */
#define COPY_CHECKS(X) X(BOUNDARY, "boundary") X(SYMBOL, "symbol") X(CALL_LINE, "call_line")

enum copy_check {
#define X(id, name) CHECK_##id,
	COPY_CHECKS(X)
#undef X
	NR_COPY_CHECKS
};

enum verdict {
	VERDICT_UNCHECKED,
	VERDICT_PASSED,
	VERDICT_FAILED,
};

struct check_result {
	enum verdict verdict;
	const char *why; /* it failed or could not be made; NULL if it does not apply */
};

struct checked_copy {
	struct plan_site site; /* where the DWARF says that it starts; the reason is its probes' */
	bool is_part;	       /* split off, and only continues calls */
	bool has_own_name;     /* its symbol is the function's name, with no suffix of a clone */
	uint32_t caller_line;  /* where the function that calls an inlined copy is declared */
	struct doubt doubt;    /* of the count of its calls */
	struct check_result checks[NR_COPY_CHECKS];
};

/* A call or tail call to a copy that is out of line. */
struct remaining_call {
	struct plan_site site; /* the instruction; its source is the caller's */
	const char *callee;
	bool to_part;
	uint32_t caller_line;
};

struct inlining {
	struct plan *plan; /* probes on the entries; its arena also holds the rest */
	VEC(struct checked_copy) copies;
	VEC(struct remaining_call) calls;
};

/* With options->in_caller, which must name some function, there may be no copy and no call. */
struct error *finder__inspect_inlining(struct finder *finder, const struct probe_spec *spec,
				       const struct finder_options *options, struct inlining **ret);
void inlining__delete(struct inlining *inlining);
DEFINE_SCOPED(inlining)

const char *copy_check__name(enum copy_check check);
bool checked_copy__has_failed(const struct checked_copy *copy);
