/* Errors, notes, progress and colour. */
#include <inttypes.h>
#include <string.h>

#include "tools/dwprobe/cli.h"

static const char *const color_codes[] = {
	[COLOR_RESET] = "\033[0m", [COLOR_BOLD] = "\033[1m",   [COLOR_DIM] = "\033[2m",
	[COLOR_RED] = "\033[31m",  [COLOR_GREEN] = "\033[32m", [COLOR_YELLOW] = "\033[33m",
	[COLOR_CYAN] = "\033[36m",
};

static bool terminal__takes_escapes(int fd)
{
	return isatty(fd) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

bool terminal__takes_color(int fd)
{
	return terminal__takes_escapes(fd) && !*(getenv("NO_COLOR") ?: "");
}

void cli__set_color(const struct cli *cli, enum color color)
{
	if (cli->color)
		fputs(color_codes[color], cli->out);
}

static void cli__end_progress(struct cli *cli)
{
	if (cli->shows_progress)
		fputs("\r\033[K", stderr);
	cli->shows_progress = false;
}

static void put_colored(enum color color, const char *text)
{
	if (terminal__takes_color(STDERR_FILENO))
		fprintf(stderr, "%s%s%s", color_codes[color], text, color_codes[COLOR_RESET]);
	else
		fputs(text, stderr);
}

static void cli__say(struct cli *cli, enum color color, const char *label, const char *message)
{
	cli__end_progress(cli);
	fputs("dwprobe: ", stderr);
	put_colored(color, label);
	text__printf(stderr, " %s\n", message);
}

static PRINTF(4, 0) void cli__vsay(struct cli *cli, enum color color, const char *label,
				   const char *fmt, va_list args)
{
	SCOPED(strbuf) struct strbuf message = {};

	strbuf__vprintf(&message, fmt, args);
	cli__say(cli, color, label, strbuf__text(&message));
}

void cli__note(struct cli *cli, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (!cli->quiet)
		cli__vsay(cli, COLOR_CYAN, "note:", fmt, args);
	va_end(args);
}

void cli__warn(struct cli *cli, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	cli__vsay(cli, COLOR_YELLOW, "warning:", fmt, args);
	va_end(args);
}

/* Adds @fill once for each character that @text shows as. Tabs stay, so that both lines align. */
static void underline(struct strbuf *out, const char *text, size_t len, char fill)
{
	SCOPED(strbuf) struct strbuf shown = {};

	text__escape(&shown, text, len);
	for (const char *c = strbuf__text(&shown); *c; c++) {
		if ((*c & 0xc0) != 0x80)
			strbuf__putc(out, (char)(*c == '\t' ? '\t' : fill));
	}
}

static void print_caret(const char *text, struct span span)
{
	SCOPED(strbuf) struct strbuf marks = {};
	size_t start = MIN(span.start, strlen(text)), caret;

	underline(&marks, text, start, ' ');
	caret = marks.len;
	underline(&marks, text + start, strnlen(text + start, span.len), '~');
	if (marks.len == caret)
		strbuf__putc(&marks, '~');
	if (marks.failed)
		return;
	marks.text[caret] = '^';
	text__printf(stderr, "    %s\n", text);
	fputs("    ", stderr);
	put_colored(COLOR_GREEN, marks.text);
	fputc('\n', stderr);
}

void cli__print_error(struct cli *cli, const struct error *err)
{
	cli__say(cli, COLOR_RED, "error:", err->message);
	if (err->text)
		print_caret(err->text, err->span);
	for (const char *hint = err->hint; hint && *hint;) {
		int len = (int)strcspn(hint, "\n");

		put_colored(COLOR_CYAN, "  hint:");
		text__printf(stderr, " %.*s\n", len, hint);
		hint += len + (hint[len] != '\0');
	}
}

static void report_note(void *cli, const char *message)
{
	cli__note(cli, "%s", message);
}

static void report_progress(void *data, const char *what, uint64_t done, uint64_t total)
{
	struct cli *cli = data;

	cli__end_progress(cli);
	if (what) {
		text__printf(stderr, "%.64s", what);
		if (total)
			fprintf(stderr, ": %.0f%%", 100.0 * (double)done / (double)total);
		else if (done)
			fprintf(stderr, ": %" PRIu64, done);
		cli->shows_progress = true;
	}
	fflush(stderr);
}

struct reporter cli__reporter(struct cli *cli)
{
	bool wants_progress = !cli->quiet && terminal__takes_escapes(STDERR_FILENO);

	return (struct reporter){ report_note, wants_progress ? report_progress : NULL, cli };
}
