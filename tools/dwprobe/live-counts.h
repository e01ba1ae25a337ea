/* `annotate --live`: counts each block of a function for as long as the trace runs. */
#pragma once

#include "annotate/counts/executions.h"
#include "tools/dwprobe/tracing.h"
#include "tools/dwprobe/tui/browser.h"

struct live_counts {
	struct cli *cli;
	const struct tracing *tracing;
	struct annotation *annotation;
	struct browser *browser; /* if set, it is kept up to date and can end the run */

	struct executions *executions;
	struct tracer *tracer;
	uint64_t updated_ns;
	bool quit;
};

/* Everything that can fail before a probe is placed. */
struct error *live_counts__prepare(struct live_counts *live);
/* Afterwards the probes are gone, and the annotation has its final counts and percentages. */
struct error *live_counts__run(struct live_counts *live);
/* Also serves SCOPED(live_counts). */
void live_counts__cleanup(struct live_counts *live);
