/* The browser's pages, and the loop that feeds it keys. */
#include "tools/dwprobe/tui/internal.h"

#define MAX_PATTERN 200

void browser__say(struct browser *browser, const char *fmt, ...)
{
	va_list args;

	strbuf__truncate(&browser->message, 0);
	va_start(args, fmt);
	strbuf__vprintf(&browser->message, fmt, args);
	va_end(args);
}

struct annotation_line *browser__line(const struct browser *browser)
{
	return browser->page->display.rows.items[browser->page->cursor].line;
}

void browser__go_to(struct browser *browser, const struct annotation_line *line)
{
	struct page *page = browser->page;
	const struct row *row = display__find(&page->display, line);
	size_t height = browser__listing_height(browser);

	if (!row)
		return;
	page->cursor = row - page->display.rows.items;
	if (page->cursor < page->top || page->cursor >= page->top + height)
		page->top = page->cursor - MIN(page->cursor, height / 2);
}

/* The row of @line or, if that is not shown now, one that has its first instruction. */
static const struct row *display__find_near(const struct display *display,
					    const struct annotation_line *line)
{
	const struct row *same = display__find(display, line);

	if (same || !line->nr_insns)
		return same;
	same = display__find(display, &line->insns[0]->line);
	array__for_each(row, display->rows.items, same ? 0 : display->rows.len) {
		for (size_t i = 0; !row->site && i < row->line->nr_insns; i++) {
			if (row->line->insns[i] == line->insns[0])
				return row;
		}
	}
	return same;
}

struct error *browser__rearrange(struct browser *browser)
{
	struct page *page = browser->page;
	const struct annotation_line *line = page->display.rows.len ? browser__line(browser) : NULL;
	size_t above = page->cursor - MIN(page->cursor, page->top);
	const struct row *row;

	page->display.options = browser->settings;
	page->display.options.source_alone &= page->subject->annotation->source.len > 0;
	TRY(display__arrange(&page->display));
	row = line ? display__find_near(&page->display, line) : NULL;
	page->cursor = row ? (size_t)(row - page->display.rows.items) : 0;
	page->top = page->cursor - MIN(page->cursor, above);
	return NULL;
}

static struct error *browser__open(struct browser *browser, struct subject *subject, bool owned)
{
	struct page *page = malloc(sizeof(*page));
	const struct annotation *annotation = subject->annotation;

	if (!page && owned)
		subject__delete(subject);
	TRY_ALLOC(page);
	*page = (struct page){
		.subject = subject,
		.owns_subject = owned,
		.display = { .annotation = subject->annotation, .only_chosen_jump = true },
		.below = browser->page,
	};
	browser->page = page;
	TRY(browser__rearrange(browser));
	TRY(browser__go_to_hot(browser, 'H'));
	if (annotation->notes.len > 1)
		browser__say(browser, "h shows %zu notes; %s", annotation->notes.len,
			     annotation->notes.items[0]);
	else
		browser__say(browser, "%s",
			     annotation->notes.len ? annotation->notes.items[0] : "");
	return NULL;
}

struct error *browser__push(struct browser *browser, struct subject *subject)
{
	return browser__open(browser, subject, true);
}

void browser__pop(struct browser *browser)
{
	struct page *page = browser->page;

	browser->page = page->below;
	display__cleanup(&page->display);
	vec__cleanup(&page->trail);
	vec__cleanup(&page->ticked);
	if (page->owns_subject)
		subject__delete(page->subject);
	free(page);
}

void browser__delete(struct browser *browser)
{
	if (!browser)
		return;
	screen__delete(browser->screen);
	while (browser->page)
		browser__pop(browser);
	strbuf__cleanup(&browser->typed);
	strbuf__cleanup(&browser->pattern);
	strbuf__cleanup(&browser->message);
	strbuf__cleanup(&browser->picked);
	styled__cleanup(&browser->row);
	free(browser);
}

struct error *browser__new(const struct inputs *inputs, struct subject *subject,
			   const struct browser_options *options, struct browser **ret)
{
	SCOPED(browser) struct browser *browser = calloc(1, sizeof(*browser));

	TRY_ALLOC(browser);
	browser->inputs = inputs;
	browser->options = options;
	browser->tour_stop = options->first_stop;
	browser->settings = options->display;
	browser->hides_pane = options->display.hide_variables;
	TRY(screen__new(options->color, &browser->screen));
	TRY(browser__open(browser, subject, false));
	*ret = TAKE(browser);
	return NULL;
}

static struct error *browser__type(struct browser *browser, int key)
{
	struct strbuf *typed = &browser->typed;
	bool is_place = browser->mode == MODE_PLACE;
	size_t len = typed->len;

	if (key == PRESS_BACKSPACE) {
		while (len && (typed->text[--len] & 0xc0) == 0x80)
			continue;
		strbuf__truncate(typed, len);
	} else if (key == PRESS_ESCAPE || key == PRESS_ENTER) {
		browser->mode = MODE_LISTING;
	} else if (key >= ' ' && key <= UINT8_MAX && len < MAX_PATTERN) {
		strbuf__putc(typed, (char)key);
	}
	if (key != PRESS_ENTER)
		return NULL;
	if (is_place)
		return browser__go_to_place(browser, strbuf__text(typed));
	if (len) {
		strbuf__truncate(&browser->pattern, 0);
		strbuf__puts(&browser->pattern, typed->text);
	}
	return browser__find_next(browser, key);
}

static void browser__scroll_sheet(struct browser *browser, int key)
{
	size_t step =
		key == PRESS_UP || key == PRESS_DOWN ? 1 : screen__height(browser->screen) / 2;

	if (key == PRESS_UP || key == PRESS_PAGE_UP)
		browser->sheet_top -= MIN(browser->sheet_top, step);
	else if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN || key == ' ')
		browser->sheet_top += step;
	else
		browser->mode = MODE_LISTING;
}

static struct error *browser__act(struct browser *browser, int key)
{
	for (const struct binding *binding = browser_bindings; binding->act; binding++) {
		array__for_each(bound, binding->keys, ARRAY_SIZE(binding->keys)) {
			if (*bound == key)
				return binding->act(browser, key);
		}
	}
	browser__say(browser, "h lists the keys");
	return NULL;
}

/* What goes wrong on a key, such as a call into code that has no symbol, ends nothing. */
static struct error *browser__press(struct browser *browser, int key)
{
	SCOPED(error) struct error *err = NULL;

	browser->quit |= key == PRESS_QUIT;
	browser->needs_repaint |= key == PRESS_REDRAW;
	if (key == PRESS_QUIT || key == PRESS_REDRAW)
		return NULL;
	strbuf__truncate(&browser->message, 0);
	if (browser->mode == MODE_LISTING)
		err = browser__act(browser, key);
	else if (browser->mode == MODE_SEARCH || browser->mode == MODE_PLACE)
		err = browser__type(browser, key);
	else if (browser->mode == MODE_VARIABLES)
		err = browser__choose_variable(browser, key);
	else
		browser__scroll_sheet(browser, key);
	if (err && err->kind == ERR_NO_MEMORY)
		return TAKE(err);
	if (err)
		browser__say(browser, "%s", err->message);
	return NULL;
}

struct error *browser__poll(struct browser *browser, bool counts_changed, bool *quit)
{
	bool is_stale = counts_changed;
	int key;

	browser->needs_repaint |= !browser->is_counting;
	browser->is_counting = true;
	while (!browser->quit && (key = screen__read_key(browser->screen, false))) {
		TRY(browser__press(browser, key));
		is_stale = true;
	}
	*quit = browser->quit;
	return is_stale ? browser__draw(browser) : NULL;
}

struct error *browser__run(struct browser *browser, FILE *out)
{
	const struct string_list *notes = &browser->page->subject->annotation->notes;

	if (browser->is_counting)
		browser__say(browser, "Counting has ended%s%s", notes->len ? "; " : "",
			     notes->len ? *vec__last(notes) : "");
	browser->needs_repaint = true;
	browser->is_counting = false;
	while (!browser->quit) {
		TRY(browser__draw(browser));
		TRY(browser__press(browser, screen__read_key(browser->screen, true)));
	}
	screen__delete(TAKE(browser->screen));
	fputs(strbuf__text(&browser->picked), out);
	return strbuf__check(&browser->picked);
}
