#include "tools/dwprobe/trace-summary.h"

#include <inttypes.h>

#include "lib/json-text.h"
#include "tools/dwprobe/hit-printer.h"
#include "tools/dwprobe/site-text.h"

#define BAR_WIDTH 40

struct count_row {
	const struct plan_probe *probe;
	const struct plan_site *site;
	size_t number;
	uint64_t count;
};

static int compare_rows(const void *left, const void *right)
{
	const struct count_row *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->number, b->number);
}

static struct error *finish_json(struct cli *cli, const struct tracer *tracer, struct strbuf *out)
{
	struct tracer_losses losses = tracer__losses(tracer);

	strbuf__printf(out, "],\"lost\":%" PRIu64 ",\"missed\":", losses.lost);
	if (losses.missed_is_known)
		json_text__uint(out, losses.missed);
	else
		strbuf__puts(out, "null");
	TRY(strbuf__check(out));
	fprintf(cli->out, "%s}\n", out->text);
	return NULL;
}

static struct error *print_rows_json(struct cli *cli, const struct count_row *rows, size_t nr_rows,
				     const struct tracer *tracer)
{
	SCOPED(strbuf) struct strbuf out = {};

	strbuf__puts(&out, "{\"version\":1,\"counts\":[");
	array__for_each(row, rows, nr_rows) {
		strbuf__puts(&out, row == rows ? "{\"event\":" : ",{\"event\":");
		json_text__string(&out, row->probe->event);
		strbuf__printf(&out, ",\"count\":%" PRIu64 ",\"site\":", row->count);
		site__format_json(row->site, &out);
		strbuf__putc(&out, '}');
	}
	return finish_json(cli, tracer, &out);
}

static struct error *print_rows(struct cli *cli, const struct count_row *rows, size_t nr_rows)
{
	SCOPED(strbuf) struct strbuf place = {}, source = {};
	size_t event_width = strlen("EVENT"), place_width = strlen("SITE"), nr_hit = 0;

	for (; nr_hit < nr_rows && rows[nr_hit].count; nr_hit++) {
		strbuf__truncate(&place, 0);
		site__format_place(rows[nr_hit].site, &place);
		event_width = MAX(event_width, strlen(rows[nr_hit].probe->event));
		place_width = MAX(place_width, place.len);
	}
	fprintf(cli->out, "%10s  %-*s  %-*s  SOURCE\n", "COUNT", (int)event_width, "EVENT",
		(int)place_width, "SITE");
	array__for_each(row, rows, nr_hit) {
		strbuf__truncate(&place, 0);
		strbuf__truncate(&source, 0);
		site__format_place(row->site, &place);
		site__format_source(row->site, &source);
		text__printf(cli->out, "%10" PRIu64 "  %-*s  %-*s  %s\n", row->count,
			     (int)event_width, row->probe->event, (int)place_width,
			     strbuf__text(&place), strbuf__text(&source));
	}
	if (nr_hit < nr_rows)
		fprintf(cli->out, "%zu of %zu site%s had no hits\n", nr_rows - nr_hit, nr_rows,
			plural(nr_rows));
	return strbuf__check(&place) ?: strbuf__check(&source);
}

struct error *print_counts(struct cli *cli, const struct plan *plan, const struct tracer *tracer)
{
	SCOPED(vec) VEC(struct count_row) rows = {};
	size_t number = 0;

	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			if (site->role != ROLE_COMPANION)
				TRY(vec__push(&rows,
					      (struct count_row){ probe, site, number,
								  tracer__count(tracer, number) }));
			number++;
		}
	}
	vec__sort(&rows, compare_rows);
	return cli->format == OUTPUT_JSON ? print_rows_json(cli, rows.items, rows.len, tracer) :
					    print_rows(cli, rows.items, rows.len);
}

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
	return finish_json(cli, tracer, &out);
}
