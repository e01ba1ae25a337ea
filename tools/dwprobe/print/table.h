/* The cells of a summary, gathered into rows. Keys that are shown alike are one. */
#pragma once

#include "tools/dwprobe/print/hits.h"
#include "trace/tracer.h"

struct row_bucket {
	struct bucket bounds;
	uint64_t count;
};

struct unmeasured {
	enum unavailable reason;
	uint64_t count;
};

struct row {
	const struct plan_probe *probe;
	struct doubt doubt;
	bool is_overflow;
	/* In JSON the object "by", and otherwise the line that shows them. */
	const char *keys;
	const struct value_marks *marks; /* one for each key */
	const char *stack;		 /* its lines; or in JSON, why it is cut. May be empty */
	uint64_t count;			 /* with those that have no amount */
	struct totals totals;
	VEC(struct unmeasured) unmeasured;
	VEC(struct row_bucket) buckets; /* in order */
};

/* Must not move once it is set up. */
struct table {
	const struct summary *summary;
	enum output_format format;
	struct hit_printer *printer;
	VEC(struct row *) rows;
	struct hashmap by_identity;
	struct hashmap overfull; /* the probes that have lacked room */
	size_t nr_buckets, nr_extra_rows;
	struct strbuf identity, keys, stack;
	struct arena arena;
};

/* Fills a zeroed one. Without keys, each probe has a row from the start. */
struct error *table__init(struct table *table, const struct summary *summary,
			  enum output_format format, struct hit_printer *printer,
			  const struct tracer *tracer);
/* Also serves SCOPED(table). */
void table__cleanup(struct table *table);
/* A cell_sink. */
struct error *table__add(void *data, const struct cell *given);
/* The largest first, if there are keys. */
void table__sort(struct table *table);
struct doubt table__doubt(const struct table *table, const struct row *row);
