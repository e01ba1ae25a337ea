/* --latency */
#include <inttypes.h>

#include "lib/json-text.h"
#include "tools/dwprobe/print/summary.h"
#include "tools/dwprobe/tracing.h"

#define BAR_WIDTH 40

static uint64_t bucket_start(size_t index)
{
	if (index == LATENCY_BUCKETS)
		return UINT64_MAX;
	return index ? UINT64_C(1) << index : 0;
}

/* From the first bucket with a call to the last; empty if there is none. */
static void used_buckets(const struct histogram *histogram, size_t *first, size_t *end)
{
	for (*end = LATENCY_BUCKETS; *end && !histogram->buckets[*end - 1];)
		--*end;
	for (*first = 0; *first < *end && !histogram->buckets[*first];)
		++*first;
}

static void put_histogram_json(struct strbuf *out, const struct histogram *histogram)
{
	size_t first, end;

	used_buckets(histogram, &first, &end);
	strbuf__puts(out, "{\"event\":");
	json_text__string(out, histogram->probe->event);
	strbuf__printf(out, ",\"count\":%" PRIu64 ",\"unpaired\":%" PRIu64 ",\"total_ns\":%" PRIu64,
		       histogram->count, histogram->nr_entries - histogram->nr_paired,
		       histogram->total_ns);
	if (histogram->count)
		strbuf__printf(out, ",\"min_ns\":%" PRIu64 ",\"max_ns\":%" PRIu64,
			       histogram->min_ns, histogram->max_ns);
	strbuf__puts(out, ",\"buckets\":[");
	for (size_t i = first; i < end; i++)
		strbuf__printf(out,
			       "%s{\"from_ns\":%" PRIu64 ",\"to_ns\":%" PRIu64 ",\"count\":%" PRIu64
			       "}",
			       i == first ? "" : ",", bucket_start(i), bucket_start(i + 1),
			       histogram->buckets[i]);
	strbuf__puts(out, "]}");
}

struct duration_text {
	char text[24];
};

static struct duration_text duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct duration_text shown;
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(shown.text, sizeof(shown.text), value < 999.5 ? "%.3g %s" : "%.0f %s", value,
		 units[unit]);
	return shown;
}

static void print_histogram(FILE *out, const struct histogram *histogram)
{
	uint64_t unpaired = histogram->nr_entries - histogram->nr_paired, fullest = 1;
	size_t first, end;

	used_buckets(histogram, &first, &end);
	text__printf(out, "%s: %" PRIu64 " call%s", histogram->probe->event, histogram->count,
		     plural(histogram->count));
	if (histogram->count)
		fprintf(out, ", min %s, mean %s, max %s", duration(histogram->min_ns).text,
			duration(histogram->total_ns / histogram->count).text,
			duration(histogram->max_ns).text);
	if (unpaired)
		fprintf(out, "; %" PRIu64 " more had no exit", unpaired);
	fputc('\n', out);
	for (size_t i = first; i < end; i++)
		fullest = MAX(fullest, histogram->buckets[i]);
	for (size_t i = first; i < end; i++) {
		uint64_t width = (histogram->buckets[i] * BAR_WIDTH + fullest - 1) / fullest;

		fprintf(out, "%9s to %-9s %10" PRIu64 "%s", duration(bucket_start(i)).text,
			duration(bucket_start(i + 1)).text, histogram->buckets[i],
			width ? "  " : "");
		while (width--)
			fputc('#', out);
		fputc('\n', out);
	}
}

struct error *print_latency(struct cli *cli, const struct latency *latency,
			    const struct tracer *tracer)
{
	SCOPED(strbuf) struct strbuf out = {};
	size_t count;
	const struct histogram *histograms = latency__histograms(latency, &count);

	if (cli->format != OUTPUT_JSON) {
		array__for_each(histogram, histograms, count)
			print_histogram(cli->out, histogram);
		return NULL;
	}
	strbuf__puts(&out, "{\"version\":1,\"latency\":[");
	array__for_each(histogram, histograms, count) {
		strbuf__puts(&out, histogram == histograms ? "" : ",");
		put_histogram_json(&out, histogram);
	}
	return tracing__end_json(cli, tracer, &out);
}
