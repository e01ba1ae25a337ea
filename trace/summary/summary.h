/*
 * What a run makes of its hits, instead of showing each.
 *
 * Every question is a table. A hit, or a span from a start to an end, has keys and perhaps an
 * amount: a value, or the time taken. It is added to the cell for its keys and its amount's bucket.
 * BPF keeps those cells in the kernel, and trace/summary/stream.h makes the same ones from hits.
 */
#pragma once

#include "trace/filter/filter.h"

#define DEFAULT_MAX_KEYS 16384
#define MAX_MAX_KEYS (1u << 22)
/* A histogram has room for this many cells for each key that it may have. */
#define CELLS_PER_KEY 4
#define MAX_OPEN_SPANS 65536
#define MAX_KEYS_OF_ROW 16

enum operand_use {
	OPERAND_KEY,
	OPERAND_AMOUNT,
	OPERAND_PAIRING, /* it is equal at the start and the end of a span */
};

enum key_kind {
	KEY_VALUE,
	KEY_PID,
	KEY_TID,
	KEY_COMM,
	KEY_CPU,
	KEY_SITE,
	KEY_STACK,
};

struct summary_operand {
	enum operand_use use;
	const char *option; /* that gave it */
	struct spec_arg arg;
	enum key_kind kind;
	bool is_at_end; /* a key of a span, which its start does not have */
};

/* A zeroed one counts the hits of each site. */
struct summary {
	VEC(struct summary_operand) operands; /* the keys come first */
	size_t nr_keys;
	bool has_amount, has_buckets;
	uint64_t step; /* the width of a bucket; 0 for powers of two */
	bool is_timed;
	bool has_end_points; /* spans lead to the probes that say so. Otherwise they are calls */
	uint64_t slow_ns;    /* spans that take longer are also delivered as hits; 0 for none */
	uint64_t max_keys;
};

extern const struct summary plain_summary;

/* @text must last. Add the keys first. */
struct error *summary__add(struct summary *summary, enum operand_use use, const char *option,
			   const char *text, struct arena *arena);
/* Also serves SCOPED(summary). */
void summary__cleanup(struct summary *summary);

/* Appends the values that the sites have to provide. */
struct error *summary__list_values(const struct summary *summary, struct tested_list *list);
/* Between looking up the starts and the ends of spans: a key is taken at one of them only. */
void summary__leave_to_starts(const struct summary *summary, struct tested_list *list);
/* Finds out what the operands are in @plan, and fails if they cannot serve. */
struct error *summary__settle(struct summary *summary, const struct plan *plan);

bool summary__has_key(const struct summary *summary, enum key_kind kind);

static inline bool summary__is_plain(const struct summary *summary)
{
	return !summary->operands.len && !summary->is_timed;
}

/* It holds any integer type, and sums of those. An arena aligns to words only. */
typedef __int128 wide_int __attribute__((aligned(sizeof(uint64_t))));

/* Of amounts. The last three are 0 if none was measured. */
struct totals {
	uint64_t count;
	wide_int sum, min, max;
};

void totals__add(struct totals *totals, const struct totals *more);

struct bucket {
	wide_int from, to;
};

struct bucket summary__bucket(const struct summary *summary, wide_int amount);

/* What is to be added to a table. The amounts of its totals lie in one bucket. */
struct cell {
	/* With the keys. The second is NULL unless there is a span, and it has ended. */
	const struct hit *start, *end;
	bool is_overflow;	  /* there was no room for the keys, so only start->probe counts */
	enum unavailable missing; /* why there is no amount */
	struct totals totals;
};

struct cell_sink {
	struct error *(*cell)(void *data, const struct cell *cell);
	void *data;
};
