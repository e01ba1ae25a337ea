/* What `trace` prints at the end instead of hits. */
#pragma once

#include "tools/dwprobe/cli.h"
#include "trace/calls/latency.h"
#include "trace/tracer.h"

struct error *print_counts(struct cli *cli, const struct plan *plan, const struct tracer *tracer);
struct error *print_latency(struct cli *cli, const struct latency *latency,
			    const struct tracer *tracer);
