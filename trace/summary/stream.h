/* Makes a summary from a stream of hits, where the kernel cannot. */
#pragma once

#include <sys/queue.h>

#include "lib/hashmap.h"
#include "trace/summary/summary.h"

/* Start with the first three set, and the rest zeroed. It must not move. */
struct summary_stream {
	const struct summary *summary;
	struct cell_sink cells;
	struct hit_sink slow;
	struct hashmap open; /* the latest span under way, by the hash of its identity */
	TAILQ_HEAD(, open_span) by_age;
	size_t nr_open;
};

/* It also passes on the slow spans that the kernel has paired. */
struct error *summary_stream__add(struct summary_stream *stream, const struct hit *hit);
/* Counts all spans under way as unpaired: at the end, and after lost records. */
struct error *summary_stream__interrupt(struct summary_stream *stream);
/* Also serves SCOPED(summary_stream). */
void summary_stream__cleanup(struct summary_stream *stream);
