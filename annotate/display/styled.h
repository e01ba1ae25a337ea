/* One row of text in several styles. What goes in is escaped, so it is safe on a terminal. */
#pragma once

#include "lib/strbuf.h"
#include "lib/vec.h"

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_SOURCE,
	STYLE_FAINT,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_PROBE,
	STYLE_REFUSED,
	NR_STYLES,
};

struct styled_run {
	size_t start, len; /* in bytes */
	enum style style;
};

/* A zeroed one is ready. Appends cannot fail: strbuf__check() on @text tells afterwards. */
struct styled {
	struct strbuf text;
	VEC(struct styled_run) runs;
	size_t width; /* in characters */
	struct strbuf scratch;
};

/* Tabs become blanks. */
void styled__puts(struct styled *row, enum style style, const char *text);
PRINTF(3, 4) void styled__printf(struct styled *row, enum style style, const char *fmt, ...);
/* Adds blanks up to @column. */
void styled__pad(struct styled *row, size_t column);
void styled__reset(struct styled *row);
/* Also serves SCOPED(styled). */
void styled__cleanup(struct styled *row);
