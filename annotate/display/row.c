/* One row: counts, a mark, the address and offset, arrows, the text, and remarks. */
#include "annotate/display/internal.h"

#include <inttypes.h>

#include "lib/path.h"
#include "probe/body/body.h"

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
