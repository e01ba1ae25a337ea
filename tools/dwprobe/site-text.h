/* How reports and diagnostics speak of a plan. */
#pragma once

#include "probe/plan.h"

/* Appends "symbol+offset", or the address where there is no symbol. */
void site__format_place(const struct plan_site *site, struct strbuf *out);
/* How many probes, from number @first on, come from one spec. */
size_t plan__probes_of_spec(const struct plan *plan, size_t first);
