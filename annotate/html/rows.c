/* The rows of the page. What a click shows is in their data attributes. */
#include <inttypes.h>

#include "annotate/html/internal.h"
#include "dwarf/instance.h"
#include "lib/path.h"
#include "lib/text.h"

struct listing {
	struct page *page;
	const struct annotation_lines *lines;
	size_t index; /* of the line that is being written */
	bool is_source;
	double hottest; /* the highest percentage of any row; colours are relative to it */
	VEC(const struct annotation_frame *) folds; /* that are open, the outermost first */
};

static void listing__cleanup(struct listing *listing)
{
	vec__cleanup(&listing->folds);
}

static double page__share(const struct page *page, const struct line_count *count)
{
	return count->percent[page->percent_type];
}

static double page__heat(const struct page *page, const struct annotation_line *line)
{
	return annotation__heat(page->annotation, line, page->percent_type);
}

static void listing__print_count(struct listing *listing, const struct annotation_event *event,
				 const struct line_count *count, bool could_run)
{
	double share = page__share(listing->page, count);
	FILE *out = listing->page->out;

	if (event->kind == COUNT_EXECUTIONS && could_run && !count->sum.samples) {
		fputs(!count->is_known		    ? "<b>?</b>" :
		      count->grade & GRADE_AT_LEAST ? "<b>&gt;=0</b>" :
						      "<b class=\"never\">never</b>",
		      out);
	} else if (!count->sum.samples) {
		fputs("<b></b>", out);
	} else {
		fprintf(out, "<b style=\"--heat:%.3f\"",
			listing->hottest > 0 ? MIN(share / listing->hottest, 1) : 0);
		if (event->kind == COUNT_SAMPLES)
			fprintf(out, " title=\"%" PRIu64 " sample%s, period %" PRIu64 "\">%.2f</b>",
				count->sum.samples, plural(count->sum.samples), count->sum.period,
				share);
		else
			fprintf(out, ">%s%" PRIu64 "</b>",
				page__text(listing->page, grade__sign(count->grade)),
				count->sum.samples);
	}
}

static void listing__print_timing(struct listing *listing, const struct disasm_line *insn)
{
	const struct branch_stats *stats = insn ? insn->branch : NULL;
	FILE *out = listing->page->out;

	if (listing->is_source || !listing->page->annotation->branches.present)
		return;
	fputs("<b>", out);
	if (insn && insn->ipc > 0)
		fprintf(out, "%.2f", insn->ipc);
	fputs("</b><b>", out);
	if (stats && stats->nr_timed)
		fprintf(out, "%.1f", (double)stats->cycles / (double)stats->nr_timed);
	fputs("</b>", out);
}

/* Without @line the cells are empty. */
static void listing__print_cells(struct listing *listing, const struct annotation_line *line)
{
	const struct annotation *annotation = listing->page->annotation;

	for (size_t i = 0; i < annotation->nr_counts; i++)
		listing__print_count(listing, &annotation->events.items[i],
				     line ? &line->counts[i] : &(struct line_count){},
				     line && annotation_line__has_code(line));
	listing__print_timing(listing, line ? annotation_line__insn(line) : NULL);
}

static void page__print_attribute(struct page *page, const char *name, const char *value)
{
	if (value)
		fprintf(page->out, " data-%s=\"%s\"", name, page__text(page, value));
}

static void add_variable(struct strbuf *table, const struct annotation_variable *variable,
			 size_t nr_sites)
{
	const char *cells[] = { variable->name, variable->type ?: "",
				variable->location ?: unavailable__name(variable->unavailable) };

	strbuf__puts(table, !variable->location	 ? "<tr class=\"missing\">" :
			    variable->nr_lacking ? "<tr class=\"partial\">" :
						   "<tr>");
	array__for_each(cell, cells, ARRAY_SIZE(cells)) {
		strbuf__puts(table, "<td>");
		html__escape(table, *cell);
	}
	if (variable->location && variable->nr_lacking) {
		strbuf__puts(table, " <strong>");
		annotation_variable__describe_lack(variable, nr_sites, table);
		strbuf__puts(table, "</strong>");
	}
}

static struct error *page__print_variables(struct page *page, const struct annotation_line *line)
{
	struct annotation_variables variables;
	SCOPED(strbuf) struct strbuf table = {};
	const char *saved;
	size_t *number;

	TRY(annotation__spec_variables(page->annotation, line, &variables));
	if (!variables.len)
		return NULL;
	array__for_each(variable, variables.items, variables.len)
		add_variable(&table, variable, variables.nr_sites);
	TRY(strbuf__check(&table));
	number = hashmap__get_string(&page->tables_by_text, table.text);
	if (!number) {
		TRY_ALLOC(number =
				  arena__copy(&page->arena, &page->tables.len, 1, sizeof(*number)));
		TRY_ALLOC(saved = strbuf__save(&table, &page->arena));
		TRY(vec__push(&page->tables, saved));
		TRY(hashmap__set_string(&page->tables_by_text, saved, number));
	}
	fprintf(page->out, " data-variables=\"v%zu\"", *number);
	return NULL;
}

static void page__print_place(struct page *page, const struct annotation_line *line)
{
	if (!line->frame)
		return;
	fprintf(page->out, " data-place=\"%s", page__text(page, line->frame->function));
	if (line->file)
		fprintf(page->out, " at %s:%" PRIu32, page__text(page, path__base(line->file)),
			line->line);
	for (const struct annotation_frame *frame = line->frame; line->copy && frame->caller;
	     frame = frame->caller)
		fprintf(page->out, ", in %s at %s:%" PRIu32,
			page__text(page, frame->caller->function),
			page__text(page, path__base(frame->call_file ?: "?")), frame->call_line);
	fputc('"', page->out);
}

/* Leaves the tag open for more attributes. */
static void listing__start_row(struct listing *listing, const struct annotation_line *line,
			       const char *class, bool is_colored)
{
	struct page *page = listing->page;
	double heat = page__heat(page, line);
	SCOPED(strbuf) struct strbuf grade = {};

	fprintf(page->out, "<div class=\"row %s%s\"", class, line->spec ? " probeable" : "");
	if (is_colored && heat > 0)
		fprintf(page->out, " style=\"--heat:%.4f\"", heat / listing->hottest);
	page__print_attribute(page, "spec", line->spec);
	page__print_attribute(page, "refusal",
			      line->refusal ? refusal__describe(line->refusal) : NULL);
	doubt__format(&line->doubt, &grade);
	page__print_attribute(page, "grade",
			      line->spec && line->doubt.grade ? strbuf__text(&grade) : NULL);
	page__print_place(page, line);
	if (annotation_line__has_line_spec(line))
		fprintf(page->out, " data-sites=\"%zu\"", (line->source ?: line)->nr_sites);
	if (line->source)
		fprintf(page->out, " data-source=\"s%zu\"", line->source->row);
}

/* An instruction can also be shown as the context of another copy, so the copy is in its ID. */
static void page__print_id(struct page *page, const char *attribute, const struct disasm_line *insn)
{
	if (insn)
		fprintf(page->out, " %s=\"i%td-%" PRIx64 "\"", attribute,
			insn->line.copy - page->annotation->copies, insn->insn.addr.v);
}

static struct error *listing__print_source(struct listing *listing,
					   const struct annotation_line *line)
{
	struct page *page = listing->page;
	const char *own_file = page->annotation->file;
	bool is_foreign = line->copy && !(own_file && same_source_file(line->file, own_file));

	listing__start_row(listing, line, "source", listing->is_source);
	fprintf(page->out, " id=\"%c%zu\"", listing->is_source ? 's' : 'c', listing->index);
	TRY(page__print_variables(page, line));
	fputc('>', page->out);
	listing__print_cells(listing, listing->is_source ? line : NULL);
	fprintf(page->out, "<i>%" PRIu32 "</i><code>%s</code>", line->line,
		page__text(page,
			   line->text + (listing->is_source ? 0 : strspn(line->text, " \t"))));
	if (!*line->text && annotation_line__has_code(line))
		fprintf(page->out, "<small>%s</small>", page__text(page, line->file));
	else if (is_foreign)
		fprintf(page->out, "<small title=\"%s\">%s</small>", page__text(page, line->file),
			page__text(page, path__base(line->file)));
	if (line->spec && line->doubt.grade && listing->is_source)
		fprintf(page->out, "<small class=\"refused\">%s</small>",
			grade__name(line->doubt.grade));
	fputs("</div>\n", page->out);
	return NULL;
}

static void page__print_cycles(struct page *page, const struct branch_stats *stats)
{
	fprintf(page->out,
		" data-cycles=\"%" PRIu64 " to %" PRIu64 " cycles from %#" PRIx64 ", in %" PRIu64
		" run%s\" data-history=\"",
		stats->min_cycles, stats->max_cycles, stats->start.v, stats->nr_timed,
		plural(stats->nr_timed));
	for (size_t i = 0; i < MIN(stats->nr_timed, CYCLES_HISTORY); i++)
		fprintf(page->out, "%s%" PRIu32, i ? " " : "", stats->history[i]);
	fputc('"', page->out);
}

static void page__print_remarks(struct page *page, const struct disasm_line *insn)
{
	const struct branch_stats *stats = insn->branch;
	uint64_t judged = stats ? stats->predicted + stats->mispredicted : 0;

	if (stats && insn->insn.flow == FLOW_BRANCH)
		fprintf(page->out, "<small>taken %.1f%%</small>",
			100.0 * (double)stats->taken / (double)stats->reached);
	if (judged)
		fprintf(page->out, "<small>predicted %.1f%%</small>",
			100.0 * (double)stats->predicted / (double)judged);
	if (insn->line.refusal && annotation_line__has_code(&insn->line))
		fprintf(page->out, "<small class=\"refused\">%s</small>",
			refusal__name(insn->line.refusal));
	for (const struct annotation_site *site = insn->sites; site; site = site->next)
		fprintf(page->out, "<mark%s>%s %s%s%s</mark>",
			site->refusal ? " class=\"refused\"" : "", page__text(page, site->event),
			page__text(page, site->fetches),
			site->refusal	   ? " skipped: " :
			site->is_installed ? " (installed)" :
			site->doubt.grade  ? " counts: " :
					     "",
			site->refusal	  ? refusal__name(site->refusal) :
			site->doubt.grade ? grade__name(site->doubt.grade) :
					    "");
}

static struct error *listing__print_insn(struct listing *listing, const struct disasm_line *insn)
{
	struct page *page = listing->page;
	const char *text = page__text(page, insn->line.text);
	int mnemonic_len = (int)strcspn(text, " ");

	listing__start_row(listing, &insn->line,
			   !annotation_line__has_code(&insn->line) ? "insn context" :
			   insn->starts_block			   ? "insn block" :
								     "insn",
			   true);
	page__print_id(page, "id", insn);
	page__print_id(page, "data-jump", insn->jump);
	if (insn->branch && insn->branch->nr_timed)
		page__print_cycles(page, insn->branch);
	TRY(page__print_variables(page, &insn->line));
	fputc('>', page->out);
	listing__print_cells(listing, &insn->line);
	fprintf(page->out, "<i title=\"%#" PRIx64 "\">+%" PRIu64 "</i><code><em>%.*s</em>%s</code>",
		insn->insn.addr.v, insn->symbol_offset, mnemonic_len, text, text + mnemonic_len);
	page__print_remarks(page, insn);
	fputs("</div>\n", page->out);
	return NULL;
}

/* The frame that holds @line, @level calls below its copy; NULL if there is none. */
static const struct annotation_frame *fold_of(const struct annotation_line *line, size_t level)
{
	const struct annotation_frame *root = line->copy ? line->copy->frame : NULL, *found = NULL;
	const struct annotation_frame *frame = root ? line->frame : NULL;

	for (; frame && frame->depth > root->depth; frame = frame->caller) {
		if (frame->depth == root->depth + 1 + level)
			found = frame;
	}
	return frame == root ? found : NULL;
}

/* The sum over the instructions of a fold that starts at the current line. */
static struct line_count listing__fold_count(const struct listing *listing,
					     const struct annotation_frame *frame, size_t event)
{
	enum percent_type type = listing->page->percent_type;
	struct line_count sum = {};

	for (size_t i = listing->index; i < listing->lines->len; i++) {
		const struct annotation_line *line = listing->lines->items[i];

		if (fold_of(line, listing->folds.len) != frame)
			break;
		if (line->kind != LINE_INSN)
			continue;
		hist_entry__add(&sum.sum, line->counts[event].sum);
		sum.percent[type] += line->counts[event].percent[type];
	}
	return sum;
}

static struct error *listing__open_fold(struct listing *listing,
					const struct annotation_frame *frame)
{
	struct page *page = listing->page;

	fprintf(page->out,
		"<details open style=\"--depth:%zu\">"
		"<summary class=\"row\" id=\"f%zu-%zu\" tabindex=\"-1\">",
		listing->folds.len + 1, listing->index, listing->folds.len);
	for (size_t i = 0; i < page->annotation->nr_counts; i++) {
		const struct annotation_event *event = &page->annotation->events.items[i];
		struct line_count count = {};

		if (event->kind != COUNT_EXECUTIONS)
			count = listing__fold_count(listing, frame, i);
		listing__print_count(listing, event, &count, false);
	}
	listing__print_timing(listing, NULL);
	fprintf(page->out,
		"<i></i><code>%s</code><small>inlined at %s:%" PRIu32 "</small></summary>\n",
		page__text(page, frame->function),
		page__text(page, path__base(frame->call_file ?: "?")), frame->call_line);
	return vec__push(&listing->folds, frame);
}

static void listing__close_folds(struct listing *listing, size_t kept)
{
	for (; listing->folds.len > kept; listing->folds.len--)
		fputs("</details>\n", listing->page->out);
}

static struct error *listing__enter_folds(struct listing *listing,
					  const struct annotation_line *line)
{
	const struct annotation_frame *frame;
	size_t kept = 0;

	while (kept < listing->folds.len && listing->folds.items[kept] == fold_of(line, kept))
		kept++;
	listing__close_folds(listing, kept);
	while ((frame = fold_of(line, listing->folds.len)))
		TRY(listing__open_fold(listing, frame));
	return NULL;
}

static struct error *listing__print_line(struct listing *listing,
					 const struct annotation_line *line)
{
	struct page *page = listing->page;

	TRY(listing__enter_folds(listing, line));
	/* A cold part stays in its copy's section, so that arrows reach it. */
	if (!listing->index || line->copy != listing->lines->items[listing->index - 1]->copy)
		fputs(listing->index ? "</section>\n<section>\n" : "<section>\n", page->out);
	switch (line->kind) {
	case LINE_HEADING:
		fprintf(page->out, "<h2>%s</h2>\n", page__text(page, line->text));
		break;
	case LINE_GAP:
		fputs("<div class=\"row gap\">", page->out);
		listing__print_cells(listing, NULL);
		fprintf(page->out, "<i>&vellip;</i><code>%s</code></div>\n",
			page__text(page, line->text));
		break;
	case LINE_SOURCE:
		return listing__print_source(listing, line);
	case LINE_INSN:
		return listing__print_insn(listing, annotation_line__insn(line));
	}
	return NULL;
}

static void listing__print_heads(struct listing *listing)
{
	struct page *page = listing->page;

	fputs("<div class=\"row heads\">", page->out);
	array__for_each(event, page->annotation->events.items, page->annotation->nr_counts) {
		const char *name = page__text(page, event->name);

		fprintf(page->out, "<b title=\"%s\">%s</b>", name, name);
	}
	if (!listing->is_source && page->annotation->branches.present)
		fputs("<b>IPC</b><b>cycles</b>", page->out);
	fprintf(page->out, "<i>%s</i><code>%s</code></div>\n",
		listing->is_source ? "line" : "offset", listing->is_source ? "source" : "code");
}

struct error *page__print_listing(struct page *page, const struct annotation_lines *lines)
{
	SCOPED(listing) struct listing listing = { .page = page, .lines = lines };

	listing.is_source = lines == &page->annotation->source;
	vec__for_each(line, lines) {
		if (listing.is_source || (*line)->kind == LINE_INSN)
			listing.hottest = MAX(listing.hottest, page__heat(page, *line));
	}
	listing__print_heads(&listing);
	for (; listing.index < lines->len; listing.index++)
		TRY(listing__print_line(&listing, lines->items[listing.index]));
	listing__close_folds(&listing, 0);
	fputs(lines->len ? "</section>\n" : "", page->out);
	return NULL;
}
