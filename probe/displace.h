/* Carries values across an instruction, for a probe that cannot stand where its event happens. */
#pragma once

#include "dso/code.h"
#include "probe/plan.h"

enum direction {
	BACKWARDS, /* the value is known after the instruction, and wanted before it */
	FORWARDS,
};

/* *@expr becomes NULL if the value cannot be had on the other side. */
struct error *expr__carry(const struct expr **expr, const struct code *code,
			  const struct insn *insn, enum direction direction, struct arena *arena);
/* The same; a value that is lost becomes UNAVAIL_DISPLACED, and sets *@lost. */
struct error *plan_arg__carry(struct plan_arg *arg, const struct code *code,
			      const struct insn *insn, enum direction direction,
			      struct arena *arena, bool *lost);

/* What is not 0 when the conditional branch @insn is taken, or is not. */
const struct expr *branch__guard(const struct code *code, const struct insn *insn, bool taken,
				 struct arena *arena);
