/* --latency */
#include <inttypes.h>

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

static void write_histogram(struct json out, const struct histogram *histogram, struct doubt doubt)
{
	struct json buckets;
	size_t first, end;

	used_buckets(histogram, &first, &end);
	json__string(out, "event", histogram->probe->event);
	json__uint(out, "count", histogram->count);
	doubt__write_json(&doubt, out);
	json__uint(out, "unpaired", histogram->nr_entries - histogram->nr_paired);
	json__uint(out, "total_ns", histogram->total_ns);
	if (histogram->count) {
		json__uint(out, "min_ns", histogram->min_ns);
		json__uint(out, "max_ns", histogram->max_ns);
	}
	buckets = json__array(out, "buckets");
	for (size_t i = first; i < end; i++) {
		struct json bucket = json__object(buckets, NULL);

		json__uint(bucket, "from_ns", bucket_start(i));
		json__uint(bucket, "to_ns", bucket_start(i + 1));
		json__uint(bucket, "count", histogram->buckets[i]);
	}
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

static void print_histogram(FILE *out, const struct histogram *histogram, enum grade grade)
{
	uint64_t unpaired = histogram->nr_entries - histogram->nr_paired, fullest = 1;
	size_t first, end;

	used_buckets(histogram, &first, &end);
	text__printf(out, "%s: %" PRIu64 " call%s (%s)", histogram->probe->event, histogram->count,
		     plural(histogram->count), grade__name(grade));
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
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_ONE_LINE), list;
	size_t count;
	const struct histogram *histograms = latency__histograms(latency, &count);

	json__uint(root, "version", 1);
	list = json__array(root, "latency");
	array__for_each(histogram, histograms, count) {
		struct doubt doubt = histogram->doubt;

		doubt__add(&doubt, tracing__doubt(tracer));
		if (cli->format == OUTPUT_JSON)
			write_histogram(json__object(list, NULL), histogram, doubt);
		else
			print_histogram(cli->out, histogram, doubt.grade);
	}
	return cli->format == OUTPUT_JSON ? tracing__end_json(cli, tracer, root) : NULL;
}
