/* What verify has found, as text or JSON. */
#pragma once

#include "probe/report/inlining-diff.h"
#include "tools/dwprobe/cli.h"

struct copy_runs {
	uint64_t count;
	bool is_probed;
	enum refusal missing; /* why some of its entries, or all, were not counted */
	struct doubt doubt;   /* what the tracer adds to the copy's own */
};

struct inlining_totals {
	size_t nr_inlined, nr_bodies, nr_clones, nr_failed;
};

struct verification {
	const char *function;
	const struct inlining *inlining;
	struct inlining_totals totals;
	struct doubt doubt;   /* of the sum over the copies */
	const char *expected; /* or NULL */
	bool is_as_expected;
	const struct copy_runs *runs;		/* with --live, for each copy */
	const struct inlining_changes *changes; /* with --diff */
};

bool verification__passes(const struct verification *found);
struct error *verification__print(const struct verification *found, const struct cli *cli);
