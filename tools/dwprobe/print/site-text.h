/* How reports and diagnostics speak of a plan. */
#pragma once

#include "lib/json.h"
#include "probe/plan/plan.h"

/* Appends "symbol+offset", or the address where there is no symbol. */
void site__format_address(const struct plan_site *site, struct strbuf *out);
/* Appends the "site" object of a hit. */
void site__write_brief_json(const struct plan_site *site, struct json out);
/* Appends "file:line", and for an inlined copy where it was called. The text is not escaped. */
void site__format_source(const struct plan_site *site, struct strbuf *out);
/* Adds the keys "function", "file" and "line", without braces. */
void source_frame__write_json(const struct source_frame *source, struct json out);
/* Adds the keys that say where a site is, as in a plan. */
void site__write_address_json(const struct plan_site *site, struct json object);
/* How many probes, from number @first on, come from one spec. */
size_t plan__probes_of_spec(const struct plan *plan, size_t first);
