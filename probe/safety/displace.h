/* Carries values across an instruction, for a probe that cannot stand where its event happens. */
#pragma once

#include "probe/plan/plan.h"
#include "value/step.h"

/* See expr__carry(). A value that is lost becomes UNAVAIL_DISPLACED, and sets *@lost. */
struct error *plan_arg__carry(struct plan_arg *arg, const struct code *code,
			      const struct insn *insn, enum direction direction,
			      struct arena *arena, bool *lost);

/* At a tail call, a value that the callee may change can only be read after it. */
void plan_arg__await_callee(struct plan_arg *arg, const struct arch *arch);
/* Why such a value is missing if the callee's return is not seen. */
enum unavailable expr__why_awaited(const struct expr *value, const struct arch *arch);
