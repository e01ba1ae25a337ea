#include "tools/dwprobe/print/sites.h"

#include <inttypes.h>
#include <string.h>

#include "probe/emit/tracefs/tracefs.h"
#include "tools/dwprobe/print/site-text.h"

struct row {
	const struct plan_probe *probe;
	const struct plan_site *site;
};

struct row_list {
	VEC_FIELDS(struct row);
};

/* Of copies: each counts if all its sites that can be probed have the value. */
struct value_count {
	const char *text;
	size_t readable, fetchable;
};

struct totals {
	size_t nr_copies, nr_probed, nr_skipped_sites;
	VEC(struct value_count) values;
};

/* The function whose machine code holds the site. */
static const struct source_frame *row__body(const struct row *row)
{
	const struct plan_site *site = row->site;

	return site->nr_inlined_at ? &site->inlined_at[site->nr_inlined_at - 1] : &site->source;
}

static const char *row__body_name(const struct row *row)
{
	return row__body(row)->function ?: row->site->symbol ?: "?";
}

static int compare_bodies(const struct row *a, const struct row *b)
{
	return strcmp(row__body_name(a), row__body_name(b)) ?:
		       strcmp(row__body(a)->file ?: "", row__body(b)->file ?: "") ?:
		       strcmp(a->probe->binary->name, b->probe->binary->name);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_bodies(a, b)				 ?:
		       COMPARE(a->site->addr.v, b->site->addr.v) ?:
		       COMPARE(a->site->instance, b->site->instance);
}

static int compare_copies(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (!a->site->instance && !b->site->instance)
		return compare_rows(a, b);
	return COMPARE(a->site->instance, b->site->instance);
}

static void format_frame(const struct source_frame *frame, struct strbuf *out)
{
	if (frame->file)
		strbuf__printf(out, "%s:%" PRIu32, frame->file, frame->line);
	else
		strbuf__puts(out, "an unknown line");
}

static PRINTF(3, 4) void print_line(const struct cli *cli, enum color color, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf line = {};
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&line, fmt, args);
	va_end(args);
	cli__set_color(cli, color);
	text__put(cli->out, strbuf__text(&line));
	cli__set_color(cli, COLOR_RESET);
	fputc('\n', cli->out);
}

static void print_value(const struct cli *cli, const struct row *row, const struct plan_arg *arg)
{
	SCOPED(strbuf) struct strbuf value = {};
	struct tracefs_fetch fetch;
	enum unavailable missing =
		tracefs_fetch__from_arg(row->probe->binary, row->site, arg, &fetch);
	char how[32] = "";

	if (arg->found_by)
		snprintf(how, sizeof(how), " [found by %s]", found_by_names[arg->found_by]);
	if (!missing) {
		print_line(cli, COLOR_GREEN, "      %s = %s%s", arg->text, fetch.text, how);
	} else if (arg->value) {
		expr__format(arg->value, row->probe->binary->arch, &value);
		print_line(cli, COLOR_CYAN, "      %s = %s (only with BPF)%s", arg->text,
			   strbuf__text(&value), how);
	} else if (arg->after_callee) {
		expr__format(arg->after_callee, row->probe->binary->arch, &value);
		print_line(cli, COLOR_CYAN,
			   "      %s = %s (only where BPF can follow the tail call)", arg->text,
			   strbuf__text(&value));
	} else {
		print_line(cli, COLOR_YELLOW, "      %s is missing: %s [%s]", arg->text,
			   unavailable__describe(missing), unavailable__name(missing));
	}
}

static void print_place(const struct cli *cli, const struct plan_site *site)
{
	SCOPED(strbuf) struct strbuf text = {};

	/* A line that has no code has no address either. */
	if (site->symbol || site->addr.v) {
		strbuf__printf(&text, "0x%" PRIx64 "  ", site->addr.v);
		site__format_address(site, &text);
		strbuf__puts(&text, "  ");
	}
	strbuf__printf(&text, "%s%s at ", site->role == ROLE_EXIT ? "exit of " : "",
		       site->source.function ?: "code");
	format_frame(&site->source, &text);
	print_line(cli, COLOR_RESET, "    %s", strbuf__text(&text));
	array__for_each(frame, site->inlined_at, site->nr_inlined_at) {
		strbuf__truncate(&text, 0);
		format_frame(frame, &text);
		print_line(cli, COLOR_DIM, "      inlined into %s at %s", frame->function ?: "?",
			   strbuf__text(&text));
	}
}

static void print_row(const struct cli *cli, const struct row *row)
{
	const struct plan_site *site = row->site;
	SCOPED(strbuf) struct strbuf guard = {};

	print_place(cli, site);
	if (site->reason) {
		print_line(cli, COLOR_RED, "      skipped: %s [%s]",
			   refusal__describe(site->reason), refusal__name(site->reason));
		return;
	}
	if (site->moved)
		print_line(cli, COLOR_DIM, "      moved from 0x%" PRIx64, site->moved_from.v);
	if (site->guard) {
		expr__format(site->guard, row->probe->binary->arch, &guard);
		print_line(cli, COLOR_CYAN, "      counts only when %s (needs 'dwprobe trace')",
			   strbuf__text(&guard));
	}
	if (site->caveat)
		print_line(cli, COLOR_YELLOW, "      caveat: %s", site->caveat);
	array__for_each(arg, site->args, site->nr_args)
		print_value(cli, row, arg);
}

/* Gives the number of functions. */
static size_t print_rows(const struct cli *cli, struct row_list *rows)
{
	size_t nr_bodies = 0;

	vec__sort(rows, compare_rows);
	vec__for_each(row, rows) {
		const struct plan_binary *binary = row->probe->binary;

		if (row == rows->items || compare_bodies(row - 1, row)) {
			nr_bodies++;
			print_line(cli, COLOR_BOLD,
				   binary->kind == DSO_MODULE ? "  in %s [%s]" : "  in %s%.0s",
				   row__body_name(row), binary->name);
		}
		print_row(cli, row);
	}
	return nr_bodies;
}

static const struct plan_arg *row__arg(const struct row *row, const char *text)
{
	array__for_each(arg, row->site->args, row->site->nr_args) {
		if (strcmp(arg->text, text) == 0)
			return arg;
	}
	return NULL;
}

static struct error *totals__know_value(struct totals *totals, const char *text)
{
	vec__for_each(value, &totals->values) {
		if (strcmp(value->text, text) == 0)
			return NULL;
	}
	return vec__push(&totals->values, (struct value_count){ .text = text });
}

static void value_count__add_copy(struct value_count *value, const struct row *rows, size_t nr_rows)
{
	bool readable = true, fetchable = true;

	array__for_each(row, rows, nr_rows) {
		const struct plan_arg *arg = row__arg(row, value->text);
		struct tracefs_fetch fetch;
		bool has_fetch =
			arg && !tracefs_fetch__from_arg(row->probe->binary, row->site, arg, &fetch);

		if (row->site->reason)
			continue;
		readable &= has_fetch || (arg && arg->value);
		fetchable &= has_fetch;
	}
	value->readable += readable;
	value->fetchable += fetchable;
}

static struct error *totals__add_copy(struct totals *totals, const struct row *rows, size_t nr_rows)
{
	size_t nr_skipped = 0;

	array__for_each(row, rows, nr_rows) {
		nr_skipped += row->site->reason != REFUSAL_NONE;
		array__for_each(arg, row->site->args, row->site->nr_args)
			TRY(totals__know_value(totals, arg->text));
	}
	totals->nr_copies++;
	totals->nr_skipped_sites += nr_skipped;
	if (nr_skipped == nr_rows)
		return NULL;
	totals->nr_probed++;
	vec__for_each(value, &totals->values)
		value_count__add_copy(value, rows, nr_rows);
	return NULL;
}

static void totals__cleanup(struct totals *totals)
{
	vec__cleanup(&totals->values);
}

static struct error *print_totals(const struct cli *cli, struct row_list *rows, size_t nr_bodies)
{
	SCOPED(totals) struct totals totals = {};
	SCOPED(strbuf) struct strbuf text = {};

	vec__sort(rows, compare_copies);
	for (size_t first = 0, end = 0; first < rows->len; first = end) {
		while (end < rows->len && !compare_copies(&rows->items[first], &rows->items[end]))
			end++;
		TRY(totals__add_copy(&totals, &rows->items[first], end - first));
	}
	strbuf__printf(&text, "%zu %s in %zu function%s; %zu can be probed", totals.nr_copies,
		       totals.nr_copies == 1 ? "copy" : "copies", nr_bodies, plural(nr_bodies),
		       totals.nr_probed);
	if (rows->len != totals.nr_copies)
		strbuf__printf(&text, " (%zu sites, %zu skipped)", rows->len,
			       totals.nr_skipped_sites);
	vec__for_each(value, &totals.values) {
		strbuf__printf(&text, "; %s readable at %zu", value->text, value->readable);
		if (value->fetchable != value->readable)
			strbuf__printf(&text, " (%zu without BPF)", value->fetchable);
	}
	print_line(cli, COLOR_BOLD, "%s", strbuf__text(&text));
	return strbuf__check(&text);
}

static struct error *print_spec(const struct cli *cli, const struct plan_probe *probes,
				size_t nr_probes)
{
	SCOPED(vec) struct row_list rows = {};
	SCOPED(strbuf) struct strbuf grade = {};
	struct doubt doubt = {};
	size_t nr_bodies;

	array__for_each(probe, probes, nr_probes) {
		doubt__add(&doubt, probe->doubt);
		vec__for_each(site, &probe->sites) {
			if (site->role != ROLE_COMPANION)
				TRY(vec__push(&rows, (struct row){ probe, site }));
		}
		vec__for_each(site, &probe->skipped)
			TRY(vec__push(&rows, (struct row){ probe, site }));
	}
	print_line(cli, COLOR_BOLD, "%s", probes->spec);
	nr_bodies = print_rows(cli, &rows);
	array__for_each(probe, probes, nr_probes) {
		vec__for_each(note, &probe->notes)
			print_line(cli, COLOR_YELLOW, "  note: %s", *note);
	}
	doubt__format(&doubt, &grade);
	print_line(cli, doubt.grade ? COLOR_YELLOW : COLOR_GREEN, "  grade: %s",
		   strbuf__text(&grade));
	return print_totals(cli, &rows, nr_bodies);
}

struct error *sites_report__print(const struct cli *cli, const struct plan *plan)
{
	for (size_t first = 0, count; first < plan->probes.len; first += count) {
		count = plan__probes_of_spec(plan, first);
		if (first)
			fputc('\n', cli->out);
		TRY(print_spec(cli, &plan->probes.items[first], count));
	}
	return NULL;
}
