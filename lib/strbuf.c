#include "lib/strbuf.h"

#include <stdio.h>
#include <string.h>

static bool strbuf__grow(struct strbuf *buf, size_t extra)
{
	size_t grown = MAX(MAX(buf->capacity * 2, buf->len + extra + 1), 128);
	char *text = realloc(buf->text, grown);

	if (!text) {
		buf->failed = true;
		return false;
	}
	buf->text = text;
	buf->capacity = grown;
	return true;
}

static inline bool strbuf__reserve(struct strbuf *buf, size_t extra)
{
	return !buf->failed &&
	       ((buf->text && buf->len + extra < buf->capacity) || strbuf__grow(buf, extra));
}

void strbuf__add(struct strbuf *buf, const char *text, size_t len)
{
	if (!len || !strbuf__reserve(buf, len))
		return;
	memcpy(buf->text + buf->len, text, len);
	buf->len += len;
	buf->text[buf->len] = '\0';
}

void strbuf__putc(struct strbuf *buf, char c)
{
	if (!strbuf__reserve(buf, 1))
		return;
	buf->text[buf->len++] = c;
	buf->text[buf->len] = '\0';
}

void strbuf__vprintf(struct strbuf *buf, const char *fmt, va_list args)
{
	size_t needed = 0;

	/* The first try usually fits; otherwise it tells how much the second needs. */
	while (strbuf__reserve(buf, needed)) {
		size_t room = buf->capacity - buf->len;
		va_list copy;
		int len;

		va_copy(copy, args);
		len = vsnprintf(buf->text + buf->len, room, fmt, copy);
		va_end(copy);
		if (len >= 0 && (size_t)len < room) {
			buf->len += len;
			return;
		}
		buf->text[buf->len] = '\0';
		buf->failed = len < 0;
		needed = len;
	}
}

void strbuf__printf(struct strbuf *buf, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(buf, fmt, args);
	va_end(args);
}

void strbuf__truncate(struct strbuf *buf, size_t len)
{
	if (len >= buf->len)
		return;
	buf->len = len;
	buf->text[len] = '\0';
}

const char *strbuf__text(const struct strbuf *buf)
{
	return buf->text ?: "";
}

struct error *strbuf__check(const struct strbuf *buf)
{
	return buf->failed ? error__no_memory() : NULL;
}

char *strbuf__save(const struct strbuf *buf, struct arena *arena)
{
	return buf->failed ? NULL : arena__strdup(arena, strbuf__text(buf));
}

void strbuf__cleanup(struct strbuf *buf)
{
	free(buf->text);
	*buf = (struct strbuf){};
}

void strbuf__put_uint(struct strbuf *buf, uint64_t number)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	strbuf__add(buf, first, digits + sizeof(digits) - first);
}

void strbuf__put_int(struct strbuf *buf, int64_t number)
{
	if (number < 0)
		strbuf__putc(buf, '-');
	strbuf__put_uint(buf, number < 0 ? -(uint64_t)number : (uint64_t)number);
}
