#include "value/format.h"

#include <string.h>

static const struct {
	const char *name;
	uint32_t size;	/* where the name implies it */
	uint32_t scale; /* of the number after the name, per byte; 0 if none follows */
} spellings[] = {
	[FORMAT_SIGNED] = { "s", 0, 8 },      [FORMAT_UNSIGNED] = { "u", 0, 8 },
	[FORMAT_HEX] = { "x", 0, 8 },	      [FORMAT_CHAR] = { "char", 1, 0 },
	[FORMAT_SYMBOL] = { "symbol", 8, 0 }, [FORMAT_SYMSTR] = { "symstr", 8, 0 },
	[FORMAT_STRING] = { "string", 0, 0 }, [FORMAT_USTRING] = { "ustring", 0, 0 },
	[FORMAT_FLOAT] = { "f", 0, 8 },	      [FORMAT_RECORD] = { "record", 0, 1 },
	[FORMAT_IP] = { "ip", 0, 8 },	      [FORMAT_MAC] = { "mac", 6, 0 },
	[FORMAT_ERRNO] = { "errno", 0, 8 },   [FORMAT_TEXT] = { "text", 0, 1 },
	[FORMAT_BYTES] = { "bytes", 0, 1 },   [FORMAT_PATH] = { "path", 0, 0 },
};

void value_format__print(struct value_format format, struct strbuf *out)
{
	strbuf__puts(out, spellings[format.kind].name);
	if (spellings[format.kind].scale && format.size)
		strbuf__printf(out, "%u", format.size * spellings[format.kind].scale);
	if (format.count)
		strbuf__printf(out, "[%u]", format.count);
}

/* A decimal number from 1 up, or 0 with *text left alone. */
static uint32_t take_number(const char **text)
{
	size_t len = strspn(*text, "0123456789");
	const char *digits = *text;

	if (!len || len > 7 || *digits == '0')
		return 0;
	*text += len;
	return strtoul(digits, NULL, 10);
}

static bool parse_as(enum format_kind kind, const char *text, struct value_format *ret)
{
	struct value_format format = { kind, spellings[kind].size, 0 };
	uint32_t scale = spellings[kind].scale;
	size_t len = strlen(spellings[kind].name);

	if (strncmp(text, spellings[kind].name, len) != 0)
		return false;
	text += len;
	if (scale) {
		uint32_t number = take_number(&text);

		if (number % scale)
			return false;
		format.size = number / scale;
	}
	if (*text == '[') {
		text++;
		format.count = take_number(&text);
		if (!format.count || *text++ != ']')
			return false;
	}
	if (*text)
		return false;
	*ret = format;
	return true;
}

bool value_format__parse(const char *text, struct value_format *ret)
{
	for (enum format_kind kind = 0; kind < ARRAY_SIZE(spellings); kind++) {
		if (parse_as(kind, text, ret))
			return true;
	}
	return false;
}

bool value_format__parse_typed(const char *text, bool has_length, struct value_format *ret)
{
	if (has_length) {
		*ret = (struct value_format){ strcmp(text, "hex") ? FORMAT_TEXT : FORMAT_BYTES, 0,
					      0 };
		return !strcmp(text, "hex") || !strcmp(text, "string") || !strcmp(text, "ustring");
	}
	if (!value_format__parse(text, ret))
		return false;
	if (ret->kind > FORMAT_RECORD)
		return ret->kind != FORMAT_TEXT && ret->kind != FORMAT_BYTES &&
		       !strcmp(text, spellings[ret->kind].name);
	return ret->kind < FORMAT_FLOAT && (!ret->size || is_integer_size(ret->size));
}
