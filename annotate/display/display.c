/* Which rows there are, and how wide their columns. */
#include "annotate/display/display.h"

void view__cleanup(struct view *view)
{
	vec__cleanup(&view->rows);
	hashmap__cleanup(&view->row_of);
}

struct row *view__find(const struct view *view, const struct annotation_line *line)
{
	return hashmap__get(&view->row_of, (uintptr_t)line);
}

static int nr_digits(uint64_t number, unsigned int base)
{
	int digits = 1;

	for (; number >= base; number /= base)
		digits++;
	return digits;
}

static void view__measure(struct view *view, const struct annotation_line *line)
{
	const struct disasm_line *insn = annotation_line__insn(line);

	if (line->line)
		view->number_width = MAX(view->number_width, nr_digits(line->line, 10));
	if (!insn)
		return;
	view->address_width = MAX(view->address_width, nr_digits(insn->insn.addr.v, 16));
	view->offset_width = MAX(view->offset_width, 1 + nr_digits(insn->symbol_offset, 10));
	view->bytes_width = MAX(view->bytes_width, 3 * insn->insn.size);
}

static struct error *view__add_insn(struct view *view, struct disasm_line *insn,
				    struct hashmap *latest_of_frame)
{
	struct row row = { .line = &insn->line };

	for (const struct annotation_site *site = insn->sites; site; site = site->next)
		TRY(vec__push(&view->rows, (struct row){ .line = &insn->line, .site = site }));
	if (annotation_line__has_code(&insn->line)) {
		row.refusal = insn->line.refusal;
		row.repeats_refusal = insn > insn->line.copy->insns &&
				      annotation_line__has_code(&insn[-1].line) &&
				      insn[-1].line.refusal == row.refusal;
		row.earlier = hashmap__get(latest_of_frame, (uintptr_t)insn->line.frame);
		TRY(hashmap__set(latest_of_frame, (uintptr_t)insn->line.frame, insn));
	}
	return vec__push(&view->rows, row);
}

static struct error *view__add_other(struct view *view, struct annotation_line *line)
{
	struct row row = { .line = line, .refusal = line->refusal };

	if (line->kind == LINE_SOURCE && line->copy && view->options.hide_source)
		return NULL;
	/* Among instructions, a site stands on its instruction. */
	if (line->copy)
		return vec__push(&view->rows, row);
	vec__for_each(site, &view->annotation->sites) {
		if ((*site)->source == line)
			TRY(vec__push(&view->rows, (struct row){ .line = line, .site = *site }));
	}
	return vec__push(&view->rows, row);
}

struct error *view__arrange(struct view *view)
{
	const struct annotation *annotation = view->annotation;
	const struct annotation_lines *lines =
		view->options.source_alone ? &annotation->source : &annotation->mixed;
	SCOPED(hashmap) struct hashmap latest_of_frame = {};

	view__cleanup(view);
	view->address_width = view->offset_width = 0;
	view->number_width = view->bytes_width = 0;
	vec__for_each(line, lines) {
		struct disasm_line *insn = annotation_line__insn(*line);

		view__measure(view, *line);
		TRY(insn ? view__add_insn(view, insn, &latest_of_frame) :
			   view__add_other(view, *line));
	}
	vec__for_each(row, &view->rows)
		TRY(hashmap__set(&view->row_of, (uintptr_t)row->line, row));
	return view__route_arrows(view);
}

double view__heat(const struct view *view, const struct annotation_line *line)
{
	return annotation__heat(view->annotation, line, view->options.percent_type);
}

static int compare_heat(const void *left, const void *right, void *view)
{
	const struct annotation_line *a = *(const struct annotation_line *const *)left;
	const struct annotation_line *b = *(const struct annotation_line *const *)right;

	return COMPARE(view__heat(view, b), view__heat(view, a)) ?:
		       COMPARE(a->offset, b->offset)		 ?:
								   COMPARE(a->line, b->line);
}

struct error *view__rank(const struct view *view, const struct annotation_lines *lines,
			 enum line_kind kind, struct annotation_lines *ranked)
{
	vec__for_each(line, lines) {
		if ((*line)->kind == kind && view__heat(view, *line) > 0)
			TRY(vec__push(ranked, *line));
	}
	if (ranked->len)
		qsort_r(ranked->items, ranked->len, sizeof(struct annotation_line *), compare_heat,
			(void *)view);
	return NULL;
}
