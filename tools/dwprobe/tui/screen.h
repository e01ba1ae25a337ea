/* The user's terminal as a grid of styled rows, and the keys typed on it. */
#pragma once

#include "annotate/display/styled.h"

/* Other keys are the bytes that they send. */
enum key {
	PRESS_NONE = 0,
	PRESS_ENTER = '\n',
	PRESS_TAB = '\t',
	PRESS_ESCAPE = 27,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_HELP,
	PRESS_REDRAW, /* also a change of size */
	PRESS_QUIT,   /* a signal such as Ctrl-C sends, or a terminal that has gone */
};

struct screen;

/* Whether ncursesw can be loaded. */
bool screen__is_available(void);
/* Uses /dev/tty, so that stdout stays free for results. Nothing shows until it is drawn. */
struct error *screen__new(bool color, struct screen **ret);
/* Leaves the terminal as it was found. */
void screen__delete(struct screen *screen);
DEFINE_SCOPED(screen)

size_t screen__height(const struct screen *screen);
size_t screen__width(const struct screen *screen);
/* Replaces row @y with @row, less its first @skip columns. */
void screen__put(struct screen *screen, size_t y, const struct styled *row, size_t skip,
		 bool reversed);
/* With @repaint, also mends what others have written to the terminal. */
void screen__show(struct screen *screen, bool repaint);
/* An enum key or a byte. */
int screen__read_key(struct screen *screen, bool wait);
