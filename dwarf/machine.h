/* DWARF's stack machine, with exprs on its stack. Private to dwarf/. */
#pragma once

#include "dwarf/evaluate.h"

/* What all the paths through one expression share. */
struct evaluation {
	const struct moment *moment;
	struct unit *unit;
	unsigned int steps_left;
	struct error *err;
};

static inline bool moment__is_in_lead_in(const struct moment *moment)
{
	return moment->body && addr_range__contains(moment->body->lead_in, moment->point.addr);
}

static inline bool moment__is_at_entry(const struct moment *moment)
{
	return moment__is_in_lead_in(moment) ||
	       (moment->body && moment->body->entry.v == moment->point.addr.v);
}

/* Among the first nops, all is as it will be after them. */
static inline struct code_point moment__described_point(const struct moment *moment)
{
	return moment__is_in_lead_in(moment) ?
		       (struct code_point){ moment->body->lead_in.end, 0, 0 } :
		       moment->point;
}

/* @program has no piece operation. A failure that is not the DWARF's goes to evaluation->err. */
struct location evaluation__run(struct evaluation *evaluation, struct bytes program);
