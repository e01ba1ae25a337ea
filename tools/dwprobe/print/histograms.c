/* --hist and --latency */
#include <inttypes.h>

#include "tools/dwprobe/print/summary.h"

#define BAR_WIDTH 40
/* With --step, a longer run of empty buckets is left out. */
#define MAX_EMPTY_RUN 16

static const struct percentile {
	const char *name;
	unsigned int per_mille;
} percentiles[] = { { "50", 500 }, { "90", 900 }, { "99", 990 } };

/* The bucket of the amount that has at least that share at or below it. There must be one. */
static struct bucket row__percentile(const struct row *row, unsigned int per_mille)
{
	const struct row_bucket *bucket = row->buckets.items;

	for (wide_int seen = bucket->count; seen * 1000 < (wide_int)row->totals.count * per_mille;)
		seen += (++bucket)->count;
	return bucket->bounds;
}

struct bucket_walk {
	const struct row *row;
	const struct summary *summary;
	size_t next;
	struct row_bucket at;
	bool has_skipped;
};

/* Goes from the first bucket that is used to the last. */
static bool bucket_walk__step(struct bucket_walk *walk)
{
	const struct row_bucket *used;
	uint64_t step = walk->summary->step;

	if (walk->next == walk->row->buckets.len)
		return false;
	used = &walk->row->buckets.items[walk->next];
	walk->has_skipped = walk->next && step &&
			    used->bounds.from - walk->at.bounds.to > (wide_int)step * MAX_EMPTY_RUN;
	if (walk->next && !walk->has_skipped && walk->at.bounds.to < used->bounds.from) {
		walk->at = (struct row_bucket){ .bounds = summary__bucket(walk->summary,
									  walk->at.bounds.to) };
	} else {
		walk->at = *used;
		walk->next++;
	}
	return true;
}

static void bucket__write_json(struct bucket bucket, bool is_time, struct json out)
{
	json__verbatim(out, is_time ? "from_ns" : "from", amount__text(bucket.from).text);
	json__verbatim(out, is_time ? "to_ns" : "to", amount__text(bucket.to).text);
}

static void row__write_times(const struct row *row, struct json out)
{
	struct json list;

	json__uint(out, "unpaired", row->count - row->totals.count);
	json__verbatim(out, "total_ns", amount__text(row->totals.sum).text);
	if (row->totals.count) {
		json__uint(out, "min_ns", (uint64_t)row->totals.min);
		json__uint(out, "max_ns", (uint64_t)row->totals.max);
	}
	list = json__array(out, "percentiles");
	array__for_each(percentile, percentiles, row->buckets.len ? ARRAY_SIZE(percentiles) : 0) {
		struct json item = json__object(list, NULL);

		json__verbatim(item, "percent", percentile->name);
		bucket__write_json(row__percentile(row, percentile->per_mille), true, item);
	}
}

void row__write_histogram(const struct row *row, const struct summary *summary, struct json out)
{
	struct json list;

	if (summary->is_timed)
		row__write_times(row, out);
	list = json__array(out, "buckets");
	for (struct bucket_walk walk = { row, .summary = summary }; bucket_walk__step(&walk);) {
		struct json item = json__object(list, NULL);

		bucket__write_json(walk.at.bounds, summary->is_timed, item);
		json__uint(item, "count", walk.at.count);
	}
}

static struct amount_text summary__text(const struct summary *summary, wide_int amount)
{
	struct amount_text shown;

	if (!summary->is_timed)
		return amount__text(amount);
	snprintf(shown.text, sizeof(shown.text), "%s",
		 duration__text((uint64_t)MIN(amount, UINT64_MAX)).text);
	return shown;
}

static void row__format_heading(const struct row *row, const struct summary *summary,
				enum grade grade, struct strbuf *out)
{
	const char *noun = !summary->is_timed ? "value" : summary->has_end_points ? "span" : "call";
	const struct totals *totals = &row->totals;

	strbuf__printf(out, "%s%s%s: %" PRIu64 " %s%s (%s)", row->probe->event,
		       *row->keys ? " " : "", row->keys, totals->count, noun, plural(totals->count),
		       grade__name(grade));
	if (totals->count)
		strbuf__printf(
			out, ", min %s, mean %s, max %s", summary__text(summary, totals->min).text,
			(summary->is_timed ? summary__text(summary, totals->sum / totals->count) :
					     totals__mean(totals))
				.text,
			summary__text(summary, totals->max).text);
	if (row->is_overflow)
		strbuf__puts(out, "; these found no room in the table");
	vec__for_each(part, &row->unmeasured) {
		if (summary->is_timed)
			strbuf__printf(out, "; %" PRIu64 " more had no %s", part->count,
				       summary->has_end_points ? "end" : "exit");
		else
			strbuf__printf(out, "; %" PRIu64 " more without a value: %s", part->count,
				       unavailable__name(part->reason));
	}
	strbuf__printf(out, "\n%s", row->stack);
}

void row__format_histogram(const struct row *row, const struct summary *summary, enum grade grade,
			   struct strbuf *out)
{
	uint64_t fullest = 1;
	int width = 9;

	row__format_heading(row, summary, grade, out);
	vec__for_each(bucket, &row->buckets) {
		fullest = MAX(fullest, bucket->count);
		width = MAX(width,
			    (int)MAX(strlen(summary__text(summary, bucket->bounds.from).text),
				     strlen(summary__text(summary, bucket->bounds.to).text)));
	}
	for (struct bucket_walk walk = { row, .summary = summary }; bucket_walk__step(&walk);) {
		uint64_t bar = (walk.at.count * BAR_WIDTH + fullest - 1) / fullest;

		if (walk.has_skipped)
			strbuf__printf(out, "%*s\n", width, "...");
		strbuf__printf(out, "%*s to %-*s %10" PRIu64 "%s", width,
			       summary__text(summary, walk.at.bounds.from).text, width,
			       summary__text(summary, walk.at.bounds.to).text, walk.at.count,
			       bar ? "  " : "");
		while (bar--)
			strbuf__putc(out, '#');
		strbuf__putc(out, '\n');
	}
	if (!summary->is_timed || !row->buckets.len)
		return;
	array__for_each(percentile, percentiles, ARRAY_SIZE(percentiles)) {
		struct bucket bounds = row__percentile(row, percentile->per_mille);

		strbuf__printf(out, "%sp%s %s to %s", percentile == percentiles ? "   " : ", ",
			       percentile->name, summary__text(summary, bounds.from).text,
			       summary__text(summary, bounds.to).text);
	}
	strbuf__putc(out, '\n');
}
