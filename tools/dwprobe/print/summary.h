/* What `trace` prints instead of hits. */
#pragma once

#include "tools/dwprobe/print/table.h"

struct report {
	const struct tracer *tracer;
	struct table *table;
	uint64_t top;	     /* how many rows are shown; 0 for all */
	uint64_t elapsed_ns; /* 0 unless it is one of several */
};

/* Appends it, in the table's format. */
struct error *report__print(const struct report *report, struct strbuf *out);

/* The parts of that. Those with a @list add JSON to it. */

struct omitted {
	size_t nr_rows;
	uint64_t count;
};

struct error *report__site_counts(const struct report *report, struct json list, struct strbuf *out,
				  struct omitted *ret);
/* What follows a row's grade. */
void row__write_histogram(const struct row *row, const struct summary *summary, struct json out);
void row__format_histogram(const struct row *row, const struct summary *summary, enum grade grade,
			   struct strbuf *out);

struct amount_text {
	char text[48];
};

struct amount_text amount__text(wide_int amount);
/* With up to two decimals. There must be an amount. */
struct amount_text totals__mean(const struct totals *totals);
