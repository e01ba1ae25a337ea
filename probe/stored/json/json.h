/* A plan as JSON, written and read back whole. Documentation/formats.md describes the format. */
#pragma once

#include <stdio.h>

#include "lib/json.h"
#include "probe/plan/plan.h"

/* The highest. A plan that needs nothing of it has a lower one. */
#define PLAN_VERSION 2
#define PLAN_MAX_FILE_SIZE (64 << 20)

struct error *plan__write_json(const struct plan *plan, FILE *out);
/* The keys of a site that say which copy it is in: "kind" to "inlined_at". */
void site__write_source_json(const struct plan_site *site, struct json out);

/*
 * Trusts nothing in @text: what comes out is as well-formed as what the finder makes. Whether it
 * fits a binary is for plan__check() to say.
 */
struct error *plan__parse_json(const char *text, size_t len, struct plan **ret);
