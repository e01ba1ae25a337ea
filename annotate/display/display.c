/* Which rows there are, and how wide their columns. */
#include "annotate/display/display.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/path.h"
#include "probe/body/body.h"

/* Jumps as lines in the margin. All jumps to one place share a lane; short ones go innermost. */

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

/* Gives the jumps their lanes, as far as there are any. */
static struct error *display__route_arrows(struct display *display)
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

static void display__draw_arrows(const struct display *display, const struct row *row,
				 struct styled *out)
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

/* The columns of counts, and those that branch stacks add. */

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

/* These append. Without @line, the columns are blank. */
static void display__draw_counts(const struct display *display, const struct annotation_line *line,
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

/* One row: counts, a mark, the address and offset, arrows, the text, and remarks. */

#define REMARK_COLUMN 44 /* from the start of the text */
#define INDENT 2
#define MAX_INDENT_DEPTH 12

struct pen {
	const struct display *display;
	const struct display_options *options;
	const struct row *row;
	struct styled *out;
	size_t text_start;
	bool has_remark;
};

static const char *display__path(const struct display *display, const char *path)
{
	return !path ? "?" : display->options.full_paths ? path : path__base(path);
}

void display__draw_location(const struct display *display, const struct annotation_line *line,
			    enum style style, struct styled *out)
{
	const char *file = line->file;
	uint32_t number = line->line;

	for (const struct annotation_frame *frame = line->frame; frame; frame = frame->caller) {
		styled__printf(out, style, "%s%s %s:%" PRIu32, frame == line->frame ? "" : " < ",
			       frame->function, display__path(display, file), number);
		file = frame->call_file;
		number = frame->call_line;
	}
}

static void pen__start_remark(struct pen *pen)
{
	if (!pen->has_remark)
		styled__pad(pen->out, MAX(pen->text_start + REMARK_COLUMN, pen->out->width + 2));
	styled__puts(pen->out, STYLE_FAINT, pen->has_remark ? " ; " : "; ");
	pen->has_remark = true;
}

static void pen__remark_refusal(struct pen *pen, enum refusal refusal)
{
	pen__start_remark(pen);
	styled__printf(pen->out, STYLE_REFUSED, "[%s]", refusal__name(refusal));
}

static void pen__draw_grade(struct pen *pen, const struct doubt *doubt)
{
	if (doubt->grade)
		styled__printf(pen->out, STYLE_WARM, " [%s: %s]", grade__name(doubt->grade),
			       doubt_reason__name(doubt->reason));
}

static bool pen__shows_offset(const struct pen *pen, const struct disasm_line *insn)
{
	return pen->options->offsets == OFFSETS_ALL || insn->nr_jumps_here ||
	       (pen->options->offsets == OFFSETS_CALLS && insn__is_call(&insn->insn));
}

static void pen__draw_place(struct pen *pen, const struct disasm_line *insn)
{
	const struct display *display = pen->display;
	char offset[24] = "";

	if (pen->options->addresses)
		styled__printf(pen->out, STYLE_FAINT, "%*" PRIx64 " ", display->address_width,
			       insn->insn.addr.v);
	if (pen->options->jump_counts)
		styled__printf(pen->out, STYLE_FAINT, "%3.0u ", insn->nr_jumps_here);
	if (pen__shows_offset(pen, insn))
		snprintf(offset, sizeof(offset), "+%" PRIu64, insn->symbol_offset);
	styled__printf(pen->out, insn->nr_jumps_here ? STYLE_PLAIN : STYLE_FAINT, "%*s",
		       display->offset_width, offset);
}

/* All that comes before the text. */
static void pen__draw_margin(struct pen *pen)
{
	const struct annotation_line *line = pen->row->line;
	const struct display_options *options = pen->options;
	const struct display *display = pen->display;
	bool is_site = pen->row->site;
	bool counts = !is_site && (line->kind == LINE_INSN || options->source_alone);
	bool has_number = !is_site && line->kind == LINE_SOURCE && !options->hide_line_numbers;
	int width = display->offset_width + (options->jump_counts ? 4 : 0) +
		    (options->addresses ? display->address_width + 1 : 0);
	size_t start;

	display__draw_counts(display, counts ? line : NULL, pen->out);
	styled__puts(pen->out, STYLE_REFUSED, counts && pen->row->refusal ? "x " : "  ");
	start = pen->out->width;
	if (!is_site && line->kind == LINE_INSN)
		pen__draw_place(pen, annotation_line__insn(line));
	styled__pad(pen->out, start + (options->source_alone ? 0 : width + 1));
	display__draw_arrows(display, pen->row, pen->out);
	if (has_number)
		styled__printf(pen->out, STYLE_FAINT, "%*" PRIu32 " ", display->number_width,
			       line->line);
	else if (options->source_alone || (!options->hide_source && display->number_width))
		styled__pad(pen->out, pen->out->width + display->number_width + 1);
	else
		styled__puts(pen->out, STYLE_PLAIN, " ");
	pen->text_start = pen->out->width;
}

static void pen__draw_site(struct pen *pen)
{
	const struct annotation_site *site = pen->row->site;
	enum style style = site->refusal ? STYLE_REFUSED : STYLE_PROBE;

	styled__printf(pen->out, style, "%s %s%s%s", pen->options->ascii ? "*" : "●", site->event,
		       site->fetches[0] ? " " : "", site->fetches);
	if (site->is_installed)
		styled__puts(pen->out, style, " (installed)");
	if (site->refusal)
		styled__printf(pen->out, style, " (skipped: %s)", refusal__name(site->refusal));
	else
		pen__draw_grade(pen, &site->doubt);
}

/* The arguments of C++ and Rust generics would push the source off the screen. */
static void pen__draw_short_name(struct pen *pen, const char *name)
{
	bool can_shorten = *name != '<' && !strstr(name, "operator");
	SCOPED(strbuf) struct strbuf brief = {};
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		depth -= depth && *at == '>' && at[-1] != '-';
		if (!depth)
			strbuf__putc(&brief, *at);
		depth += can_shorten && *at == '<';
	}
	pen->out->text.failed |= brief.failed;
	styled__puts(pen->out, STYLE_FAINT, strbuf__text(&brief));
}

static void pen__draw_source(struct pen *pen)
{
	const struct annotation_line *line = pen->row->line;
	bool is_own = !line->copy || line->frame == line->copy->frame;
	const char *text = line->copy ? line->text + strspn(line->text, " \t") : line->text;

	if (line->copy)
		styled__pad(pen->out, pen->out->width + (size_t)INDENT * MIN(line->frame->depth,
									     MAX_INDENT_DEPTH));
	if (!is_own || (line->copy && !text[0])) {
		pen__draw_short_name(pen, line->frame->function);
		styled__printf(pen->out, STYLE_FAINT, " (%s)%s",
			       display__path(pen->display, line->file), text[0] ? ": " : "");
	}
	styled__puts(pen->out, line->is_repeat || !is_own ? STYLE_FAINT : STYLE_SOURCE, text);
	if (is_own && line->refusal) {
		pen__remark_refusal(pen, line->refusal);
	} else if (is_own && line->spec && !line->is_repeat) {
		pen__start_remark(pen);
		styled__puts(pen->out, STYLE_PROBE, line->spec);
		pen__draw_grade(pen, &line->doubt);
	}
}

static const char *location_of(struct annotation_variables variables, const char *name)
{
	array__for_each(variable, variables.items, variables.len) {
		if (strcmp(variable->name, name) == 0)
			return variable->location;
	}
	return NULL;
}

static void pen__draw_variable(struct pen *pen, const char *name, const char *location,
			       bool *is_first)
{
	if (*is_first)
		pen__start_remark(pen);
	styled__printf(pen->out, STYLE_FAINT, "%s%s=%s", *is_first ? "" : " ", name, location);
	*is_first = false;
}

/* Only what differs from the rows above. */
static struct error *pen__remark_variables(struct pen *pen)
{
	struct annotation *annotation = pen->display->annotation;
	struct annotation_variables now, earlier = {};
	bool is_first = true;

	TRY(annotation__variables_at(annotation, pen->row->line, &now));
	if (pen->row->earlier)
		TRY(annotation__variables_at(annotation, &pen->row->earlier->line, &earlier));
	array__for_each(variable, now.items, now.len) {
		const char *before = location_of(earlier, variable->name);

		if (variable->location && (!before || strcmp(before, variable->location) != 0))
			pen__draw_variable(pen, variable->name, variable->location, &is_first);
	}
	array__for_each(variable, earlier.items, earlier.len) {
		if (variable->location && !location_of(now, variable->name))
			pen__draw_variable(pen, variable->name, "-", &is_first);
	}
	return NULL;
}

static void pen__remark_branch(struct pen *pen, const struct disasm_line *insn)
{
	const struct branch_stats *branch = insn->branch;
	uint64_t judged = branch->predicted + branch->mispredicted;

	if (branch->nr_timed) {
		pen__start_remark(pen);
		styled__printf(pen->out, STYLE_PLAIN, "%" PRIu64 " to %" PRIu64 " cycles",
			       branch->min_cycles, branch->max_cycles);
	}
	if (insn->insn.flow == FLOW_BRANCH) {
		pen__start_remark(pen);
		styled__printf(pen->out, STYLE_PLAIN, "taken %.1f%%",
			       100.0 * (double)branch->taken / (double)branch->reached);
	}
	if (judged) {
		pen__start_remark(pen);
		styled__printf(pen->out, STYLE_PLAIN, "predicted %.1f%%",
			       100.0 * (double)branch->predicted / (double)judged);
	}
}

static const char *disasm_line__direction(const struct disasm_line *insn, bool ascii)
{
	bool jumps = insn->insn.flow == FLOW_JUMP || insn->insn.flow == FLOW_BRANCH;
	bool stays = jumps && body__insn(insn->line.copy->body, insn->insn.target);

	if (insn->jump ? insn->jump > insn : stays && insn->insn.target.v > insn->insn.addr.v)
		return ascii ? "v " : "↓ ";
	if (stays)
		return ascii ? "^ " : "↑ ";
	if (insn->leaves)
		return ascii ? "< " : "← ";
	if (insn__is_call(&insn->insn) || jumps)
		return ascii ? "> " : "→ ";
	return "  ";
}

static struct error *pen__draw_insn(struct pen *pen, const struct disasm_line *insn)
{
	const struct display_options *options = pen->options;
	double heat = display__heat(pen->display, &insn->line);
	enum style style = !annotation_line__has_code(&insn->line) ? STYLE_FAINT :
			   heat >= HOT_PERCENT			   ? STYLE_HOT :
								     STYLE_PLAIN;

	if (options->bytes) {
		array__for_each(byte, insn->bytes.data, insn->bytes.size)
			styled__printf(pen->out, STYLE_FAINT, "%02x ", *byte);
		styled__pad(pen->out, pen->text_start + pen->display->bytes_width);
		pen->text_start = pen->out->width;
	}
	styled__puts(pen->out, STYLE_FAINT, disasm_line__direction(insn, options->ascii));
	if (options->raw)
		styled__printf(pen->out, style, "%-6s %s", insn->mnemonic, insn->operands);
	else
		styled__puts(pen->out, style, insn->line.text);
	if (insn->is_context) {
		pen__start_remark(pen);
		styled__puts(pen->out, STYLE_FAINT, "(caller)");
	}
	if (pen->row->refusal && !pen->row->repeats_refusal)
		pen__remark_refusal(pen, pen->row->refusal);
	if (insn->branch)
		pen__remark_branch(pen, insn);
	if (insn->line.frame &&
	    (options->locations || (options->hot_locations && heat >= WARM_PERCENT))) {
		pen__start_remark(pen);
		display__draw_location(pen->display, &insn->line, STYLE_SOURCE, pen->out);
	}
	if (options->hide_variables || !annotation_line__has_code(&insn->line))
		return NULL;
	return pen__remark_variables(pen);
}

struct error *display__draw(const struct display *display, const struct row *row,
			    struct styled *out)
{
	struct pen pen = { display, &display->options, row, .out = out };

	styled__reset(out);
	if (row->line->kind != LINE_HEADING)
		pen__draw_margin(&pen);
	if (row->site)
		pen__draw_site(&pen);
	else if (row->line->kind == LINE_HEADING)
		styled__puts(out, STYLE_HEADING, row->line->text);
	else if (row->line->kind == LINE_GAP)
		styled__printf(out, STYLE_FAINT, "  ... %s", row->line->text);
	else if (row->line->kind == LINE_SOURCE)
		pen__draw_source(&pen);
	else
		TRY(pen__draw_insn(&pen, annotation_line__insn(row->line)));
	return strbuf__check(&out->text);
}
