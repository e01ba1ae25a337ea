/* --count without keys: a row for each site. */
#include <inttypes.h>

#include "tools/dwprobe/print/site-text.h"
#include "tools/dwprobe/print/summary.h"
#include "tools/dwprobe/tracing.h"

struct count_row {
	const struct plan_probe *probe;
	const struct plan_site *site;
	size_t number;
	uint64_t count;
	struct doubt doubt; /* of its probe */
};

static int compare_rows(const void *left, const void *right)
{
	const struct count_row *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->number, b->number);
}

static void write_rows(struct json list, const struct count_row *rows, size_t nr_rows)
{
	array__for_each(row, rows, nr_rows) {
		struct json item = json__object(list, NULL);

		json__string(item, "event", row->probe->event);
		json__uint(item, "count", row->count);
		doubt__write_json(&row->doubt, item);
		site__write_brief_json(row->site, json__object(item, "site"));
	}
}

static struct error *format_rows(struct strbuf *out, const struct count_row *rows, size_t nr_rows)
{
	SCOPED(strbuf) struct strbuf place = {}, line = {};
	size_t event_width = strlen("EVENT"), place_width = strlen("SITE"), nr_hit = 0;
	enum grade of_unhit = GRADE_EXACT;

	for (; nr_hit < nr_rows && rows[nr_hit].count; nr_hit++) {
		strbuf__truncate(&place, 0);
		site__format_address(rows[nr_hit].site, &place);
		event_width = MAX(event_width, strlen(rows[nr_hit].probe->event));
		place_width = MAX(place_width, place.len);
	}
	strbuf__printf(out, "%10s  %-8s  %-*s  %-*s  SOURCE\n", "COUNT", "GRADE", (int)event_width,
		       "EVENT", (int)place_width, "SITE");
	array__for_each(row, rows, nr_hit) {
		strbuf__truncate(&place, 0);
		strbuf__truncate(&line, 0);
		site__format_address(row->site, &place);
		strbuf__printf(&line, "%10" PRIu64 "  %-8s  %-*s  %-*s  ", row->count,
			       grade__name(row->doubt.grade), (int)event_width, row->probe->event,
			       (int)place_width, strbuf__text(&place));
		site__format_source(row->site, &line);
		put_text(out, strbuf__text(&line));
		strbuf__putc(out, '\n');
	}
	array__for_each(row, rows + nr_hit, nr_rows - nr_hit)
		of_unhit |= row->doubt.grade;
	if (nr_hit < nr_rows)
		strbuf__printf(out, "%zu of %zu site%s had no hits%s\n", nr_rows - nr_hit, nr_rows,
			       plural(nr_rows),
			       of_unhit & GRADE_AT_LEAST ?
				       ", which does not prove that nothing happened" :
				       "");
	return strbuf__check(&place) ?: strbuf__check(&line);
}

struct error *report__site_counts(const struct report *report, struct json list, struct strbuf *out,
				  struct omitted *ret)
{
	const struct tracer *tracer = report->tracer;
	SCOPED(vec) VEC(struct count_row) rows = {};
	size_t number = 0;

	vec__for_each(probe, &tracer__plan(tracer)->probes) {
		struct doubt doubt = probe->doubt;

		doubt__add(&doubt, tracing__doubt(tracer));
		vec__for_each(site, &probe->sites) {
			if (site->role != ROLE_COMPANION)
				TRY(vec__push(&rows,
					      (struct count_row){ probe, site, number,
								  tracer__count(tracer, number),
								  doubt }));
			number++;
		}
	}
	vec__sort(&rows, compare_rows);
	for (; report->top && rows.len > report->top; rows.len--) {
		ret->nr_rows++;
		ret->count += vec__last(&rows)->count;
	}
	if (!list.doc)
		return format_rows(out, rows.items, rows.len);
	write_rows(list, rows.items, rows.len);
	return NULL;
}
