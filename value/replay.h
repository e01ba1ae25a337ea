/*
 * Tells which values along a straight run of instructions are the same, by running it on random
 * numbers. What is not known, such as a register at the start or the result of a division, gets a
 * number of its own, and all else is computed. Two values that come out equal in each trial are
 * equal; one that is the same in both trials is a constant.
 */
#pragma once

#include "flow/code.h"
#include "value/expr.h"

#define NR_TRIALS 2
#define NR_REPLAYED_REGS 32

struct sample {
	uint64_t in[NR_TRIALS];
};

struct replay_store {
	struct sample addr, value;
	uint32_t size;		 /* 0 if the instruction has no store that is understood */
	const struct expr *from; /* the value, before the instruction; NULL if it is not known */
};

struct replay_step {
	const struct insn *insn;
	struct sample regs[NR_REPLAYED_REGS]; /* before the instruction */
	uint64_t regs_written, regs_read;
	struct replay_store store;
	bool updates_memory; /* it computes what it stores from what was there */
	bool may_store_anywhere;
};

/* The last step has no instruction: it is the state after them all. */
struct replay {
	const struct code *code;
	struct arena *arena;
	VEC(struct replay_step) steps;
};

struct error *replay__init(struct replay *replay, const struct code *code, struct arena *arena);
void replay__cleanup(struct replay *replay);
struct error *replay__run(struct replay *replay, const struct insn *insn);
/* Of a wide load or a list of pieces, this gives an unknown. */
struct sample replay__evaluate(const struct replay *replay, size_t step, const struct expr *expr);

/* These look at the low @size bytes. */
bool sample__is_constant(struct sample sample, uint32_t size);
bool sample__equal(struct sample a, struct sample b, uint32_t size);
/* Whether @a lies a constant above @b. */
bool sample__distance(struct sample a, struct sample b, uint32_t size, int64_t *ret);
bool replay_store__overlaps(const struct replay_store *store, struct sample addr, uint32_t size);
