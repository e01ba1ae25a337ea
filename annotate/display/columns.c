/* The columns of counts, and those that branch stacks add. */
#include "annotate/display/internal.h"

#include <inttypes.h>
#include <stdio.h>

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

static enum column_kind display__column(const struct display *display,
					const struct annotation_event *event)
{
	if (display->options.column != COLUMN_NATURAL)
		return display->options.column;
	return event->kind == COUNT_SAMPLES ? COLUMN_PERCENT : COLUMN_SAMPLES;
}

static int display__column_width(const struct display *display,
				 const struct annotation_event *event)
{
	enum column_kind column = display__column(display, event);
	uint64_t most = column == COLUMN_PERIOD ? event->local.period : event->local.samples;
	int width = MAX((int)strnlen(event->name, MAX_NAME_WIDTH), PERCENT_WIDTH);

	return column == COLUMN_PERCENT ? width : MAX(width, snprintf(NULL, 0, "%" PRIu64, most));
}

void display__draw_header(const struct display *display, struct styled *out)
{
	styled__reset(out);
	vec__for_each(event, &display->annotation->events)
		styled__printf(out, STYLE_HEADING, "%*.*s ", display__column_width(display, event),
			       MAX_NAME_WIDTH, event->name);
	if (display->annotation->branches.present && !display->options.source_alone)
		styled__printf(out, STYLE_HEADING, "%*s %*s ", IPC_WIDTH, "IPC", CYCLES_WIDTH,
			       "cycles");
}

void display__draw_event(const struct display *display, size_t index, struct styled *out)
{
	const struct annotation_event *event = &display->annotation->events.items[index];
	enum column_kind column = display__column(display, event);
	SCOPED(strbuf) struct strbuf amount = {};

	annotation_event__describe(event, &amount);
	out->text.failed |= amount.failed;
	styled__printf(out, STYLE_PLAIN, "%s: %s", event->name, strbuf__text(&amount));
	if (column == COLUMN_PERCENT)
		styled__printf(out, STYLE_PLAIN, ", in percent (%s)",
			       percent_type_names[display->options.percent_type]);
	else if (column == COLUMN_PERIOD)
		styled__printf(out, STYLE_PLAIN, ", period %" PRIu64, event->local.period);
}

static void display__draw_count(const struct display *display, const struct annotation_line *line,
				size_t index, struct styled *out)
{
	const struct annotation_event *event = &display->annotation->events.items[index];
	const struct line_count *count = &line->counts[index];
	enum column_kind column = display__column(display, event);
	double percent = count->percent[display->options.percent_type];
	enum style style = percent >= HOT_PERCENT  ? STYLE_HOT :
			   percent >= WARM_PERCENT ? STYLE_WARM :
						     STYLE_PLAIN;
	int width = display__column_width(display, event);
	char graded[sizeof(">=18446744073709551615")];

	snprintf(graded, sizeof(graded), "%s%" PRIu64, grade__sign(count->grade),
		 count->sum.samples);
	if (count->is_known && count->grade &&
	    (count->sum.samples ? column != COLUMN_PERCENT :
				  event->kind == COUNT_EXECUTIONS && count->grade & GRADE_AT_LEAST))
		styled__printf(out, style, "%*s ", width, graded);
	else if (event->kind == COUNT_EXECUTIONS && annotation_line__has_code(line) &&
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

void display__draw_counts(const struct display *display, const struct annotation_line *line,
			  struct styled *out)
{
	const struct annotation *annotation = display->annotation;

	for (size_t i = 0; i < annotation->nr_counts; i++) {
		if (line)
			display__draw_count(display, line, i, out);
		else
			styled__pad(out, out->width + 1 +
						 display__column_width(
							 display, &annotation->events.items[i]));
	}
	if (annotation->branches.present && !display->options.source_alone)
		draw_branch_columns(line ? annotation_line__insn(line) : NULL, out);
}
