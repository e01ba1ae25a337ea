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

static inline bool moment__is_at_entry(const struct moment *moment)
{
	return moment->body && moment->body->entry.v == moment->point.addr.v;
}

/* @program has no piece operation. A failure that is not the DWARF's goes to evaluation->err. */
struct location evaluation__run(struct evaluation *evaluation, struct bytes program);
