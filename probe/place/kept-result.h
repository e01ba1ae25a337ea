/* Whether a function still computes its result, as its own code and its callers show. */
#pragma once

#include "probe/body/body.h"

/* False for a private function whose result no caller uses: it may no longer be computed. */
struct error *body__keeps_result(struct body *body, bool *ret);
