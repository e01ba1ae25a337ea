/* The options of `trace` that ask for a summary, and the run that makes one. */
#pragma once

#include "tools/dwprobe/tracing.h"

struct summarising {
	bool count, latency, stack;
	struct string_list keys;
	const char *sum, *hist, *step, *end_spec, *pair_by;
	double slower_than, interval;
	uint64_t top, max_keys, max_hits;
};

extern const struct cli_option summarising_options[];

/* Fills a zeroed @summary. *is_wanted stays false if the options only ask for hits. */
struct error *summarising__parse(struct summarising *options, const struct cli *cli,
				 struct arena *arena, struct summary *summary, bool *is_wanted);
/* Runs the tracer, and prints the results. */
struct error *summarising__run(const struct summarising *options, struct cli *cli,
			       const struct tracing *tracing, const struct summary *summary,
			       struct tracer *tracer);
