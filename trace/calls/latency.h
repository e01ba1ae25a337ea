/* How long calls take: pairs each exit with the last entry of the same copy in the same frame. */
#pragma once

#include "trace/filter/filter.h"

#define LATENCY_BUCKETS 64

struct histogram {
	const struct plan_probe *probe; /* of the entries */
	struct doubt doubt;		/* of those and of their exits */
	/* Number N counts the calls from 2^N ns up to twice that; the first also those of 0 ns. */
	uint64_t buckets[LATENCY_BUCKETS];
	uint64_t count, total_ns, min_ns, max_ns;
	uint64_t nr_entries, nr_paired; /* whatever the filter says */
};

struct latency;

/* A call counts if its entry and its exit both pass @filter, which may be NULL. */
struct error *latency__new(const struct plan *plan, const struct filter *filter,
			   struct latency **ret);
void latency__delete(struct latency *latency);
DEFINE_SCOPED(latency)

/* A hit_sink for a tracer with frames and without a filter: a dropped entry would upset the pairs.
 */
struct error *latency__add(void *data, const struct hit *hit);
/* After lost records: the calls under way stay unpaired, since the next exit may be another's. */
struct error *latency__interrupt(void *data);
/* One for each probe that has entry sites. */
const struct histogram *latency__histograms(const struct latency *latency, size_t *count);
