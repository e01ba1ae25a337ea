/* Which rows there are, and how wide their columns. */
#include "annotate/display/internal.h"

#include <inttypes.h>
#include <stdio.h>

#include "probe/body/body.h"

void display__cleanup(struct display *display)
{
	vec__cleanup(&display->rows);
	hashmap__cleanup(&display->row_of);
}

struct row *display__find(const struct display *display, const struct annotation_line *line)
{
	return hashmap__get(&display->row_of, (uintptr_t)line);
}

static int nr_digits(uint64_t number, unsigned int base)
{
	int digits = 1;

	for (; number >= base; number /= base)
		digits++;
	return digits;
}

static void display__measure(struct display *display, const struct annotation_line *line)
{
	const struct disasm_line *insn = annotation_line__insn(line);

	if (line->line)
		display->number_width = MAX(display->number_width, nr_digits(line->line, 10));
	if (!insn)
		return;
	display->address_width = MAX(display->address_width, nr_digits(insn->insn.addr.v, 16));
	display->offset_width = MAX(display->offset_width, 1 + nr_digits(insn->symbol_offset, 10));
	display->bytes_width = MAX(display->bytes_width, 3 * insn->insn.size);
}

static struct error *display__add_insn(struct display *display, struct disasm_line *insn,
				       struct hashmap *latest_of_frame)
{
	struct row row = { .line = &insn->line };

	for (const struct annotation_site *site = insn->sites; site; site = site->next)
		TRY(vec__push(&display->rows, (struct row){ .line = &insn->line, .site = site }));
	if (annotation_line__has_code(&insn->line)) {
		row.refusal = insn->line.refusal;
		row.repeats_refusal = insn > insn->line.copy->insns &&
				      annotation_line__has_code(&insn[-1].line) &&
				      insn[-1].line.refusal == row.refusal;
		row.earlier = hashmap__get(latest_of_frame, (uintptr_t)insn->line.frame);
		TRY(hashmap__set(latest_of_frame, (uintptr_t)insn->line.frame, insn));
	}
	return vec__push(&display->rows, row);
}

static struct error *display__add_other(struct display *display, struct annotation_line *line)
{
	struct row row = { .line = line, .refusal = line->refusal };

	if (line->kind == LINE_SOURCE && line->copy && display->options.hide_source)
		return NULL;
	/* Among instructions, a site stands on its instruction. */
	if (line->copy)
		return vec__push(&display->rows, row);
	vec__for_each(site, &display->annotation->sites) {
		if ((*site)->source == line)
			TRY(vec__push(&display->rows, (struct row){ .line = line, .site = *site }));
	}
	return vec__push(&display->rows, row);
}

struct error *display__arrange(struct display *display)
{
	const struct annotation *annotation = display->annotation;
	const struct annotation_lines *lines =
		display->options.source_alone ? &annotation->source : &annotation->mixed;
	SCOPED(hashmap) struct hashmap latest_of_frame = {};

	display__cleanup(display);
	display->address_width = display->offset_width = 0;
	display->number_width = display->bytes_width = 0;
	vec__for_each(line, lines) {
		struct disasm_line *insn = annotation_line__insn(*line);

		display__measure(display, *line);
		TRY(insn ? display__add_insn(display, insn, &latest_of_frame) :
			   display__add_other(display, *line));
	}
	vec__for_each(row, &display->rows)
		TRY(hashmap__set(&display->row_of, (uintptr_t)row->line, row));
	return display__route_arrows(display);
}

double display__heat(const struct display *display, const struct annotation_line *line)
{
	return annotation__heat(display->annotation, line, display->options.percent_type);
}

static int compare_heat(const void *left, const void *right, void *display)
{
	const struct annotation_line *a = *(const struct annotation_line *const *)left;
	const struct annotation_line *b = *(const struct annotation_line *const *)right;

	return COMPARE(display__heat(display, b), display__heat(display, a)) ?:
		       COMPARE(a->offset, b->offset)			     ?:
		       COMPARE(a->line, b->line);
}

struct error *display__rank(const struct display *display, const struct annotation_lines *lines,
			    enum line_kind kind, struct annotation_lines *ranked)
{
	vec__for_each(line, lines) {
		if ((*line)->kind == kind && display__heat(display, *line) > 0)
			TRY(vec__push(ranked, *line));
	}
	if (ranked->len)
		qsort_r(ranked->items, ranked->len, sizeof(struct annotation_line *), compare_heat,
			(void *)display);
	return NULL;
}
