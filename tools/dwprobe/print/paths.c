#include "tools/dwprobe/print/paths.h"

#include <inttypes.h>

#include "lib/errno-name.h"
#include "tools/dwprobe/print/decisions.h"
#include "tools/dwprobe/print/site-text.h"

#define LINE_WIDTH 100
/* The longest turn of a loop that is folded, in lines. */
#define MAX_TURN 64

static void write_line(struct json out, struct source_line line)
{
	json__string(out, "file", line.file);
	json__uint(out, "line", line.line);
}

/* Each says how many lines come before it. */
static void write_gaps(struct json out, const struct call_path *call)
{
	struct json gaps = {}, gap;
	size_t nr_lines = 0;

	vec__for_each(item, &call->items) {
		nr_lines += !item->gap;
		if (!item->gap)
			continue;
		gaps = gaps.doc ? gaps : json__array(out, "gaps");
		gap = json__object(gaps, NULL);
		json__uint(gap, "index", nr_lines);
		json__string(gap, "reason", gap_reason__name(item->gap));
	}
}

struct error *path_record__print_json(const struct path_record *record, struct hit_printer *printer)
{
	const struct call_path *call = record->call;
	struct json out = json_doc__root(&printer->doc, JSON_ONE_LINE), lines;
	const struct hit *start = &call->start;

	json__string(out, "function", start->site->source.function);
	hit__write_task_json(start, out);
	site__write_brief_json(start->site, json__object(out, "site"));
	if (plan_site__nr_shown(start->site))
		TRY(hit_printer__write_values(printer, start, out));
	hit_value__write_json(&call->result, plan_arg__style(&call->copy->result), out, "retval");
	if (call->result.unavailable)
		json__string(out, "retval_unavailable",
			     unavailable__name(call->result.unavailable));
	json__flag(out, "never_returns", call->never_returns);
	lines = json__array(out, "lines");
	vec__for_each(item, &call->items) {
		if (!item->gap)
			write_line(json__object(lines, NULL), item->source);
	}
	decision__write_json(record->decision, out);
	write_gaps(out, call);
	if (record->chain)
		chain__write_json(record->chain, out);
	return json_doc__append(&printer->doc, &printer->output);
}

/* The kernel returns errors in pointers and unsigned numbers too. */
static void put_result(struct strbuf *out, const struct call_path *call)
{
	const struct plan_arg *result = &call->copy->result;
	int64_t number = (int64_t)hit_value__number(&call->result);
	const char *name = NULL;

	if (result->format.kind == FORMAT_SIGNED)
		number = sign_extend(number, result->format.size * 8);
	if (call->start.probe->binary->kind != DSO_USER && result->format.kind <= FORMAT_HEX &&
	    is_errno(number))
		name = errno_name(-number);
	strbuf__puts(out, " returned ");
	if (name)
		strbuf__printf(out, "%" PRId64 " (-%s)", number, name);
	else
		hit_value__format(&call->result, plan_arg__style(result), out);
}

static struct error *put_heading(struct hit_printer *printer, const struct call_path *call)
{
	const struct hit *start = &call->start;
	struct strbuf *out = &printer->output;
	SCOPED(strbuf) struct strbuf source = {};

	hit__format_task(start, out);
	put_text(out, start->site->source.function);
	TRY(hit_printer__add_values(printer, start));
	if (!call->result.unavailable)
		put_result(out, call);
	else if (call->never_returns)
		strbuf__puts(out, " did not return");
	site__format_source(start->site, &source);
	strbuf__puts(out, "  (");
	put_text(out, strbuf__text(&source));
	strbuf__puts(out, ")\n");
	return strbuf__check(&source);
}

static bool items__equal(const struct path_item *a, const struct path_item *b, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (a[i].gap != b[i].gap || a[i].source.line != b[i].source.line ||
		    a[i].source.file != b[i].source.file)
			return false;
	}
	return true;
}

/* A run of items, and how often it comes in a row. */
struct turn {
	const struct path_item *items;
	size_t len, times;
};

static struct turn call_path__turn_at(const struct call_path *call, size_t at)
{
	const struct path_item *items = &call->items.items[at];
	struct turn best = { items, 1, 1 };
	size_t left = call->items.len - at;

	for (size_t len = 2; len <= MIN(MAX_TURN, left / 2) && best.times == 1; len++) {
		size_t times = 1;

		while ((times + 1) * len <= left && items__equal(items, items + times * len, len))
			times++;
		if (times > 1)
			best = (struct turn){ items, len, times };
	}
	return best;
}

static void put_place(struct strbuf *out, const struct call_path *call, struct source_line line,
		      int width)
{
	if (!same_source_file(line.file, call->copy->map.declared.file)) {
		put_text(out, line.file);
		strbuf__putc(out, ':');
		width = 0;
	}
	strbuf__printf(out, "%*" PRIu32, width, line.line);
}

static void put_numbers(struct strbuf *out, const struct call_path *call)
{
	size_t line_start = out->len;
	struct turn turn;

	strbuf__puts(out, "    lines");
	for (size_t at = 0; at < call->items.len; at += turn.len * turn.times) {
		turn = call_path__turn_at(call, at);
		array__for_each(item, turn.items, turn.len) {
			if (out->len - line_start > LINE_WIDTH - strlen(" (99999)x99")) {
				line_start = out->len + 1;
				strbuf__puts(out, "\n         ");
			}
			strbuf__puts(out, turn.times > 1 && item == turn.items ? " (" : " ");
			if (item->gap)
				strbuf__printf(out, "<gap: %s>", gap_reason__name(item->gap));
			else
				put_place(out, call, item->source, 0);
		}
		if (turn.times > 1)
			strbuf__printf(out, ")x%zu", turn.times);
	}
	strbuf__putc(out, '\n');
}

static void put_listing(struct strbuf *out, const struct call_path *call)
{
	struct turn turn;

	for (size_t at = 0; at < call->items.len; at += turn.len * turn.times) {
		turn = call_path__turn_at(call, at);
		array__for_each(item, turn.items, turn.len) {
			const char *text = path_copy__text(call->copy, item->source);

			if (item->gap) {
				strbuf__printf(out, "%8s  gap: %s\n", "...",
					       gap_reason__describe(item->gap));
				continue;
			}
			put_place(out, call, item->source, 8);
			strbuf__puts(out, text ? "\t" : "");
			put_text(out, text ?: "");
			strbuf__putc(out, '\n');
		}
		if (turn.times > 1)
			strbuf__printf(out, "%8s  the last %zu lines ran %zu times\n", "...",
				       turn.len, turn.times);
	}
}

struct error *path_record__print_text(const struct path_record *record, bool listing,
				      struct hit_printer *printer)
{
	struct strbuf *out = &printer->output;

	TRY(put_heading(printer, record->call));
	if (listing || !record->chain)
		(listing ? put_listing : put_numbers)(out, record->call);
	if (record->chain)
		chain__format(record->chain, out);
	else if (!record->decision->undecided || path_copy__has_plain_result(record->call->copy))
		decision__format(record->decision, out);
	return NULL;
}
