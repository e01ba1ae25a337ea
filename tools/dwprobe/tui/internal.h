/* What the browser's files share. */
#pragma once

#include "tools/dwprobe/tui/browser.h"
#include "tools/dwprobe/tui/screen.h"

/* One function. Following a call puts a page on top of the caller's. */
struct page {
	struct subject *subject;
	bool owns_subject;
	struct display display;
	size_t cursor, top;	       /* rows */
	struct annotation_lines trail; /* where leaps started */
	VEC(const struct annotation_variable *) ticked;
	struct page *below;
};

enum mode {
	MODE_LISTING,
	MODE_SEARCH,
	MODE_PLACE,
	MODE_HELP,
	MODE_VARIABLES,
};

struct browser {
	const struct inputs *inputs;
	const struct browser_options *options;
	struct screen *screen;
	struct page *page;
	struct display_options settings;
	enum mode mode;
	size_t shift;	  /* columns scrolled off to the left */
	size_t sheet_top; /* in the help, or the list of variables */
	size_t variable;  /* the chosen one in that list */
	size_t tour_stop;
	bool hides_pane, is_counting, needs_repaint, quit;
	bool searches_backwards;
	struct strbuf typed, pattern;
	struct strbuf message; /* until the next key */
	struct strbuf picked;  /* specs, one a line */
	struct styled row;
};

struct binding {
	int keys[3];
	const char *label, *help;
	struct error *(*act)(struct browser *browser, int key);
};

/* Ends with {}. */
extern const struct binding browser_bindings[];

PRINTF(2, 3) void browser__say(struct browser *browser, const char *fmt, ...);
struct annotation_line *browser__line(const struct browser *browser);
/* The rows of the screen that the listing has. */
size_t browser__listing_height(const struct browser *browser);
struct error *browser__draw(struct browser *browser);

/* Applies a change in browser->settings, and keeps the cursor on its line or near it. */
struct error *browser__rearrange(struct browser *browser);
/* Takes over @subject, even on failure. */
struct error *browser__push(struct browser *browser, struct subject *subject);
void browser__pop(struct browser *browser);
void browser__go_to(struct browser *browser, const struct annotation_line *line);

/* Its item in page->ticked, or NULL. */
const struct annotation_variable **page__tick(const struct page *page,
					      const struct annotation_variable *variable);
/* A key in the list of variables. */
struct error *browser__choose_variable(struct browser *browser, int key);

/* What the keys that move do. */
struct error *browser__go_to_place(struct browser *browser, const char *typed);
struct error *browser__go_to_run(struct browser *browser, int key);
struct error *browser__scroll(struct browser *browser, int key);
struct error *browser__follow(struct browser *browser, int key);
struct error *browser__go_back(struct browser *browser, int key);
struct error *browser__go_to_hot(struct browser *browser, int key);
struct error *browser__go_to_copy(struct browser *browser, int key);
struct error *browser__go_to_function(struct browser *browser, int key);
struct error *browser__find_next(struct browser *browser, int key);
