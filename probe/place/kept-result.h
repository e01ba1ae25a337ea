/* Whether a function still computes its result, as its own code and its callers show. */
#pragma once

#include "probe/body/body.h"

/* False for a private function if no caller uses what it leaves in @reg: that may be anything. */
struct error *body__keeps_result(struct body *body, unsigned int reg, bool *ret);
/* The same by its own code alone, and the other way round. The body must have DWARF. */
struct error *body__may_lose_result(struct body *body, unsigned int reg, bool *ret);
