/* The page around the listings. It reads well without its script, which adds arrows and clicks. */
#include <inttypes.h>

#include "annotate/html/internal.h"
#include "lib/text.h"

#define EMBED(name, path)                                                           \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection");                   \
	extern const char name[]

EMBED(html_page_style, "annotate/html/page.css");
EMBED(html_page_rows, "annotate/html/rows.js");
EMBED(html_page_arrows, "annotate/html/arrows.js");
EMBED(html_page_details, "annotate/html/details.js");
EMBED(html_page_moves, "annotate/html/moves.js");
EMBED(html_page_controls, "annotate/html/controls.js");

void html__escape(struct strbuf *out, const char *text)
{
	while (*text) {
		size_t len = strcspn(text, "&<>\"'");

		text__escape(out, text, len);
		text += len;
		if (*text)
			strbuf__printf(out, "&%s;",
				       *text == '&' ? "amp" :
				       *text == '<' ? "lt" :
				       *text == '>' ? "gt" :
				       *text == '"' ? "quot" :
						      "#39");
		text += *text != '\0';
	}
}

const char *page__text(struct page *page, const char *text)
{
	const char *saved;

	strbuf__truncate(&page->scratch, 0);
	html__escape(&page->scratch, text ?: "");
	saved = strbuf__save(&page->scratch, &page->arena);
	page->scratch.failed |= !saved;
	return saved ?: "";
}

static void page__cleanup(struct page *page)
{
	strbuf__cleanup(&page->scratch);
	hashmap__cleanup(&page->tables_by_text);
	vec__cleanup(&page->tables);
	arena__cleanup(&page->arena);
}

static void page__print_start(struct page *page)
{
	fprintf(page->out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		"<title>%s - dwprobe annotate</title>\n<style>\n%s</style>\n</head>\n<body>\n",
		page__text(page, page->annotation->function), html_page_style);
}

static void page__print_words(struct page *page, const char *id, const struct string_list *words)
{
	fprintf(page->out, "<template id=\"%s\">", id);
	vec__for_each(word, words)
		fprintf(page->out, "<i>%s</i>", page__text(page, *word));
	fputs("</template>\n", page->out);
}

static void page__print_event(struct page *page, const struct annotation_event *event)
{
	static const char *const wholes[NR_PERCENT_TYPES] = {
		[PERCENT_LOCAL_PERIOD] = "the function's period",
		[PERCENT_GLOBAL_PERIOD] = "the recording's period",
		[PERCENT_LOCAL_HITS] = "the function's samples",
		[PERCENT_GLOBAL_HITS] = "the recording's samples",
	};
	SCOPED(strbuf) struct strbuf amount = {};

	annotation_event__describe(event, &amount);
	page->scratch.failed |= amount.failed;
	fprintf(page->out, "<li><b>%s</b> %s", page__text(page, event->name),
		strbuf__text(&amount));
	if (event->kind == COUNT_SAMPLES)
		fprintf(page->out, ", in %% of %s", wholes[page->percent_type]);
	fputs("</li>\n", page->out);
}

static void page__print_header(struct page *page)
{
	const struct annotation *annotation = page->annotation;

	fprintf(page->out, "<header>\n<h1>%s</h1>\n<p title=\"%s\">%s",
		page__text(page, annotation->function),
		page__text(page, dso__path(annotation->dso)),
		page__text(page, dso__name(annotation->dso)));
	if (annotation->file)
		fprintf(page->out, " &middot; %s:%" PRIu32, page__text(page, annotation->file),
			annotation->line);
	if (annotation->nr_copies > 1)
		fprintf(page->out, " &middot; %zu copies", annotation->nr_copies);
	fputs("</p>\n<nav hidden>\n<button id=\"hottest\" title=\"The next hottest instruction (h)\">"
	      "Hottest</button>\n<button id=\"fold\" title=\"(f)\">Fold inlined</button>\n"
	      "<label><input type=\"checkbox\" id=\"interleave\" checked> Source in the code</label>\n"
	      "<input id=\"find\" aria-label=\"Go to a line, or search\" "
	      "placeholder=\"Line (g) or text (/)\">\n"
	      "<button id=\"keys\" title=\"(?)\">Keys</button>\n</nav>\n<ul>\n",
	      page->out);
	vec__for_each(event, &annotation->events)
		page__print_event(page, event);
	if (annotation->branches.coverage > 0)
		fprintf(page->out,
			"<li><b>IPC</b> %.2f, known for %.1f%% of the instructions</li>\n",
			annotation->branches.average_ipc, annotation->branches.coverage);
	vec__for_each(note, &annotation->notes)
		fprintf(page->out, "<li class=\"note\">%s</li>\n", page__text(page, *note));
	fputs("</ul>\n</header>\n", page->out);
}

static struct error *page__print_panes(struct page *page)
{
	const struct annotation *annotation = page->annotation;

	fputs("<main>\n", page->out);
	if (annotation->source.len) {
		fputs("<div class=\"pane\" id=\"source\" tabindex=\"0\">\n", page->out);
		TRY(page__print_listing(page, &annotation->source));
		fputs("</div>\n", page->out);
	}
	fputs("<div class=\"pane\" id=\"code\" tabindex=\"0\">\n", page->out);
	TRY(page__print_listing(page, &annotation->mixed));
	fputs("</div>\n</main>\n", page->out);
	return NULL;
}

struct error *annotation__print_html(struct annotation *annotation, enum percent_type percent_type,
				     const struct trace_words *words, FILE *out)
{
	SCOPED(page) struct page page = { annotation, percent_type, .out = out };

	page__print_start(&page);
	page__print_header(&page);
	TRY(page__print_panes(&page));
	fputs("<footer hidden><div id=\"probe\"><p class=\"faint\">Click a line or an instruction "
	      "for its probe and its variables. Press ? for the keys.</p></div>"
	      "<div id=\"variables\"></div></footer>\n",
	      out);
	page__print_words(&page, "target", &words->target);
	page__print_words(&page, "copies", &words->copies);
	for (size_t i = 0; i < page.tables.len; i++)
		fprintf(out, "<template id=\"v%zu\"><table>%s</table></template>\n", i,
			page.tables.items[i]);
	fprintf(out, "<script>\n%s%s%s%s%s</script>\n</body>\n</html>\n", html_page_rows,
		html_page_arrows, html_page_details, html_page_moves, html_page_controls);
	return strbuf__check(&page.scratch);
}
