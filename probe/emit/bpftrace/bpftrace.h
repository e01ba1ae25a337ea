/* A plan as a script that bpftrace 0.17 runs. */
#pragma once

#include "lib/reporter.h"
#include "probe/plan/plan.h"

/*
 * Each hit prints "GROUP:EVENT COMM-TID NAME=VALUE...". *nr_left_out counts the values that the
 * plan has and the script cannot show; @reporter hears their names.
 */
struct error *plan__format_bpftrace(const struct plan *plan, const struct reporter *reporter,
				    struct strbuf *out, size_t *nr_left_out);
