/*
 * Which test chose the value that a call returned.
 *
 * The probes leave a trail: the nodes that the call passed, and the registers at each. Running the
 * instructions along it again tells where each value was made (rerun.c). In
 *
 *	err = -EINVAL;  if (!len) goto out;  ...  out: if (locked) unlock();  return err;
 *
 * the result was made before any test. So the branches are asked from the last to the first
 * whether every way on from them would have returned the same (prospect.c). At "locked" it would,
 * and at "!len" it would not: that is the decision. blame.c finds its line, and compared.c the
 * values that it tested.
 */
#pragma once

#include "probe/path/path-plan.h"

struct trail_step {
	const struct path_copy *copy;
	uint32_t node;
	bool follows_gap;
	bool is_seen; /* by its probe; otherwise it was inferred, and has none of the rest */
	bool has_peeked;
	uint64_t time_ns, peeked;
	uint64_t regs[MAX_PROBED_REGS]; /* as arch.regs lists them */
	uint64_t lacking;		/* a bit for each of those that is not known */
};

/* A zeroed one is ready. A long one keeps only its end. */
struct trail {
	VEC(struct trail_step) steps;
	size_t nr_dropped;
	bool ends_in_gap;
	uint64_t end_ns; /* a time after its end, if no step has one; otherwise 0 */
};

struct error *trail__add(struct trail *trail, const struct path_copy *copy, uint32_t node);

struct spot {
	enum {
		SPOT_NONE,
		SPOT_REG,
		SPOT_MEMORY,
	} kind;
	uint64_t at; /* the register's number, or the address */
};

#define AT_THE_END UINT32_MAX

/* A value whose source is wanted. Times count the instructions along the trail. */
struct lead {
	struct spot spot;
	uint32_t time; /* of the call that it was passed to, or AT_THE_END */
	uint8_t size;
	bool has_number;
	uint64_t number;
	bool is_failure;
};

bool lead__is_errno(const struct lead *lead);

/* A call that was made along the trail. */
struct callout {
	uint32_t time;
	struct dso *dso;
	struct elf_addr site;
	bool is_tail_call;
	struct elf_addr target;	 /* if it is known to be in @dso; or 0 */
	const char *import;	 /* or else, its name */
	struct run_addr pointer; /* or else, if not 0, where it was */
	uint64_t entry_sp;	 /* in the callee; 0 if unknown */
	uint64_t after_ns, before_ns;
	struct trail_step entry; /* only the registers that the callee started with */
	struct lead lead;	 /* what it gave, as the callee's own trail would show that */
};

/* Why no line can be named. The names are part of the JSON contract. */
#define UNDECIDED_REASONS(X)                                                                      \
	X(GAP, "gap", "a gap in the path may hide the decision")                                  \
	X(NO_TEST, "no-test", "no test chose the result")                                         \
	X(PASSED, "passed-in", "the result is a value that the caller passed in")                 \
	X(MEMORY, "from-memory", "the result was read from memory that other code had written")   \
	X(COMPUTED, "computed", "the result was computed from other values")                      \
	X(MERGED, "merged-tests", "the compiler has made one test out of those of several lines") \
	X(NO_LINE, "no-line", "the compiler has given the deciding instruction no line")

enum undecided {
	UNDECIDED_NOT,
#define X(id, name, description) UNDECIDED_##id,
	UNDECIDED_REASONS(X)
#undef X
};

const char *undecided__name(enum undecided reason);
const char *undecided__describe(enum undecided reason);

struct quoted_line {
	struct source_frame source;
	const char *text; /* NULL without the source */
};

struct compared_value {
	const char *name; /* "len", "file->f_mode" */
	struct value_style style;
	uint64_t number;
};

struct decision {
	enum undecided undecided;
	/*
	 * The test, or the call that gave the value, and then the inlined calls that led there.
	 * If it is undecided, where the value was read or computed, or the constant set; or none.
	 */
	const struct quoted_line *lines;
	size_t nr_lines;
	size_t step; /* on the trail */
	bool is_call;
	const char *callee; /* that gave the value, or whose result was tested; NULL if unknown */

	const struct quoted_line *candidates; /* with UNDECIDED_MERGED */
	size_t nr_candidates;

	const struct compared_value *values;
	size_t nr_values;
	bool has_operands; /* of the machine's comparison */
	int64_t operands[2];

	/*
	 * Where to look further: the call that gave the value; one whose failure the test saw; or,
	 * with UNDECIDED_MEMORY, one that may have stored it.
	 */
	bool has_callout;
	struct callout callout;
	struct spot input; /* with UNDECIDED_PASSED or _MEMORY: where the caller may have left it */
};

/* Keeps what it learns about code, so that many calls cost little. A zeroed one is ready. */
struct decider {
	struct hashmap meanings, holders; /* by instruction */
	struct hashmap sources;		  /* by path */
	struct hashmap outlines;	  /* by instance */
	struct arena arena;
};

void decider__cleanup(struct decider *decider);

/* Whether the result of @copy is one number in the usual register, as a lead needs it. */
bool path_copy__has_plain_result(const struct path_copy *copy);
/* @result may be unavailable. */
struct lead lead__of_result(const struct path_copy *copy, const struct hit_value *result);

/* The parts of a decision live in @arena, or as long as the decider and the finder. */
struct error *decider__trace_back(struct decider *decider, const struct trail *trail,
				  const struct lead *lead, struct arena *arena,
				  struct decision *ret);
/* For a call without such a result: describes the branch that ends step number @step. */
struct error *decider__describe_branch(struct decider *decider, const struct trail *trail,
				       size_t step, struct arena *arena, struct decision *ret);

/* A way that a call may have taken. */
struct guess {
	struct trail trail;
	struct decision decision;
};

struct guess_list {
	VEC_FIELDS(struct guess);
	bool is_certain; /* of the one that it has, as far as its decision */
};

/*
 * For a function that takes no probes, which @callout has called. If its arguments alone lead to a
 * decision, gives that. Otherwise gives one for each call that could have handed it the result.
 * The trails live in @arena.
 */
struct error *decider__guess(struct decider *decider, const struct path_copy *copy,
			     const struct callout *callout, struct arena *arena,
			     struct guess_list *list);
