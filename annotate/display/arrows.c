/* Jumps as lines in the margin. All jumps to one place share a lane; short ones go innermost. */
#include "annotate/display/internal.h"

enum stroke {
	STROKE_UP = 1,
	STROKE_DOWN = 2,
	STROKE_RIGHT = 4, /* to an instruction */
};

struct arrow {
	const struct row *target;
	struct row *top, *bottom;
};

static struct row *display__jump_target(const struct display *display, const struct row *row)
{
	const struct disasm_line *insn = row->site ? NULL : annotation_line__insn(row->line);

	return insn && insn->jump ? display__find(display, &insn->jump->line) : NULL;
}

static int compare_lengths(const void *left, const void *right)
{
	const struct arrow *a = left, *b = right;

	return COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->target, b->target);
}

static bool arrow__fits(const struct arrow *arrow, unsigned int lane)
{
	for (const struct row *row = arrow->top; row <= arrow->bottom; row++) {
		if (row->lanes[lane])
			return false;
	}
	return true;
}

static void display__route(struct display *display, const struct arrow *arrow)
{
	unsigned int lane = 0;

	while (lane < MAX_LANES && !arrow__fits(arrow, lane))
		lane++;
	if (lane == MAX_LANES)
		return;
	display->nr_lanes = MAX(display->nr_lanes, lane + 1);
	for (struct row *row = arrow->top; row <= arrow->bottom; row++) {
		bool is_end =
			row == arrow->target || display__jump_target(display, row) == arrow->target;

		row->lanes[lane] = (row > arrow->top ? STROKE_UP : 0) |
				   (row < arrow->bottom ? STROKE_DOWN : 0) |
				   (is_end ? STROKE_RIGHT : 0);
	}
}

struct error *display__route_arrows(struct display *display)
{
	SCOPED(heap) struct arrow *by_target = calloc(display->rows.len + 1, sizeof(*by_target));
	SCOPED(vec) VEC(struct arrow) arrows = {};

	TRY_ALLOC(by_target);
	display->nr_lanes = 0;
	if (display->options.hide_arrows || display->only_chosen_jump)
		return NULL;
	vec__for_each(row, &display->rows) {
		struct row *target = display__jump_target(display, row);
		struct arrow *arrow = target ? &by_target[target - display->rows.items] : NULL;

		if (arrow)
			*arrow = (struct arrow){ target, arrow->top ?: MIN(row, target),
						 MAX(row, target) };
	}
	array__for_each(arrow, by_target, display->rows.len) {
		if (arrow->target)
			TRY(vec__push(&arrows, *arrow));
	}
	vec__sort(&arrows, compare_lengths);
	vec__for_each(arrow, &arrows)
		display__route(display, arrow);
	return NULL;
}

static uint8_t display__chosen_stroke(const struct display *display, const struct row *row,
				      bool *is_target)
{
	const struct row *from =
		display->chosen_jump ? display__find(display, display->chosen_jump) : NULL;
	const struct row *to = from ? display__jump_target(display, from) : NULL;

	*is_target = row == to;
	if (!to || row < MIN(from, to) || row > MAX(from, to))
		return 0;
	return (row > MIN(from, to) ? STROKE_UP : 0) | (row < MAX(from, to) ? STROKE_DOWN : 0) |
	       (row == from || row == to ? STROKE_RIGHT : 0);
}

/* @crossed: a line from an outer lane passes through. */
static const char *stroke__text(uint8_t stroke, bool crossed, bool ascii)
{
	static const char *const drawn[2][8] = {
		{ " ", "│", "│", "│", "╶", "└", "┌", "├" },
		{ "─", "┴", "┬", "─", "─", "┴", "┬", "┼" },
	};
	static const char *const typed[2][8] = {
		{ " ", "|", "|", "|", "-", "`", ",", "+" },
		{ "-", "+", "+", "-", "-", "+", "+", "+" },
	};

	return (ascii ? typed : drawn)[crossed][stroke];
}

void display__draw_arrows(const struct display *display, const struct row *row, struct styled *out)
{
	bool ascii = display->options.ascii, crossed = false, is_target = false;
	unsigned int nr_lanes = display->nr_lanes, nr_ends = 0;
	const uint8_t *lanes = row->lanes;
	uint8_t chosen;

	if (display->only_chosen_jump && !display->options.hide_arrows) {
		chosen = display__chosen_stroke(display, row, &is_target);
		lanes = &chosen;
		nr_lanes = 1;
	}
	for (unsigned int lane = nr_lanes; lane-- > 0;) {
		styled__puts(out, STYLE_FAINT, stroke__text(lanes[lane], crossed, ascii));
		crossed |= lanes[lane] & STROKE_RIGHT;
		nr_ends += (lanes[lane] & STROKE_RIGHT) != 0;
	}
	if (!display->only_chosen_jump && nr_ends)
		is_target = annotation_line__insn(row->line)->nr_jumps_here;
	if (nr_lanes)
		styled__puts(out, STYLE_FAINT, is_target ? ">" : stroke__text(0, crossed, ascii));
}
