/* Jumps as lines in the margin. All jumps to one place share a lane; short ones go innermost. */
#include "annotate/display/display.h"

enum stroke {
	STROKE_UP = 1,
	STROKE_DOWN = 2,
	STROKE_RIGHT = 4, /* to an instruction */
};

struct arrow {
	const struct row *target;
	struct row *top, *bottom;
};

static struct row *view__jump_target(const struct view *view, const struct row *row)
{
	const struct disasm_line *insn = row->site ? NULL : annotation_line__insn(row->line);

	return insn && insn->jump ? view__find(view, &insn->jump->line) : NULL;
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

static void view__route(struct view *view, const struct arrow *arrow)
{
	unsigned int lane = 0;

	while (lane < MAX_LANES && !arrow__fits(arrow, lane))
		lane++;
	if (lane == MAX_LANES)
		return;
	view->nr_lanes = MAX(view->nr_lanes, lane + 1);
	for (struct row *row = arrow->top; row <= arrow->bottom; row++) {
		bool is_end = row == arrow->target || view__jump_target(view, row) == arrow->target;

		row->lanes[lane] = (row > arrow->top ? STROKE_UP : 0) |
				   (row < arrow->bottom ? STROKE_DOWN : 0) |
				   (is_end ? STROKE_RIGHT : 0);
	}
}

struct error *view__route_arrows(struct view *view)
{
	SCOPED(heap) struct arrow *by_target = calloc(view->rows.len + 1, sizeof(*by_target));
	SCOPED(vec) VEC(struct arrow) arrows = {};

	TRY_ALLOC(by_target);
	view->nr_lanes = 0;
	if (view->options.hide_arrows || view->only_chosen_jump)
		return NULL;
	vec__for_each(row, &view->rows) {
		struct row *target = view__jump_target(view, row);
		struct arrow *arrow = target ? &by_target[target - view->rows.items] : NULL;

		if (arrow)
			*arrow = (struct arrow){ target, arrow->top ?: MIN(row, target),
						 MAX(row, target) };
	}
	array__for_each(arrow, by_target, view->rows.len) {
		if (arrow->target)
			TRY(vec__push(&arrows, *arrow));
	}
	vec__sort(&arrows, compare_lengths);
	vec__for_each(arrow, &arrows)
		view__route(view, arrow);
	return NULL;
}

static uint8_t view__chosen_stroke(const struct view *view, const struct row *row, bool *is_target)
{
	const struct row *from = view->chosen_jump ? view__find(view, view->chosen_jump) : NULL;
	const struct row *to = from ? view__jump_target(view, from) : NULL;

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

void view__draw_arrows(const struct view *view, const struct row *row, struct styled *out)
{
	bool ascii = view->options.ascii, crossed = false, is_target = false;
	unsigned int nr_lanes = view->nr_lanes, nr_ends = 0;
	const uint8_t *lanes = row->lanes;
	uint8_t chosen;

	if (view->only_chosen_jump && !view->options.hide_arrows) {
		chosen = view__chosen_stroke(view, row, &is_target);
		lanes = &chosen;
		nr_lanes = 1;
	}
	for (unsigned int lane = nr_lanes; lane-- > 0;) {
		styled__puts(out, STYLE_FAINT, stroke__text(lanes[lane], crossed, ascii));
		crossed |= lanes[lane] & STROKE_RIGHT;
		nr_ends += (lanes[lane] & STROKE_RIGHT) != 0;
	}
	if (!view->only_chosen_jump && nr_ends)
		is_target = annotation_line__insn(row->line)->nr_jumps_here;
	if (nr_lanes)
		styled__puts(out, STYLE_FAINT, is_target ? ">" : stroke__text(0, crossed, ascii));
}
