#include "probe/spec/parser.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "lib/path.h"

bool is_blank(char c)
{
	return isspace((unsigned char)c);
}

bool parser__take(struct parser *parser, const char *expected)
{
	if (!starts_with(parser__rest(parser), expected))
		return false;
	parser->pos += strlen(expected);
	return true;
}

void parser__skip_blanks(struct parser *parser)
{
	while (is_blank(parser__peek(parser)))
		parser->pos++;
}

bool parser__at_word_end(const struct parser *parser)
{
	return !parser__peek(parser) || is_blank(parser__peek(parser));
}

struct span parser__word(const struct parser *parser)
{
	struct parser ahead = *parser;

	while (!parser__at_word_end(&ahead))
		ahead.pos += parser__peek(&ahead) == '\\' && parser__rest(&ahead)[1] ? 2 : 1;
	return parser__since(&ahead, parser->pos);
}

struct error *parser__error(const struct parser *parser, struct span span, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf message = {};
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&message, fmt, args);
	va_end(args);
	return error__at(error__new(ERR_SPEC, "%s", strbuf__text(&message)), parser->text, span);
}

struct error *parser__expected(const struct parser *parser, const char *what)
{
	struct span word = parser__word(parser);

	if (!word.len)
		return parser__error(parser, word, "expected %s", what);
	return parser__error(parser, word, "expected %s, not '%.*s'", what, (int)word.len,
			     parser__rest(parser));
}

struct error *parser__number(struct parser *parser, const char *what, int base, uint64_t max,
			     uint64_t *ret)
{
	size_t start = parser->pos;
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(parser__rest(parser), &end, base);
	if (!isdigit((unsigned char)parser__peek(parser)) || is_name_char(*end))
		return parser__expected(parser, what);
	parser->pos = end - parser->text;
	if (errno || number > max)
		return parser__error(parser, parser__since(parser, start),
				     "the number is too large for %s", what);
	*ret = number;
	return NULL;
}

struct error *parser__signed(struct parser *parser, const char *what, int64_t *ret)
{
	bool negative = !parser__take(parser, "+") && parser__take(parser, "-");
	uint64_t number = 0;

	TRY(parser__number(parser, what, 0, negative ? 1ULL << 63 : UINT64_MAX, &number));
	*ret = (int64_t)(negative ? -number : number);
	return NULL;
}

struct error *parser__copy(const struct parser *parser, struct span span, const char **ret)
{
	*ret = arena__strndup(parser->arena, parser->text + span.start, span.len);
	TRY_ALLOC(*ret);
	return NULL;
}

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

struct error *parser__unescape(const struct parser *parser, struct span span, const char **ret)
{
	const char *from = parser->text + span.start, *end = from + span.len;
	char *to = arena__alloc(parser->arena, span.len + 1, 1);

	TRY_ALLOC(to);
	*ret = to;
	if (span.len >= 2 && is_quote(*from) && end[-1] == *from) {
		from++;
		end--;
	}
	while (from < end) {
		from += *from == '\\' && from + 1 < end;
		*to++ = *from++;
	}
	return NULL;
}

struct error *parser__skip_quoted(struct parser *parser)
{
	struct span opening = { parser->pos, 1 };
	char quote = parser__peek(parser);

	if (!is_quote(quote))
		return NULL;
	for (parser->pos++; parser__peek(parser) != quote; parser->pos++) {
		parser__take(parser, "\\");
		if (!parser__peek(parser))
			return parser__error(parser, opening, "this quote is never closed");
	}
	parser->pos++;
	return NULL;
}
