/* The listing as text: what was counted, the hottest lines, the rows, and why sites are refused. */
#include <inttypes.h>

#include "annotate/display/print.h"
#include "lib/path.h"

#define MAX_HOT_LINES 10

struct printer {
	struct display display;
	struct styled row;
	bool color;
	FILE *out;
};

static void printer__cleanup(struct printer *printer)
{
	display__cleanup(&printer->display);
	styled__cleanup(&printer->row);
}

static struct error *printer__end_row(struct printer *printer)
{
	static const char *const codes[NR_STYLES] = {
		[STYLE_HEADING] = "\033[1m",  [STYLE_SOURCE] = "\033[36m",
		[STYLE_FAINT] = "\033[2m",    [STYLE_WARM] = "\033[32m",
		[STYLE_HOT] = "\033[31m",     [STYLE_PROBE] = "\033[35m",
		[STYLE_REFUSED] = "\033[33m",
	};
	const char *text = strbuf__text(&printer->row.text);
	size_t end = printer->row.text.len;

	TRY(strbuf__check(&printer->row.text));
	while (end && text[end - 1] == ' ')
		end--;
	vec__for_each(run, &printer->row.runs) {
		const char *code = printer->color ? codes[run->style] : NULL;

		if (run->start >= end)
			break;
		fputs(code ?: "", printer->out);
		fwrite(text + run->start, 1, MIN(run->len, end - run->start), printer->out);
		fputs(code ? "\033[0m" : "", printer->out);
	}
	fputc('\n', printer->out);
	styled__reset(&printer->row);
	return NULL;
}

static void printer__draw_hot_line(struct printer *printer, const struct annotation_line *line)
{
	const struct disasm_line *insn = annotation_line__insn(line);
	struct styled *row = &printer->row;

	styled__printf(
		row, display__heat(&printer->display, line) >= HOT_PERCENT ? STYLE_HOT : STYLE_WARM,
		"%7.2f%%  ", display__heat(&printer->display, line));
	if (insn)
		styled__printf(row, STYLE_PLAIN, "%s+%" PRIu64, insn->symbol ?: line->copy->symbol,
			       insn->symbol_offset);
	else
		styled__printf(row, STYLE_PLAIN, "%s:%" PRIu32,
			       printer->display.options.full_paths ? line->file :
								     path__base(line->file),
			       line->line);
	styled__printf(row, STYLE_SOURCE, "  %s", line->text + strspn(line->text, " \t"));
}

static struct error *printer__summarise(struct printer *printer)
{
	const struct annotation *annotation = printer->display.annotation;
	SCOPED(vec) struct annotation_lines hot = {};

	for (size_t i = 0; i < annotation->events.len; i++) {
		display__draw_event(&printer->display, i, &printer->row);
		TRY(printer__end_row(printer));
	}
	if (annotation->branches.present && annotation->branches.coverage > 0)
		fprintf(printer->out, "Average IPC %.2f, over %.1f%% of the instructions\n",
			annotation->branches.average_ipc, annotation->branches.coverage);
	TRY(display__rank(&printer->display, &annotation->source, LINE_SOURCE, &hot));
	if (!hot.len)
		TRY(display__rank(&printer->display, &annotation->mixed, LINE_INSN, &hot));
	for (size_t i = 0; i < MIN(hot.len, MAX_HOT_LINES); i++) {
		if (i && display__heat(&printer->display, hot.items[i]) < WARM_PERCENT)
			break;
		fputs(i ? "" : "\nHottest lines\n", printer->out);
		printer__draw_hot_line(printer, hot.items[i]);
		TRY(printer__end_row(printer));
	}
	fputc('\n', printer->out);
	return NULL;
}

static struct error *printer__explain_refusals(struct printer *printer)
{
	uint64_t seen = 0;

	vec__for_each(row, &printer->display.rows) {
		enum refusal refusal = row->site ? row->site->refusal : row->refusal;

		if (!refusal || seen & UINT64_C(1) << refusal)
			continue;
		fputs(seen ? "" : "\nWhy some places cannot be probed (x)\n", printer->out);
		seen |= UINT64_C(1) << refusal;
		styled__printf(&printer->row, STYLE_REFUSED, "  [%s]", refusal__name(refusal));
		styled__printf(&printer->row, STYLE_PLAIN, " %s", refusal__describe(refusal));
		TRY(printer__end_row(printer));
	}
	return NULL;
}

struct error *annotation__print_text(struct annotation *annotation,
				     const struct display_options *options, bool color, FILE *out)
{
	SCOPED(printer)
	struct printer printer = { .display = { annotation, .options = *options },
				   .color = color,
				   .out = out };

	TRY(display__arrange(&printer.display));
	if (annotation->events.len)
		TRY(printer__summarise(&printer));
	vec__for_each(row, &printer.display.rows) {
		if (ferror(out))
			return NULL;
		if (row > printer.display.rows.items && row->line->kind == LINE_HEADING)
			fputc('\n', out);
		TRY(display__draw(&printer.display, row, &printer.row));
		TRY(printer__end_row(&printer));
		if (row->line->kind != LINE_HEADING || !annotation->events.len)
			continue;
		display__draw_header(&printer.display, &printer.row);
		TRY(printer__end_row(&printer));
	}
	return printer__explain_refusals(&printer);
}
