#include "lib/json-text.h"

#include <string.h>

#include "lib/text.h"

void json_text__string_len(struct strbuf *out, const char *text, size_t len)
{
	size_t written = 0;

	strbuf__putc(out, '"');
	for (size_t pos = 0, size; pos < len; pos += size ?: 1) {
		uint32_t c = (uint8_t)text[pos];
		bool is_plain_ascii = c >= ' ' && c < 0x7f;

		size = is_plain_ascii ? 1 : utf8__decode(text + pos, len - pos, &c);
		if (is_plain_ascii ? c != '"' && c != '\\' :
				     size && c >= ' ' && !utf8__is_control(c))
			continue;
		strbuf__add(out, text + written, pos - written);
		written = pos + (size ?: 1);
		if (is_plain_ascii)
			strbuf__printf(out, "\\%c", (char)c);
		else
			strbuf__printf(out, "\\u%04x", size ? c : 0xfffd);
	}
	strbuf__add(out, text + written, len - written);
	strbuf__putc(out, '"');
}

void json_text__string(struct strbuf *out, const char *text)
{
	if (text)
		json_text__string_len(out, text, strlen(text));
	else
		strbuf__puts(out, "null");
}

void json_text__uint(struct strbuf *out, uint64_t number)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	strbuf__add(out, first, digits + sizeof(digits) - first);
}

void json_text__int(struct strbuf *out, int64_t number)
{
	if (number < 0)
		strbuf__putc(out, '-');
	json_text__uint(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}
