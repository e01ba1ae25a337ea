/* Text from binaries, sources and processes must stay text, wherever it is shown. */
#pragma once

#include <stdio.h>

#include "lib/strbuf.h"

#define IDENTIFIER_CHARS "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The length of the character at @text, or 0 if it is not valid UTF-8. @len is at least 1. */
size_t utf8__decode(const char *text, size_t len, uint32_t *code_point);
/* Whether a terminal would act on the character: controls, and what reorders or breaks a line. */
bool utf8__is_control(uint32_t code_point);

/* Appends @text with controls (newlines too, but not tabs) and invalid bytes as \xNN. */
void text__escape(struct strbuf *out, const char *text, size_t len);
/* The same, to a stream. */
void text__put(FILE *out, const char *text);
/*
 * fprintf() for a line with untrusted arguments. Everything is escaped, except the newlines with
 * which @fmt begins and ends.
 */
PRINTF(2, 3) void text__printf(FILE *out, const char *fmt, ...);

/* "s" unless @count is 1. */
static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
