/* What is known of registers and memory at one instruction, and how instructions change that. */
#pragma once

#include "flow/build/values.h"

#define NR_TRACED_REGS 32
#define NR_CELLS 12

/* A place in memory whose contents are known. */
struct traced_cell {
	uint64_t offset;
	uint32_t base; /* an unknown; 0 for a fixed address */
	uint8_t size;  /* 0 if unused */
	struct traced_number value;
};

struct traced_state {
	struct traced_number regs[NR_TRACED_REGS];
	struct traced_cell cells[NR_CELLS];
	/* The flags hold the comparison of this with @bound, unless its scale is 0. */
	struct traced_number compared;
	uint64_t bound;
	uint8_t next_cell;
	bool is_reached;
};

/* Makes a zeroed state that of a function's first instruction. */
void traced_state__enter(struct traced_state *state, const struct arch *arch);
/* Runs instruction number @index. */
void traced_state__step(struct traced_state *state, const struct code *code, size_t index,
			const struct operation *op);
/* Applies the bound that the branch number @index proves on one of its edges, if any. */
void traced_state__branch(struct traced_state *state, size_t index, enum operation_kind branch,
			  bool is_taken);
/* Returns whether @into changed. @place is a number that no other join, and no instruction, has. */
bool traced_state__merge(struct traced_state *into, const struct traced_state *from, size_t place);
/* Fills in @jump from the state before it. */
void traced_state__describe(const struct traced_state *state, const struct code *code,
			    const struct operation *op, struct jump_facts *jump);
