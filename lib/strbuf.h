/* A growing string. A zeroed one is ready. Appends cannot fail: strbuf__check() tells later. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "lib/arena.h"
#include "lib/error.h"

struct strbuf {
	char *text;
	size_t len;
	size_t capacity;
	bool failed;
};

void strbuf__add(struct strbuf *buf, const char *text, size_t len);
void strbuf__putc(struct strbuf *buf, char c);
/* In decimal. They are for each hit of a trace, where printf is too slow. */
void strbuf__put_uint(struct strbuf *buf, uint64_t number);
void strbuf__put_int(struct strbuf *buf, int64_t number);
PRINTF(2, 3) void strbuf__printf(struct strbuf *buf, const char *fmt, ...);
PRINTF(2, 0) void strbuf__vprintf(struct strbuf *buf, const char *fmt, va_list args);
void strbuf__truncate(struct strbuf *buf, size_t len);

static inline void strbuf__puts(struct strbuf *buf, const char *text)
{
	strbuf__add(buf, text, strlen(text));
}

/* Never NULL. Valid until the next change. */
const char *strbuf__text(const struct strbuf *buf);
MUST_CHECK struct error *strbuf__check(const struct strbuf *buf);
/* A copy in @arena, or NULL if any allocation failed. */
char *strbuf__save(const struct strbuf *buf, struct arena *arena);
/* Also serves SCOPED(strbuf). */
void strbuf__cleanup(struct strbuf *buf);
