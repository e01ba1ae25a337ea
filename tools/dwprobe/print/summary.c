#include "tools/dwprobe/print/summary.h"

#include <inttypes.h>

#include "tools/dwprobe/tracing.h"

struct amount_text amount__text(wide_int amount)
{
	static const uint64_t group = UINT64_C(10000000000000000000);
	unsigned __int128 size =
		amount < 0 ? -(unsigned __int128)amount : (unsigned __int128)amount;
	uint64_t high = (uint64_t)(size / group);
	struct amount_text shown;

	snprintf(shown.text, sizeof(shown.text),
		 high ? "%s%" PRIu64 "%019" PRIu64 : "%s%.0" PRIu64 "%" PRIu64,
		 amount < 0 ? "-" : "", high, (uint64_t)(size % group));
	return shown;
}

struct amount_text totals__mean(const struct totals *totals)
{
	struct amount_text shown;

	if (totals->sum % totals->count == 0)
		return amount__text(totals->sum / totals->count);
	snprintf(shown.text, sizeof(shown.text), "%.2Lf", (long double)totals->sum / totals->count);
	return shown;
}

static struct doubt report__doubt(const struct report *report, const struct row *row)
{
	struct doubt doubt = table__doubt(report->table, row);

	doubt__add(&doubt, tracing__doubt(report->tracer));
	return doubt;
}

static void row__write_keys(const struct row *row, const struct summary *summary, struct json out)
{
	struct json reasons = {}, cut = {};

	if (summary->nr_keys)
		json__verbatim(out, "by", row->keys);
	for (size_t i = 0; i < summary->nr_keys; i++) {
		if (!row->marks[i].missing)
			continue;
		reasons = reasons.doc ? reasons : json__object(out, "unavailable");
		json__string(reasons, summary->operands.items[i].arg.name,
			     unavailable__name(row->marks[i].missing));
	}
	for (size_t i = 0; i < summary->nr_keys; i++) {
		if (!row->marks[i].is_cut)
			continue;
		cut = cut.doc ? cut : json__array(out, "truncated");
		json__string(cut, NULL, summary->operands.items[i].arg.name);
	}
	json__optional_string(out, "stack_truncated", *row->stack ? row->stack : NULL);
	json__flag(out, "overflow", row->is_overflow);
}

static void row__write_amounts(const struct row *row, struct json out)
{
	struct json reasons =
		row->unmeasured.len ? json__object(out, "unmeasured") : (struct json){};

	vec__for_each(part, &row->unmeasured)
		json__uint(reasons, unavailable__name(part->reason), part->count);
	json__verbatim(out, "sum", amount__text(row->totals.sum).text);
	if (!row->totals.count)
		return;
	json__verbatim(out, "min", amount__text(row->totals.min).text);
	json__verbatim(out, "mean", totals__mean(&row->totals).text);
	json__verbatim(out, "max", amount__text(row->totals.max).text);
}

static void report__write_row(const struct report *report, const struct row *row, struct json out)
{
	const struct summary *summary = report->table->summary;
	struct doubt doubt = report__doubt(report, row);

	json__string(out, "event", row->probe->event);
	row__write_keys(row, summary, out);
	json__uint(out, "count", summary->has_buckets ? row->totals.count : row->count);
	doubt__write_json(&doubt, out);
	if (summary->has_amount)
		row__write_amounts(row, out);
	if (summary->has_buckets)
		row__write_histogram(row, summary, out);
}

/* Of the columns SUM, MIN, MEAN and MAX. */
#define NR_AMOUNTS 4

static struct amount_text row__amount(const struct row *row, size_t column)
{
	const struct totals *totals = &row->totals;
	const wide_int amounts[NR_AMOUNTS] = { totals->sum, totals->min, 0, totals->max };

	if (!totals->count)
		return (struct amount_text){ "-" };
	return column == 2 ? totals__mean(totals) : amount__text(amounts[column]);
}

static void report__format_counts(const struct report *report, struct row *const *rows,
				  size_t nr_rows, struct strbuf *out)
{
	static const char *const headings[NR_AMOUNTS] = { "SUM", "MIN", "MEAN", "MAX" };
	size_t nr_amounts = report->table->summary->has_amount ? NR_AMOUNTS : 0;
	int widths[NR_AMOUNTS] = { 4, 4, 4, 4 }, event_width = 0;

	array__for_each(row, rows, nr_rows) {
		for (size_t i = 0; i < nr_amounts; i++)
			widths[i] = MAX(widths[i], (int)strlen(row__amount(*row, i).text));
		if (*(*row)->keys)
			event_width = MAX(event_width,
					  (int)MAX(strlen((*row)->probe->event), strlen("EVENT")));
	}
	strbuf__printf(out, "%10s", "COUNT");
	for (size_t i = 0; i < nr_amounts; i++)
		strbuf__printf(out, "  %*s", widths[i], headings[i]);
	strbuf__printf(out, "  %-8s  %-*s%s\n", "GRADE", event_width, "EVENT",
		       event_width ? "  KEYS" : "");
	array__for_each(row, rows, nr_rows) {
		strbuf__printf(out, "%10" PRIu64, (*row)->count);
		for (size_t i = 0; i < nr_amounts; i++)
			strbuf__printf(out, "  %*s", widths[i], row__amount(*row, i).text);
		strbuf__printf(out, "  %-8s  %-*s%s%s",
			       grade__name(report__doubt(report, *row).grade), event_width,
			       (*row)->probe->event, event_width ? "  " : "", (*row)->keys);
		vec__for_each(part, &(*row)->unmeasured)
			strbuf__printf(out, "  (%" PRIu64 " without a value: %s)", part->count,
				       unavailable__name(part->reason));
		strbuf__printf(out, "\n%s", (*row)->stack);
	}
}

/* Its weight is the sum, if there is one. */
static void row__format_folded(const struct row *row, const struct summary *summary,
			       struct strbuf *out)
{
	strbuf__printf(out, "%s%s", row->keys, row->stack);
	strbuf__truncate(out, out->len - 1);
	strbuf__printf(out, " %s\n",
		       amount__text(summary->has_amount || summary->is_timed ? row->totals.sum :
									       row->count)
			       .text);
}

/* The rows for what found no room are never cut. */
static struct error *report__rows(const struct report *report, struct json list, struct strbuf *out,
				  struct omitted *omitted)
{
	const struct summary *summary = report->table->summary;
	SCOPED(vec) VEC(struct row *) shown = {};

	table__sort(report->table);
	vec__for_each(row, &report->table->rows) {
		if (!report->top || shown.len < report->top || (*row)->is_overflow) {
			TRY(vec__push(&shown, *row));
		} else {
			omitted->nr_rows++;
			omitted->count += (*row)->count;
		}
	}
	vec__for_each(row, &shown) {
		if (list.doc)
			report__write_row(report, *row, json__object(list, NULL));
		else if (report->table->format == OUTPUT_FOLDED)
			row__format_folded(*row, summary, out);
		else if (summary->has_buckets)
			row__format_histogram(*row, summary, report__doubt(report, *row).grade,
					      out);
	}
	if (report->table->format == OUTPUT_TEXT && !summary->has_buckets)
		report__format_counts(report, shown.items, shown.len, out);
	return NULL;
}

struct error *report__print(const struct report *report, struct strbuf *out)
{
	const struct summary *summary = report->table->summary;
	enum output_format format = report->table->format;
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_ONE_LINE), list = {};
	struct omitted omitted = {};

	json__uint(root, "version", 1);
	if (report->elapsed_ns)
		json__uint(root, "elapsed_ns", report->elapsed_ns);
	if (report->elapsed_ns && format == OUTPUT_TEXT)
		strbuf__printf(out, "\nAfter %s:\n", duration__text(report->elapsed_ns).text);
	if (format == OUTPUT_JSON)
		list = json__array(root, summary->is_timed    ? "latency" :
					 summary->has_buckets ? "histograms" :
								"counts");
	TRY(summary__is_plain(summary) ? report__site_counts(report, list, out, &omitted) :
					 report__rows(report, list, out, &omitted));
	if (omitted.nr_rows && format == OUTPUT_TEXT)
		strbuf__printf(out, "and %zu more row%s, with a count of %" PRIu64 "\n",
			       omitted.nr_rows, plural(omitted.nr_rows), omitted.count);
	if (format != OUTPUT_JSON)
		return strbuf__check(out);
	if (omitted.nr_rows) {
		struct json rest = json__object(root, "omitted");

		json__uint(rest, "rows", omitted.nr_rows);
		json__uint(rest, "count", omitted.count);
	}
	tracing__write_losses(report->tracer, root);
	return json_doc__append(&doc, out);
}
