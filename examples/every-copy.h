/* What every-copy.c and its BPF program share. */
#pragma once

#include <linux/types.h>

#define MAX_VALUES 6
#define MAX_STEPS 32 /* a power of two */

enum step_kind {
	STEP_CONSTANT,
	STEP_REGISTER, /* the constant is its offset in the context */
	STEP_LOAD_KERNEL,
	STEP_LOAD_USER, /* size bytes at operand 0 plus the constant */
	STEP_BITS,	/* size bits of operand 0, from the constant up */
	STEP_SIGNED_BITS,
	STEP_COND,
	STEP_ADD,
	STEP_SUB,
	STEP_MUL,
	STEP_AND,
	STEP_OR,
	STEP_XOR,
	STEP_SHL,
	STEP_SHR,
	STEP_SAR,
	STEP_EQ,
	STEP_NE,
	STEP_SLT,
	STEP_SLE,
	STEP_ULT,
	STEP_ULE,
};

/* A node of an expression. Its operands are the indexes of earlier steps. */
struct step {
	__u64 constant;
	__u8 kind, size;
	__u8 operands[3];
};

/* How to compute one number, which is the result of the last step. */
struct recipe {
	__u32 nr_steps;
	struct step steps[MAX_STEPS];
};

/* Where a loop comes back to a function's first instruction, the jump back leaves a note. */
enum action {
	ACTION_HIT,
	ACTION_LEAVE_NOTE,
	ACTION_HIT_UNLESS_NOTED,
};

/* The map "recipes" has one for each site. A probe's cookie is the site's index. */
struct site_recipes {
	__u32 action;
	__u64 function; /* with the thread and call_key, it tells one note from another */
	struct recipe guard, call_key, values[MAX_VALUES];
};

struct hit {
	__u64 values[MAX_VALUES];
	__u32 site;
	__u32 faults; /* a bit for each value that could not be read */
	char comm[16];
};
