#include "lib/text.h"

#include <string.h>

size_t utf8__decode(const char *text, size_t len, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7f >> size);

	if (bytes[0] < 0x80) {
		*code_point = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > len)
		return 0;
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return size;
}

bool utf8__is_control(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

/* How many bytes from the start of @text can be shown as they are. */
static size_t harmless_len(const char *text, size_t len)
{
	size_t pos = 0;

	/* Each hit's names come through here, and plain ASCII needs no decoding. */
	while (pos < len && text[pos] >= ' ' && text[pos] <= '~')
		pos++;
	while (pos < len) {
		uint32_t code_point;
		size_t size = utf8__decode(text + pos, len - pos, &code_point);

		if (!size || (code_point != '\t' && utf8__is_control(code_point)))
			break;
		pos += size;
	}
	return pos;
}

void text__escape(struct strbuf *out, const char *text, size_t len)
{
	for (size_t pos = 0; pos < len; pos++) {
		size_t run = harmless_len(text + pos, len - pos);

		strbuf__add(out, text + pos, run);
		pos += run;
		if (pos < len)
			strbuf__printf(out, "\\x%02x", (uint8_t)text[pos]);
	}
}

void text__put(FILE *out, const char *text)
{
	size_t len = strlen(text);

	for (size_t pos = 0; pos < len; pos++) {
		pos += fwrite(text + pos, 1, harmless_len(text + pos, len - pos), out);
		if (pos < len)
			fprintf(out, "\\x%02x", (uint8_t)text[pos]);
	}
}

void text__printf(FILE *out, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf line = {};
	size_t head = strspn(fmt, "\n"), end = strlen(fmt), tail = 0;
	va_list args;

	while (end - tail > head && fmt[end - tail - 1] == '\n')
		tail++;
	va_start(args, fmt);
	strbuf__vprintf(&line, fmt, args);
	va_end(args);
	fwrite(fmt, 1, head, out);
	if (line.len > head + tail) {
		strbuf__truncate(&line, line.len - tail);
		text__put(out, line.text + head);
	}
	fwrite(fmt + end - tail, 1, tail, out);
}
