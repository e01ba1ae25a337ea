/* Signs, names and literals. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "lib/path.h"
#include "value/c/parser.h"

#define BLANKS " \t\r\n\v\f"

const char *c_parser__peek(const struct c_parser *parser)
{
	const char *rest = parser->source.text + parser->source.pos;

	return parser->source.dialect == DIALECT_SPEC && !parser->nr_brackets ?
		       rest :
		       rest + strspn(rest, BLANKS);
}

size_t c_parser__next(const struct c_parser *parser)
{
	return c_parser__peek(parser) - parser->source.text;
}

bool c_parser__take(struct c_parser *parser, const char *sign)
{
	if (!starts_with(c_parser__peek(parser), sign))
		return false;
	parser->source.pos = c_parser__next(parser) + strlen(sign);
	return true;
}

bool c_parser__take_word(struct c_parser *parser, const char *word)
{
	return name_len(c_parser__peek(parser)) == strlen(word) && c_parser__take(parser, word);
}

struct error *c_parser__fail(const struct c_parser *parser, struct span span, const char *message)
{
	return error__at(error__new(ERR_SPEC, "%s", message), parser->source.text, span);
}

struct error *c_parser__expected(const struct c_parser *parser, const char *what)
{
	struct span word = { c_parser__next(parser), strcspn(c_parser__peek(parser), BLANKS) };
	struct error *err = word.len ? error__new(ERR_SPEC, "expected %s, not '%.*s'", what,
						  (int)word.len, c_parser__peek(parser)) :
				       error__new(ERR_SPEC, "expected %s", what);

	if (!word.len && *c_parser__peek(parser))
		err = error__hint(err, "a blank ends a value, unless it is in brackets: (a - b)");
	return error__at(err, parser->source.text, word);
}

struct error *c_parser__open(struct c_parser *parser, const char *bracket)
{
	if (!c_parser__take(parser, bracket))
		return c_parser__expected(parser, *bracket == '(' ? "'('" : "'['");
	parser->nr_brackets++;
	return NULL;
}

struct error *c_parser__close(struct c_parser *parser, const char *bracket)
{
	if (!c_parser__take(parser, bracket))
		return c_parser__expected(parser, *bracket == ')' ? "')'" : "']'");
	parser->nr_brackets--;
	return NULL;
}

struct error *c_parser__add(struct c_parser *parser, size_t start, struct syntax node,
			    const struct syntax **ret)
{
	/* A chain of && or of + is flat to its reader, so only its length is bounded. */
	bool is_chain = syntax__is_binary(&node);

	node.text = parser->source.text;
	node.dialect = parser->source.dialect == DIALECT_SPEC ? DIALECT_C : parser->source.dialect;
	node.span = (struct span){ start, parser->source.pos - start };
	node.focus = node.focus.len ? node.focus : node.span;
	array__for_each(operand, node.operands, ARRAY_SIZE(node.operands)) {
		if (!*operand)
			continue;
		node.depth = MAX(node.depth, (*operand)->depth + !is_chain);
		node.may_hide_cast |= (*operand)->may_hide_cast;
	}
	if (++parser->nr_nodes > SYNTAX_MAX_NODES)
		return error__at(error__new(ERR_SPEC, "the expression has too many parts: over %d",
					    SYNTAX_MAX_NODES),
				 node.text, node.focus);
	if (node.depth > SYNTAX_MAX_DEPTH)
		return error__at(error__new(ERR_SPEC, "nested more than %d deep", SYNTAX_MAX_DEPTH),
				 node.text, node.focus);
	TRY_ALLOC(*ret = arena__copy(parser->source.arena, &node, 1, sizeof(node)));
	return NULL;
}

static struct error *c_parser__take_as_name(struct c_parser *parser, size_t len,
					    struct syntax *node)
{
	node->focus = (struct span){ c_parser__next(parser), len };
	TRY_ALLOC(node->name = arena__strndup(parser->source.arena, c_parser__peek(parser), len));
	parser->source.pos = node->focus.start + len;
	return NULL;
}

struct error *c_parser__member(struct c_parser *parser, struct syntax *node)
{
	size_t len = name_len(c_parser__peek(parser));

	return len ? c_parser__take_as_name(parser, len, node) :
		     c_parser__expected(parser, "a member's name");
}

/* A name may be qualified with "::", and hold escaped characters, as Go's "main\.count" does. */
struct error *c_parser__name(struct c_parser *parser, struct syntax *node)
{
	const char *text = c_parser__peek(parser);
	size_t len = (*text == '%' || *text == '@') && is_name_char(text[1]);
	char *name;

	for (;;) {
		if (is_name_char(text[len]) || (*text == '@' && text[len] == '.'))
			len++;
		else if ((text[len] == '\\' && text[len + 1] && len) ||
			 (starts_with(text + len, "::") && is_name_char(text[len + 2])))
			len += 2;
		else
			break;
	}
	if (!len)
		return c_parser__expected(parser, "a value");
	TRY(c_parser__take_as_name(parser, len, node));
	for (text = name = (char *)node->name; *text; *name++ = *text++)
		text += *text == '\\';
	*name = '\0';
	return NULL;
}

struct error *c_parser__number(struct c_parser *parser, struct syntax *node)
{
	const char *text = c_parser__peek(parser);
	bool is_binary = starts_with(text, "0b");
	char *end, *real_end;
	size_t suffix;

	strtod(text, &real_end);
	errno = 0;
	node->number = strtoull(text + 2 * is_binary, &end, 2 * is_binary);
	if (real_end > end && !isdigit((unsigned char)*end)) {
		node->kind = SYNTAX_REAL;
		return c_parser__take_as_name(parser, real_end - text, node);
	}
	suffix = strspn(end, "uUlL");
	if (is_name_char(end[suffix]) || suffix > strlen("ull") ||
	    (is_binary && !isdigit((unsigned char)text[2])))
		return c_parser__expected(parser, "a number");
	if (errno)
		return c_parser__fail(parser, (struct span){ c_parser__next(parser), end - text },
				      "the number does not fit in 64 bits");
	node->kind = SYNTAX_NUMBER;
	node->is_decimal = *text != '0';
	node->is_unsigned = strcspn(end, "uU") < suffix;
	node->is_long = strcspn(end, "lL") < suffix;
	parser->source.pos = end + suffix - parser->source.text;
	return NULL;
}

/* *@next is past the backslash, and is left on the escape's last character. -1 if it is none. */
static int unescape(const char **next)
{
	static const char letters[] = "abfnrtve", meanings[] = "\a\b\f\n\r\t\v\033";
	unsigned char first = (unsigned char)**next;
	const char *letter = strchr(letters, first);
	bool is_hex = first == 'x';
	size_t len = MIN(strspn(*next + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567"),
			 is_hex ? 2U : 3U);
	char digits[4] = "";

	if (letter)
		return meanings[letter - letters];
	if (!len)
		return isalnum(first) ? -1 : first;
	memcpy(digits, *next + is_hex, len);
	*next += is_hex + len - 1;
	return (uint8_t)strtol(digits, NULL, is_hex ? 16 : 8);
}

/* As in C, one character in single quotes is a number. It keeps its text too. */
struct error *c_parser__quoted(struct c_parser *parser, struct syntax *node)
{
	const char *start = c_parser__peek(parser), *end = start + 1;
	size_t len = 0;
	char *text;

	while (*end && *end != *start)
		end += 1 + (*end == '\\' && end[1]);
	if (!*end)
		return c_parser__fail(parser, (struct span){ c_parser__next(parser), end - start },
				      "the string has no closing quote");
	TRY(c_parser__take_as_name(parser, end + 1 - start, node));
	text = (char *)node->name;
	for (const char *next = start + 1; next < end; next++) {
		struct span escape = { next - parser->source.text, 2 };
		int byte = *next == '\\' ? (next++, unescape(&next)) : (uint8_t)*next;

		if (byte < 0 || (!byte && *start == '"'))
			return c_parser__fail(parser, escape,
					      byte ? "C has no such escape" :
						     "a string ends at its first NUL");
		text[len++] = (char)byte;
	}
	text[len] = '\0';
	node->kind = *start == '\'' && len == 1 ? SYNTAX_NUMBER : SYNTAX_TEXT;
	node->number = (uint8_t)*text;
	return NULL;
}
