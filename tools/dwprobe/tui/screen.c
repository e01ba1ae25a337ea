#include "tools/dwprobe/tui/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ttydefaults.h>
#include <wchar.h>

#include "lib/text.h"
#include "tools/dwprobe/signals.h"

#define QUOTED(text) #text
#define SONAME(major) "libncursesw.so." QUOTED(major)
#define ESCAPE_DELAY_MS 50

/* clang-format off */
#define CALLS(X) \
	X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy) X(has_colors) \
	X(init_pair) X(keypad) X(newterm) X(newwin) X(nodelay) X(noecho) X(cbreak) X(set_escdelay) \
	X(start_color) X(use_default_colors) X(waddnwstr) X(wattr_set) X(wgetch) X(wmove) X(wrefresh)
/* clang-format on */

/* The library is loaded on first use, so that no other command pays for it when it starts. */
struct screen {
#define X(name) typeof(name) *(name);
	CALLS(X)
#undef X
	FILE *tty;
	SCREEN *terminal;
	WINDOW *window;
	int signal_fd;
	bool color;
};

static const struct {
	attr_t attributes;
	short color;
} looks[NR_STYLES] = {
	[STYLE_PLAIN] = { A_NORMAL, -1 },
	[STYLE_HEADING] = { A_BOLD, -1 },
	[STYLE_SOURCE] = { A_NORMAL, COLOR_CYAN },
	[STYLE_FAINT] = { A_DIM, -1 },
	[STYLE_WARM] = { A_NORMAL, COLOR_GREEN },
	[STYLE_HOT] = { A_BOLD, COLOR_RED },
	[STYLE_PROBE] = { A_NORMAL, COLOR_MAGENTA },
	[STYLE_REFUSED] = { A_NORMAL, COLOR_YELLOW },
};

void screen__delete(struct screen *screen)
{
	if (!screen)
		return;
	if (screen->terminal) {
		screen->endwin();
		screen->delscreen(screen->terminal);
	}
	if (screen->tty)
		fclose(screen->tty);
	fd__cleanup(&screen->signal_fd);
	free(screen);
}

static struct error *screen__load_library(struct screen *screen)
{
	void *library = dlopen(SONAME(NCURSES_VERSION_MAJOR), RTLD_LAZY);

#define X(name) &&(screen->name = dlsym(library, #name))
	if (library CALLS(X))
		return NULL;
#undef X
	return error__new(ERR_UNSUPPORTED, "the browser needs ncursesw: %s", dlerror());
}

bool screen__is_available(void)
{
	SCOPED(error) struct error *err = screen__load_library(&(struct screen){});

	return !err;
}

static struct error *screen__start(struct screen *screen, bool color)
{
	screen->tty = fopen("/dev/tty", "r+e");
	if (!screen->tty)
		return error__system(errno, "the browser needs a terminal");
	TRY(screen__load_library(screen));
	/* Held first, or the library would end the program on them with probes in place. */
	TRY(signals__hold(&screen->signal_fd));
	screen->terminal = screen->newterm(NULL, screen->tty, screen->tty);
	if (!screen->terminal)
		return error__new(ERR_UNSUPPORTED, "the terminal type '%s' is not known",
				  getenv("TERM") ?: "");
	TRY_ALLOC(screen->window = screen->newwin(0, 0, 0, 0));
	screen->cbreak();
	screen->noecho();
	screen->curs_set(0);
	screen->set_escdelay(ESCAPE_DELAY_MS);
	screen->keypad(screen->window, true);
	screen->nodelay(screen->window, true);
	screen->color = color && screen->has_colors() && screen->start_color() == OK &&
			screen->use_default_colors() == OK;
	for (short style = 1; screen->color && style < NR_STYLES; style++)
		screen->init_pair(style, looks[style].color, -1);
	return NULL;
}

struct error *screen__new(bool color, struct screen **ret)
{
	SCOPED(screen) struct screen *screen = calloc(1, sizeof(*screen));
	struct error *err;

	TRY_ALLOC(screen);
	screen->signal_fd = -1;
	err = screen__start(screen, color);
	if (err)
		return error__hint(err, "--stdio prints the listing instead");
	*ret = TAKE(screen);
	return NULL;
}

size_t screen__height(const struct screen *screen)
{
	return screen->getmaxy(screen->window);
}

size_t screen__width(const struct screen *screen)
{
	return screen->getmaxx(screen->window);
}

static void screen__set_style(struct screen *screen, enum style style, bool reversed)
{
	short pair = (short)(screen->color && !reversed ? style : 0);

	screen->wattr_set(screen->window, reversed ? A_REVERSE : looks[style].attributes, pair,
			  NULL);
}

void screen__put(struct screen *screen, size_t y, const struct styled *row, size_t skip,
		 bool reversed)
{
	size_t column = 0, shown = 0, width = screen__width(screen);

	if (screen->wmove(screen->window, (int)y, 0) != OK)
		return;
	vec__for_each(run, &row->runs) {
		screen__set_style(screen, run->style, reversed);
		for (size_t at = 0, len; at < run->len; at += len) {
			uint32_t point = '?';
			wchar_t character;

			len = utf8__decode(row->text.text + run->start + at, run->len - at, &point) ?:
				      1;
			character = wcwidth((wchar_t)point) < 0 ? '?' : (wchar_t)point;
			column += wcwidth(character);
			if (column - wcwidth(character) < skip || column > skip + width)
				continue;
			screen->waddnwstr(screen->window, &character, 1);
			shown += wcwidth(character);
		}
	}
	screen__set_style(screen, STYLE_PLAIN, reversed);
	for (; shown < width; shown++)
		screen->waddnwstr(screen->window, L" ", 1);
}

void screen__show(struct screen *screen, bool repaint)
{
	screen->clearok(screen->window, repaint);
	screen->wrefresh(screen->window);
}

static int translate(int code)
{
	static const struct {
		int code;
		enum key key;
	} keys[] = {
		{ ERR, PRESS_NONE },
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_BTAB, PRESS_BACK_TAB },
		{ KEY_ENTER, PRESS_ENTER },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
		{ CERASE, PRESS_BACKSPACE },
		{ '\b', PRESS_BACKSPACE },
		{ KEY_F(1), PRESS_HELP },
		{ KEY_RESIZE, PRESS_REDRAW },
		{ CTRL('l'), PRESS_REDRAW },
	};

	array__for_each(known, keys, ARRAY_SIZE(keys)) {
		if (known->code == code)
			return known->key;
	}
	return code <= UINT8_MAX ? code : PRESS_NONE;
}

int screen__read_key(struct screen *screen, bool wait)
{
	struct pollfd fds[] = { { .fd = screen->signal_fd, .events = POLLIN },
				{ .fd = fileno(screen->tty), .events = POLLIN } };
	int key = translate(screen->wgetch(screen->window));

	while (!key && wait) {
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 &&
		    (fds[0].revents || fds[1].revents & ~POLLIN))
			return PRESS_QUIT;
		key = translate(screen->wgetch(screen->window));
	}
	return key;
}
