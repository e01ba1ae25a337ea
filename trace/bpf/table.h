/*
 * A summary in the kernel, and how it is read back.
 *
 * The keys of a hit are a record like any other, with zeros for all that is no key. One map gives
 * each such record a number, its ID. So a cell, and a span under way, need only a word for keys of
 * any size. What finds no room in a map is added to its site's own cells, which are always there.
 */
#pragma once

#include "trace/bpf/record.h"

/* In place of an ID. 0 is that of a hit without keys. */
#define ID_NO_ROOM (-1)
#define ID_FILTERED (-2)
/* Keys that are one number below this need no map: their ID is the two together. */
#define ID_IS_KEY (UINT64_C(1) << 62)

/* A zeroed one is empty. Amounts are compared with their sign bit turned, if they have one. */
struct bpf_totals {
	uint64_t count; /* it is raised last, and read first */
	uint64_t sum_low, sum_high;
	uint64_t max, inverted_min;
};

/* The CPUs share out a cell's totals, so that they seldom write to one cache line. */
#define SHARD_SIZE 64

/* Hashing takes time, so the map has only as much of it as the summary uses. */
struct cell_key {
	uint64_t id; /* of the hit, or the start */
	uint32_t site;
	uint32_t missing; /* enum unavailable */
	uint64_t bucket;
	uint64_t end_id;
};

/* One for each CPU. */
struct site_state {
	uint64_t hits;
	uint64_t closed;	       /* of the spans that started here */
	struct bpf_totals overflow[2]; /* with an amount, and without */
};

/* By its struct call_key. Where spans nest, the latest is at depth 0, and the others from 1 up. */
struct bpf_span {
	uint64_t start_ns; /* 0 unless it is under way */
	uint64_t duration_ns;
	uint64_t id;
	uint32_t site, nr_below;
	struct call_key key; /* once it has ended */
	uint64_t record[];   /* of its start, if slow spans are shown */
};

static inline bool traced_site__has_keys(const struct traced_site *site)
{
	const struct traced_site *kept = site->kept;

	return kept && (kept->nr_captures || site->duty->facts & ~(1u << KEY_SITE));
}

/* Where in their record the keys are, if they are one word; otherwise 0. */
int traced_site__lone_key_at(const struct traced_site *site);

/* Fills env->table. */
struct error *bpf_env__create_table(struct bpf_env *env);
/* Sets the sites' counts. */
struct error *bpf_env__read_counts(const struct bpf_env *env);

/* What has been read so far. A zeroed one is ready. */
struct table_reader {
	struct hashmap records; /* by their ID */
	struct hashmap totals;	/* by the text of their cell's key */
	struct arena arena;
};

/* See tracer__read_cells(). Once @has_stopped, it also gives the spans that were under way. */
struct error *table_reader__read(struct table_reader *reader, const struct bpf_env *env,
				 bool has_stopped, const struct cell_sink *sink);
void table_reader__cleanup(struct table_reader *reader);
