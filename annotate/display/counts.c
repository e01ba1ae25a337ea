/* The columns of counts, and those that branch stacks add. */
#include <inttypes.h>
#include <stdio.h>

#include "annotate/display/display.h"

#define PERCENT_WIDTH 7
#define MAX_NAME_WIDTH 20
#define IPC_WIDTH 5
#define CYCLES_WIDTH 7

const char *const percent_type_names[] = {
	[PERCENT_LOCAL_PERIOD] = "local-period",
	[PERCENT_GLOBAL_PERIOD] = "global-period",
	[PERCENT_LOCAL_HITS] = "local-hits",
	[PERCENT_GLOBAL_HITS] = "global-hits",
	NULL,
};

static enum column_kind view__column(const struct view *view, const struct annotation_event *event)
{
	if (view->options.column != COLUMN_NATURAL)
		return view->options.column;
	return event->kind == COUNT_SAMPLES ? COLUMN_PERCENT : COLUMN_SAMPLES;
}

static int view__column_width(const struct view *view, const struct annotation_event *event)
{
	enum column_kind column = view__column(view, event);
	uint64_t most = column == COLUMN_PERIOD ? event->local.period : event->local.samples;
	int width = MAX((int)strnlen(event->name, MAX_NAME_WIDTH), PERCENT_WIDTH);

	return column == COLUMN_PERCENT ? width : MAX(width, snprintf(NULL, 0, "%" PRIu64, most));
}

void view__draw_header(const struct view *view, struct styled *out)
{
	styled__reset(out);
	vec__for_each(event, &view->annotation->events)
		styled__printf(out, STYLE_HEADING, "%*.*s ", view__column_width(view, event),
			       MAX_NAME_WIDTH, event->name);
	if (view->annotation->branches.present && !view->options.source_alone)
		styled__printf(out, STYLE_HEADING, "%*s %*s ", IPC_WIDTH, "IPC", CYCLES_WIDTH,
			       "cycles");
}

void view__draw_event(const struct view *view, size_t index, struct styled *out)
{
	const struct annotation_event *event = &view->annotation->events.items[index];
	enum column_kind column = view__column(view, event);
	SCOPED(strbuf) struct strbuf amount = {};

	annotation_event__describe(event, &amount);
	out->text.failed |= amount.failed;
	styled__printf(out, STYLE_PLAIN, "%s: %s", event->name, strbuf__text(&amount));
	if (column == COLUMN_PERCENT)
		styled__printf(out, STYLE_PLAIN, ", in percent (%s)",
			       percent_type_names[view->options.percent_type]);
	else if (column == COLUMN_PERIOD)
		styled__printf(out, STYLE_PLAIN, ", period %" PRIu64, event->local.period);
}

static void view__draw_count(const struct view *view, const struct annotation_line *line,
			     size_t index, struct styled *out)
{
	const struct annotation_event *event = &view->annotation->events.items[index];
	const struct line_count *count = &line->counts[index];
	enum column_kind column = view__column(view, event);
	double percent = count->percent[view->options.percent_type];
	enum style style = percent >= HOT_PERCENT  ? STYLE_HOT :
			   percent >= WARM_PERCENT ? STYLE_WARM :
						     STYLE_PLAIN;
	int width = view__column_width(view, event);

	if (event->kind == COUNT_EXECUTIONS && annotation_line__has_code(line) &&
	    !count->sum.samples)
		styled__printf(out, count->is_known ? STYLE_REFUSED : STYLE_FAINT, "%*s ", width,
			       count->is_known ? "never" : "?");
	else if (!count->sum.samples)
		styled__pad(out, out->width + width + 1);
	else if (column == COLUMN_PERCENT)
		styled__printf(out, style, "%*.2f ", width, percent);
	else
		styled__printf(out, style, "%*" PRIu64 " ", width,
			       column == COLUMN_PERIOD ? count->sum.period : count->sum.samples);
}

static void draw_branch_columns(const struct disasm_line *insn, struct styled *out)
{
	size_t start = out->width;

	if (insn && insn->ipc > 0)
		styled__printf(out, STYLE_PLAIN, "%*.2f", IPC_WIDTH, insn->ipc);
	styled__pad(out, start + IPC_WIDTH + 1);
	if (insn && insn->branch && insn->branch->nr_timed)
		styled__printf(out, STYLE_PLAIN, "%*" PRIu64, CYCLES_WIDTH,
			       insn->branch->cycles / insn->branch->nr_timed);
	styled__pad(out, start + IPC_WIDTH + CYCLES_WIDTH + 2);
}

void view__draw_counts(const struct view *view, const struct annotation_line *line,
		       struct styled *out)
{
	const struct annotation *annotation = view->annotation;

	for (size_t i = 0; i < annotation->nr_counts; i++) {
		if (line)
			view__draw_count(view, line, i, out);
		else
			styled__pad(out,
				    out->width + 1 +
					    view__column_width(view, &annotation->events.items[i]));
	}
	if (annotation->branches.present && !view->options.source_alone)
		draw_branch_columns(line ? annotation_line__insn(line) : NULL, out);
}
