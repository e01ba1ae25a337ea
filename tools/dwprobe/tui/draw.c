/* The screen, from the top: a title, the names of the columns, the listing, the pane, a status. */
#include "tools/dwprobe/tui/internal.h"

#define MIN_HEIGHT_FOR_PANE 12
#define MAX_PANE_HEIGHT 10
#define CELL_WIDTH 52
#define MAX_NAME_WIDTH 24
#define LOCATION_WIDTH 15

static size_t browser__header_height(const struct browser *browser)
{
	return 1 + (browser->page->subject->annotation->events.len > 0);
}

static size_t browser__pane_height(const struct browser *browser)
{
	size_t height = screen__height(browser->screen);

	if (browser->hides_pane || !browser->page->subject->annotation->copies->instance ||
	    height < MIN_HEIGHT_FOR_PANE)
		return 0;
	return MIN(height / 4, MAX_PANE_HEIGHT);
}

size_t browser__listing_height(const struct browser *browser)
{
	size_t taken = browser__header_height(browser) + browser__pane_height(browser) + 1;

	return MAX(screen__height(browser->screen), taken + 1) - taken;
}

static void browser__put(struct browser *browser, size_t y, size_t skip, bool reversed)
{
	screen__put(browser->screen, y, &browser->row, skip, reversed);
	styled__reset(&browser->row);
}

static void browser__draw_title(struct browser *browser)
{
	const struct display *display = &browser->page->display;
	const struct annotation *annotation = display->annotation;
	const struct annotation_copy *copy = browser__line(browser)->copy;
	struct styled *row = &browser->row;

	styled__printf(row, STYLE_PLAIN, "%s in %s", annotation->function,
		       dso__name(annotation->dso));
	if (copy && annotation->nr_copies > 1)
		styled__printf(row, STYLE_PLAIN, ", copy %zu of %zu",
			       (size_t)(copy - annotation->copies) + 1, annotation->nr_copies);
	if (browser->is_counting)
		styled__puts(row, STYLE_PLAIN, " | counting");
	for (size_t i = 0; i < annotation->events.len; i++) {
		styled__puts(row, STYLE_PLAIN, " | ");
		display__draw_event(display, i, row);
	}
	if (annotation->branches.coverage > 0)
		styled__printf(row, STYLE_PLAIN, " | IPC %.2f over %.1f%%",
			       annotation->branches.average_ipc, annotation->branches.coverage);
	browser__put(browser, 0, 0, true);
}

static struct error *browser__draw_listing(struct browser *browser)
{
	struct page *page = browser->page;
	size_t height = browser__listing_height(browser), first = browser__header_height(browser);
	size_t len = page->display.rows.len;

	page->top = MIN(MIN(page->top, page->cursor), len - MIN(len, height));
	page->top = MAX(page->top + height, page->cursor + 1) - height;
	page->display.chosen_jump = browser__line(browser);
	display__draw_header(&page->display, &browser->row);
	browser__put(browser, 1, browser->shift, false);
	for (size_t i = page->top; i < page->top + height; i++) {
		if (i < len)
			TRY(display__draw(&page->display, &page->display.rows.items[i],
					  &browser->row));
		browser__put(browser, first + i - page->top, browser->shift, i == page->cursor);
	}
	return NULL;
}

static int variables__name_width(struct annotation_variables variables)
{
	size_t width = 0;

	array__for_each(variable, variables.items, variables.len)
		width = MAX(width, strnlen(variable->name, MAX_NAME_WIDTH));
	return (int)width;
}

static void browser__draw_variable(struct browser *browser, struct annotation_variables variables,
				   size_t index)
{
	const struct annotation_variable *variable = &variables.items[index];
	int name_width = variables__name_width(variables);
	struct styled *row = &browser->row;
	SCOPED(strbuf) struct strbuf lack = {};
	size_t start = row->width;

	styled__printf(row, variable->location ? STYLE_HEADING : STYLE_FAINT, "%c%-*s ",
		       page__tick(browser->page, variable) ? '+' : ' ', name_width, variable->name);
	annotation_variable__describe_lack(variable, variables.nr_sites, &lack);
	/* The pane has no room for the reason. */
	if (lack.len)
		styled__printf(row, STYLE_REFUSED, "(%.*s) ",
			       (int)strcspn(lack.text, browser->mode == MODE_VARIABLES ? "" : ";"),
			       lack.text);
	if (variable->location)
		styled__printf(row, STYLE_PROBE, "%s ", variable->location);
	else
		styled__printf(row, STYLE_FAINT, "<%s> ", unavailable__name(variable->unavailable));
	styled__pad(row, start + name_width + LOCATION_WIDTH + 3);
	styled__puts(row, STYLE_FAINT, variable->type ?: "");
}

static struct error *browser__draw_pane(struct browser *browser)
{
	size_t height = browser__pane_height(browser) - 1;
	size_t y = browser__header_height(browser) + browser__listing_height(browser);
	size_t nr_columns = MAX(screen__width(browser->screen) / CELL_WIDTH, 1);
	size_t cell = screen__width(browser->screen) / nr_columns;
	const struct annotation_line *line = browser__line(browser);
	struct annotation_variables variables;
	struct styled *row = &browser->row;

	TRY(annotation__spec_variables(browser->page->subject->annotation, line, &variables));
	styled__puts(row, STYLE_PLAIN, "Variables");
	if (variables.len > height * nr_columns)
		styled__printf(row, STYLE_PLAIN, " (V shows all %zu)", variables.len);
	if (variables.len) {
		styled__puts(row, STYLE_PLAIN, " at ");
		display__draw_location(&browser->page->display, line, STYLE_PLAIN, row);
	}
	browser__put(browser, y, 0, true);
	for (size_t i = 0; i < height; i++) {
		for (size_t column = 0; column < nr_columns && column * height + i < variables.len;
		     column++) {
			styled__pad(row, column * cell);
			browser__draw_variable(browser, variables, column * height + i);
		}
		browser__put(browser, y + 1 + i, 0, false);
	}
	return NULL;
}

/* The notes and then the keys, or all the variables. */
static struct error *browser__draw_sheet(struct browser *browser)
{
	struct annotation *annotation = browser->page->subject->annotation;
	size_t height = MAX(screen__height(browser->screen), 3) - 2, len;
	struct annotation_variables variables = {};
	size_t nr_notes = annotation->notes.len;

	if (browser->mode == MODE_HELP) {
		for (len = nr_notes; browser_bindings[len - nr_notes].act;)
			len++;
	} else {
		TRY(annotation__spec_variables(annotation, browser__line(browser), &variables));
		len = variables.len;
		browser->sheet_top = MIN(browser->sheet_top, browser->variable);
		browser->sheet_top =
			MAX(browser->sheet_top + height, browser->variable + 1) - height;
	}
	browser->sheet_top = MIN(browser->sheet_top, len - MIN(len, height));
	for (size_t i = browser->sheet_top; i < browser->sheet_top + height; i++) {
		if (i < variables.len)
			browser__draw_variable(browser, variables, i);
		else if (i < len && i < nr_notes)
			styled__printf(&browser->row, STYLE_REFUSED, " note: %s",
				       annotation->notes.items[i]);
		else if (i < len)
			styled__printf(&browser->row, STYLE_PLAIN, " %-18s %s",
				       browser_bindings[i - nr_notes].label,
				       browser_bindings[i - nr_notes].help);
		browser__put(browser, 1 + i - browser->sheet_top, 0,
			     i < variables.len && i == browser->variable);
	}
	return NULL;
}

static void browser__draw_status(struct browser *browser)
{
	const struct annotation_line *line = browser__line(browser);
	struct styled *row = &browser->row;
	SCOPED(strbuf) struct strbuf grade = {};

	doubt__format(&line->doubt, &grade);
	if (browser->mode == MODE_SEARCH)
		styled__printf(row, STYLE_PLAIN, "%c%s", browser->searches_backwards ? '?' : '/',
			       strbuf__text(&browser->typed));
	else if (browser->mode == MODE_PLACE)
		styled__printf(row, STYLE_PLAIN, "Go to line, +offset or 0xaddress: %s",
			       strbuf__text(&browser->typed));
	else if (browser->mode == MODE_VARIABLES)
		styled__puts(row, STYLE_PLAIN,
			     "Up and Down move; Space ticks; y yields; any other key goes back");
	else if (browser->mode != MODE_LISTING)
		styled__puts(row, STYLE_PLAIN, "Up and Down scroll; any other key goes back");
	else if (browser->message.len)
		styled__puts(row, STYLE_HEADING, browser->message.text);
	else if (line->refusal)
		styled__printf(row, STYLE_REFUSED, "Cannot be probed: %s",
			       refusal__describe(line->refusal));
	else if (line->spec && line->doubt.grade)
		styled__printf(row, STYLE_WARM, "The count of %s is %s", line->spec,
			       strbuf__text(&grade));
	else if (line->spec)
		styled__printf(row, STYLE_PLAIN, "h help | q quit | y yields %s", line->spec);
	else
		styled__puts(row, STYLE_PLAIN, "h help | q quit");
	browser__put(browser, screen__height(browser->screen) - 1, 0, false);
}

struct error *browser__draw(struct browser *browser)
{
	styled__reset(&browser->row);
	browser__draw_title(browser);
	if (browser->mode == MODE_HELP || browser->mode == MODE_VARIABLES) {
		TRY(browser__draw_sheet(browser));
	} else {
		TRY(browser__draw_listing(browser));
		if (browser__pane_height(browser))
			TRY(browser__draw_pane(browser));
	}
	browser__draw_status(browser);
	screen__show(browser->screen, browser->needs_repaint);
	browser->needs_repaint = false;
	return NULL;
}
