/* Exact counts for an annotation, from a probe in each basic block that it needs. */
#pragma once

#include "annotate/annotation.h"

struct executions;

/* Adds an event to @annotation, which must outlive the result. */
struct error *executions__new(struct annotation *annotation, struct executions **ret);
void executions__delete(struct executions *executions);
DEFINE_SCOPED(executions)

/* What to trace. */
const struct plan *executions__plan(const struct executions *executions);
/* ERR_REFUSED if the plan has no site. */
struct error *executions__check(const struct plan *plan);
/* Call it once a tracer has marked in the plan what it cannot do. Fails if no site is left. */
struct error *executions__bind(struct executions *executions, const struct plan *traced);

/* The hits so far of the site with this number; see struct hit. */
typedef uint64_t site_counter(const void *data, size_t site_number);
/* Replaces the event's counts. annotation__calc_percent() is left to the caller. */
struct error *executions__update(struct executions *executions, site_counter *counter,
				 const void *data);
