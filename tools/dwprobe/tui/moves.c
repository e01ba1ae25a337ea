/* The keys that move: through the rows, along jumps and calls, and to other functions. */
#include <inttypes.h>
#include <stdio.h>

#include "dso/symbols/symtab.h"
#include "lib/text.h"
#include "probe/body/body.h"
#include "tools/dwprobe/tui/internal.h"

#define SHIFT_STEP 16
#define MAX_SHIFT 1024
/* How much padding may lie between two functions. */
#define MAX_SYMBOL_GAP 4096

struct error *browser__scroll(struct browser *browser, int key)
{
	struct page *page = browser->page;
	size_t last = page->display.rows.len - 1, height = browser__listing_height(browser);
	size_t step = key == PRESS_UP || key == PRESS_DOWN  ? 1 :
		      key == PRESS_HOME || key == PRESS_END ? last :
							      height;

	if (key == PRESS_LEFT && !browser->shift)
		return page->below || page->trail.len ? browser__go_back(browser, key) : NULL;
	if (key == PRESS_LEFT) {
		browser->shift -= SHIFT_STEP;
	} else if (key == PRESS_RIGHT) {
		browser->shift = MIN(browser->shift + SHIFT_STEP, MAX_SHIFT);
	} else if (key == PRESS_UP || key == PRESS_PAGE_UP || key == PRESS_HOME) {
		page->cursor -= MIN(page->cursor, step);
		page->top -= step > 1 ? MIN(page->top, step) : 0;
	} else {
		page->cursor = MIN(page->cursor + step, last);
		page->top += step > 1 ? step : 0;
	}
	return NULL;
}

struct error *browser__go_back(struct browser *browser, int key)
{
	struct page *page = browser->page;

	if (page->trail.len) {
		browser__go_to(browser, page->trail.items[--page->trail.len]);
	} else if (page->below) {
		browser__pop(browser);
		return browser__rearrange(browser);
	} else if (key == PRESS_ESCAPE) {
		browser->quit = true;
	} else {
		browser__say(browser, "Nothing was followed to get here");
	}
	return NULL;
}

/* Esc leads back from there. */
static struct error *browser__leap(struct browser *browser, const struct annotation_line *line)
{
	TRY(vec__push(&browser->page->trail, browser__line(browser)));
	browser__go_to(browser, line);
	return NULL;
}

/* Whether @typed is the row's offset or address, or its number as a line of the function itself. */
static bool annotation_line__is_at(const struct annotation_line *line, const char *typed)
{
	const struct disasm_line *insn = annotation_line__insn(line);
	char place[sizeof("+18446744073709551615")];

	if (insn && *typed == '+')
		snprintf(place, sizeof(place), "+%" PRIu64, insn->symbol_offset);
	else if (insn)
		snprintf(place, sizeof(place), "%#" PRIx64, insn->insn.addr.v);
	else if (line->kind == LINE_SOURCE && (!line->copy || line->is_own))
		snprintf(place, sizeof(place), "%" PRIu32, line->line);
	else
		return false;
	return strcasecmp(place, typed) == 0;
}

struct error *browser__go_to_place(struct browser *browser, const char *typed)
{
	const struct annotation_line *found = NULL;

	vec__for_each(row, &browser->page->display.rows) {
		if (annotation_line__is_at(row->line, typed) &&
		    (!found || (found->is_repeat && !row->line->is_repeat)))
			found = row->line;
	}
	if (found)
		return browser__leap(browser, found);
	browser__say(browser, "No row here is at '%s'; S and s change which lines are shown",
		     typed);
	return NULL;
}

struct error *browser__go_to_run(struct browser *browser, int key)
{
	const struct annotation_line *here = browser__line(browser), *before = NULL;
	const struct annotation_line *source = here->copy ? here->source : here;
	SCOPED(vec) struct annotation_lines starts = {};
	size_t nr_passed = 0, next;

	vec__for_each(line, &browser->page->subject->annotation->mixed) {
		if ((*line)->kind == LINE_INSN) {
			if (source && (*line)->source == source && before != source)
				TRY(vec__push(&starts, *line));
			before = (*line)->source;
		}
		if (*line == here)
			nr_passed = starts.len;
	}
	if (!starts.len) {
		browser__say(browser, "This row belongs to no line that has instructions");
		return NULL;
	}
	next = (key == 'i' ? nr_passed :
			     nr_passed + 2 * starts.len - 1 - (here->kind == LINE_INSN)) %
	       starts.len;
	browser->settings.source_alone = false;
	TRY(browser__rearrange(browser));
	browser__go_to(browser, starts.items[next]);
	browser__say(browser, "Line %" PRIu32 " has %zu instruction%s; this is place %zu of %zu",
		     source->line, source->nr_insns, plural(source->nr_insns), next + 1,
		     starts.len);
	return NULL;
}

static struct error *browser__open_at(struct browser *browser, struct elf_addr addr)
{
	struct subject *subject;
	const struct disasm_line *insn;

	TRY(subject__new_beside(browser->inputs, browser->page->subject, addr, &subject));
	TRY(browser__push(browser, subject));
	insn = annotation__insn_at(subject->annotation, addr);
	if (insn && addr.v != subject->annotation->copies->entry.v)
		browser__go_to(browser, &insn->line);
	return NULL;
}

struct error *browser__follow(struct browser *browser, int key)
{
	struct annotation_line *line = browser__line(browser);
	const struct disasm_line *insn = annotation_line__insn(line);
	struct page *page = browser->page;

	if (insn && insn->jump)
		return browser__leap(browser, &insn->jump->line);
	if (insn && insn->leaves && page->below) {
		page->trail.len = 0;
		return browser__go_back(browser, key);
	}
	if (insn && insn->callee.v && !insn->leaves)
		return browser__open_at(browser, insn->callee);
	/* From an inlined copy into the rest of its caller. */
	if (insn && insn->insn.target.v && body__insn(line->copy->body, insn->insn.target))
		return browser__open_at(browser, insn->insn.target);
	if (insn && insn->target_name && !insn->leaves)
		browser__say(browser, "%s is in another binary", insn->target_name);
	else
		browser__say(browser, "Enter follows direct jumps and calls");
	return NULL;
}

struct error *browser__go_to_hot(struct browser *browser, int key)
{
	const struct display *display = &browser->page->display;
	bool is_source = display->options.source_alone;
	SCOPED(vec) struct annotation_lines hot = {};
	size_t next = 0;

	TRY(display__rank(display,
			  is_source ? &display->annotation->source : &display->annotation->mixed,
			  is_source ? LINE_SOURCE : LINE_INSN, &hot));
	if (!hot.len) {
		browser__say(browser, "Nothing was counted here");
		return NULL;
	}
	for (size_t i = 0; key != 'H' && i < hot.len; i++) {
		if (hot.items[i] == browser__line(browser))
			next = (i + (key == PRESS_TAB ? 1 : hot.len - 1)) % hot.len;
	}
	browser__go_to(browser, hot.items[next]);
	return NULL;
}

struct error *browser__go_to_copy(struct browser *browser, int key)
{
	struct page *page = browser->page;
	size_t step = key == ']' ? 1 : SIZE_MAX;

	for (size_t i = page->cursor + step; i < page->display.rows.len; i += step) {
		if (page->display.rows.items[i].line->kind == LINE_HEADING) {
			page->top = page->cursor = i;
			return NULL;
		}
	}
	browser__say(browser, "There is no %s copy or part", key == ']' ? "later" : "earlier");
	return NULL;
}

static struct error *browser__go_to_neighbour(struct browser *browser, bool forwards)
{
	const struct annotation *annotation = browser->page->subject->annotation;
	struct symbol own, symbol = {};
	struct elf_addr addr = annotation->copies->body->entry;

	TRY(dso__symbol_at(annotation->dso, addr, &own));
	if (own.name)
		addr.v = forwards ? own.addr.v + own.size : own.addr.v - 1;
	for (int i = 0; own.name && i < MAX_SYMBOL_GAP; i++, addr.v += forwards ? 1 : -1) {
		TRY(dso__symbol_at(annotation->dso, addr, &symbol));
		if (symbol.name && symbol.kind == SYMBOL_FUNCTION &&
		    !code__insn_at(annotation->copies->body->code, symbol.addr))
			return browser__open_at(browser, symbol.addr);
	}
	browser__say(browser, "No function comes %s this one", forwards ? "after" : "before");
	return NULL;
}

struct error *browser__go_to_function(struct browser *browser, int key)
{
	const struct string_list *tour = &browser->options->tour;
	size_t stop = browser->tour_stop + (key == '>' ? 1 : SIZE_MAX);
	struct subject *subject;

	if (!tour->len)
		return browser__go_to_neighbour(browser, key == '>');
	if (stop >= tour->len) {
		browser__say(browser, "No sampled function is %s",
			     key == '>' ? "colder" : "hotter");
		return NULL;
	}
	/* Also past one that cannot be shown. */
	browser->tour_stop = stop;
	TRY(subject__new(browser->inputs, tour->items[stop], &subject));
	while (browser->page->below)
		browser__pop(browser);
	return browser__push(browser, subject);
}

struct error *browser__find_next(struct browser *browser, UNUSED int key)
{
	struct page *page = browser->page;
	size_t len = page->display.rows.len;

	if (!browser->pattern.len) {
		browser__say(browser, "/ starts a search");
		return NULL;
	}
	for (size_t distance = 1; distance <= len; distance++) {
		size_t at =
			(page->cursor + (browser->searches_backwards ? len - distance : distance)) %
			len;

		TRY(display__draw(&page->display, &page->display.rows.items[at], &browser->row));
		if (strstr(strbuf__text(&browser->row.text), browser->pattern.text)) {
			browser__go_to(browser, page->display.rows.items[at].line);
			page->cursor = at;
			return NULL;
		}
	}
	browser__say(browser, "Not found: %s", browser->pattern.text);
	return NULL;
}
