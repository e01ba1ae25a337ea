/* The table of keys, and those that change the display or yield something. */
#include <ctype.h>

#include "annotate/display/print.h"
#include "tools/dwprobe/output.h"
#include "tools/dwprobe/tui/internal.h"

static struct error *browser__quit(struct browser *browser, UNUSED int key)
{
	browser->quit = true;
	return NULL;
}

static struct error *browser__open_sheet(struct browser *browser, int key)
{
	browser->mode = key == 'V' ? MODE_VARIABLES : MODE_HELP;
	browser->sheet_top = browser->variable = 0;
	return NULL;
}

static struct error *browser__start_typing(struct browser *browser, int key)
{
	browser->mode = key == 'g' || key == ':' ? MODE_PLACE : MODE_SEARCH;
	if (browser->mode == MODE_SEARCH)
		browser->searches_backwards = key == '?';
	strbuf__truncate(&browser->typed, 0);
	return NULL;
}

static struct error *browser__toggle(struct browser *browser, int key)
{
	struct display_options *display = &browser->settings;
	const struct {
		int key;
		bool *flag;
	} flags[] = {
		{ 's', &display->hide_source },
		{ 'S', &display->source_alone },
		{ 'k', &display->hide_line_numbers },
		{ 'l', &display->locations },
		{ 'j', &display->hide_arrows },
		{ 'J', &display->jump_counts },
		{ 'o', &display->raw },
		{ 'f', &display->addresses },
		{ 'v', &browser->hides_pane },
	};

	array__for_each(flag, flags, ARRAY_SIZE(flags))
		*flag->flag ^= flag->key == key;
	if (key == 'O')
		display->offsets = (display->offsets + 1) % NR_OFFSET_LEVELS;
	if (key == 's')
		display->source_alone = false;
	if (strchr("sSkl", key) && !browser->page->subject->annotation->copies->instance)
		browser__say(browser, "There is no source without DWARF");
	return browser__rearrange(browser);
}

static struct error *browser__change_counts(struct browser *browser, int key)
{
	const struct annotation *annotation = browser->page->subject->annotation;
	struct display_options *display = &browser->settings;

	if (!annotation->events.len) {
		browser__say(browser, "There are no counts; -i and --live give some");
		return NULL;
	}
	if (display->column == COLUMN_NATURAL)
		display->column = annotation->events.items->kind == COUNT_SAMPLES ? COLUMN_PERCENT :
										    COLUMN_SAMPLES;
	if (key == 't') {
		display->column =
			display->column == COLUMN_SAMPLES ? COLUMN_PERCENT : display->column + 1;
	} else {
		display->column = COLUMN_PERCENT;
		display->percent_type ^= key == 'p' ? PERCENT_GLOBAL_PERIOD : PERCENT_LOCAL_HITS;
	}
	return browser__rearrange(browser);
}

static struct error *browser__save(struct browser *browser, UNUSED int key)
{
	const struct display *display = &browser->page->display;
	SCOPED(strbuf) struct strbuf path = {};
	SCOPED(error) struct error *err = NULL;
	struct output output;

	strbuf__printf(&path, "%.200s.annotation", display->annotation->function);
	TRY(strbuf__check(&path));
	/* The name comes from the binary. */
	for (char *at = path.text; *at; at++) {
		if (!isalnum((unsigned char)*at) && !strchr("_.:", *at))
			*at = '_';
	}
	TRY(output__open(&output, path.text));
	err = annotation__print_text(display->annotation, &display->options, false, output.stream);
	TRY(output__close(&output, !err));
	browser__say(browser, "Saved to %s", path.text);
	return TAKE(err);
}

const struct annotation_variable **page__tick(const struct page *page,
					      const struct annotation_variable *variable)
{
	vec__for_each(ticked, &page->ticked) {
		if (*ticked == variable)
			return ticked;
	}
	return NULL;
}

/*
 * A file of specs has no place for options, so those that a line's spec needs follow as a comment.
 */
static void annotation__remark_options(const struct annotation *annotation, struct strbuf *spec)
{
	if (annotation->in_caller || annotation->no_inlines)
		strbuf__puts(spec, " # with");
	if (annotation->in_caller) {
		strbuf__puts(spec, " --in ");
		text__escape(spec, annotation->in_caller, strlen(annotation->in_caller));
	}
	if (annotation->no_inlines)
		strbuf__puts(spec, " --no-inlines");
}

static struct error *browser__pick(struct browser *browser, int key)
{
	struct annotation *annotation = browser->page->subject->annotation;
	const struct annotation_line *line = browser__line(browser);
	struct annotation_variables variables = {};
	SCOPED(strbuf) struct strbuf spec = {};

	if (!line->spec) {
		browser__say(browser, "No probe can go here: %s",
			     line->refusal ? refusal__describe(line->refusal) : "it has no code");
		return NULL;
	}
	TRY(annotation__spec_variables(annotation, line, &variables));
	text__escape(&spec, line->spec, strlen(line->spec));
	array__for_each(variable, variables.items, variables.len) {
		if (key == 'Y' ? !variable->location : !page__tick(browser->page, variable))
			continue;
		strbuf__putc(&spec, ' ');
		text__escape(&spec, variable->name, strlen(variable->name));
	}
	if (annotation_line__has_line_spec(line))
		annotation__remark_options(annotation, &spec);
	TRY(strbuf__check(&spec));
	strbuf__printf(&browser->picked, "%s\n", spec.text);
	browser__say(browser, "Probe in %s, printed when you quit: %s", dso__name(annotation->dso),
		     spec.text);
	return NULL;
}

static struct error *page__toggle_tick(struct page *page,
				       const struct annotation_variable *variable)
{
	const struct annotation_variable **tick = page__tick(page, variable);

	if (!tick)
		return variable->location ? vec__push(&page->ticked, variable) : NULL;
	*tick = page->ticked.items[--page->ticked.len];
	return NULL;
}

struct error *browser__choose_variable(struct browser *browser, int key)
{
	size_t step =
		key == PRESS_UP || key == PRESS_DOWN ? 1 : screen__height(browser->screen) / 2;
	struct annotation_variables variables;

	TRY(annotation__spec_variables(browser->page->subject->annotation, browser__line(browser),
				       &variables));
	if (variables.len && key == ' ')
		return page__toggle_tick(browser->page, &variables.items[browser->variable]);
	if (key == PRESS_UP || key == PRESS_PAGE_UP)
		browser->variable -= MIN(browser->variable, step);
	else if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN)
		browser->variable = MIN(browser->variable + step, MAX(variables.len, 1) - 1);
	else
		browser->mode = MODE_LISTING;
	return key == 'y' ? browser__pick(browser, key) : NULL;
}

const struct binding browser_bindings[] = {
	{ { 'h', PRESS_HELP }, "h, F1", "this help", browser__open_sheet },
	{ { 'q' }, "q, Ctrl-C", "quit", browser__quit },
	{ { PRESS_UP, PRESS_DOWN }, "Up, Down", "move by a row", browser__scroll },
	{ { PRESS_PAGE_UP, PRESS_PAGE_DOWN, ' ' },
	  "PgUp, PgDn, Space",
	  "move by a page",
	  browser__scroll },
	{ { PRESS_HOME, PRESS_END }, "Home, End", "go to the first or last row", browser__scroll },
	{ { PRESS_LEFT, PRESS_RIGHT }, "Left, Right", "scroll sideways", browser__scroll },
	{ { PRESS_ENTER },
	  "Enter",
	  "follow a jump or call; on a return, go back to the caller",
	  browser__follow },
	{ { PRESS_ESCAPE, PRESS_BACKSPACE },
	  "Esc, Backspace",
	  "go back; Esc quits if there is nowhere to go",
	  browser__go_back },
	{ { 'H', PRESS_TAB, PRESS_BACK_TAB },
	  "H, Tab, Shift-Tab",
	  "go to the hottest row, the next colder, the next hotter",
	  browser__go_to_hot },
	{ { '[', ']' }, "[, ]", "go to the previous or next copy or part", browser__go_to_copy },
	{ { '<', '>' },
	  "<, >",
	  "previous or next function: by samples, or else by address",
	  browser__go_to_function },
	{ { '/', '?' }, "/, ?", "search forwards or backwards", browser__start_typing },
	{ { 'g', ':' }, "g, :", "go to a line, a +offset or a 0xaddress", browser__start_typing },
	{ { 'i', 'I' },
	  "i, I",
	  "go to the next or previous place with instructions of this line",
	  browser__go_to_run },
	{ { 'n' }, "n", "search again", browser__find_next },
	{ { 'y', 'Y' },
	  "y, Y",
	  "yield this probe with the ticked variables; Y adds the readable ones",
	  browser__pick },
	{ { 'v' }, "v", "show or hide the pane of variables", browser__toggle },
	{ { 'V' }, "V", "list all the variables of this row, and tick some", browser__open_sheet },
	{ { 's', 'S' }, "s, S", "source on or off; source alone", browser__toggle },
	{ { 'k', 'l' },
	  "k, l",
	  "line numbers; each instruction's file and inline chain",
	  browser__toggle },
	{ { 'j', 'J' },
	  "j, J",
	  "jump arrows; how many jumps land on each instruction",
	  browser__toggle },
	{ { 'o', 'O', 'f' },
	  "o, O, f",
	  "raw operands; which offsets show; full addresses",
	  browser__toggle },
	{ { 't', 'p', 'b' },
	  "t, p, b",
	  "percent, period or number; local or global; period or hits",
	  browser__change_counts },
	{ { 'P' }, "P", "save the listing to FUNCTION.annotation", browser__save },
	{},
};
