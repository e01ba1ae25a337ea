/* DWARF's stack machine, with exprs on its stack. Private to dwarf/. */
#pragma once

#include "dwarf/location/evaluate.h"
#include "dwarf/location/opcode.h"

#define STACK_SIZE 32
/* Bounds loops, and the paths that conditions on unknown values multiply. */
#define MAX_EXPRESSION_STEPS 2000

/* What all the paths through one expression share. */
struct evaluation {
	const struct moment *moment;
	struct unit *unit;
	unsigned int steps_left;
	bool asks_nobody; /* it is a caller's already */
	enum found_by found_by;
	struct error *err;
	bool is_wide; /* it gives a variable of 64 bits */
};

struct base_type {
	uint8_t size; /* 0 for DWARF's generic type */
	bool is_signed;
	bool is_float;
};

enum width {
	WIDTH_NARROW = 1, /* 32 bits or fewer */
	WIDTH_WIDE = 2,
};

/* What a number of the generic type is made of, by operations that keep its width. */
struct operand_sources {
	uint64_t regs, entry_regs;
	unsigned int widths; /* of the loads: a set of enum width */
};

/* An integer of a narrow type is kept extended to 64 bits. */
struct operand_value {
	const struct expr *expr;
	struct base_type type;
	struct operand_sources sources;
};

struct machine {
	struct evaluation *evaluation;
	struct bytes program;
	struct reader reader;
	struct operand_value stack[STACK_SIZE];
	size_t depth;
	unsigned int nesting;
	bool at_entry; /* inside DW_OP_entry_value */
	bool done;
	struct location result;
};

static inline struct arena *machine__arena(const struct machine *machine)
{
	return machine->evaluation->moment->arena;
}

static inline bool moment__is_in_lead_in(const struct moment *moment)
{
	return moment->body && addr_range__contains(moment->body->lead_in, moment->instant.addr);
}

static inline bool moment__is_at_entry(const struct moment *moment)
{
	return moment__is_in_lead_in(moment) ||
	       (moment->body && moment->body->entry.v == moment->instant.addr.v);
}

/* Among the first nops, all is as it will be after them. */
static inline struct instant moment__described_instant(const struct moment *moment)
{
	return moment__is_in_lead_in(moment) ? (struct instant){ moment->body->lead_in.end, 0, 0 } :
					       moment->instant;
}

/* @program has no piece operation. A failure that is not the DWARF's goes to evaluation->err. */
struct location evaluation__run(struct evaluation *evaluation, struct bytes program);

/* The first result counts, so an operation need not stop after a failure. */
void machine__give_up(struct machine *machine, enum unavailable reason);
/* Takes over @err, and returns whether there was none. */
bool machine__check(struct machine *machine, struct error *err);
