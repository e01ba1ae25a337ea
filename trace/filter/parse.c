#include "trace/filter/filter.h"

#include <ctype.h>
#include <errno.h>

#include "lib/path.h"

/* Bounds the depth of every walk over the tree. */
#define MAX_PARTS 256

struct parser {
	struct arena *arena;
	const char *text;
	size_t pos;
	unsigned int nr_parts;
};

static struct error *parser__fail(const struct parser *parser, size_t len, const char *message)
{
	return error__at(error__new(ERR_SPEC, "%s", message), parser->text,
			 (struct span){ parser->pos, len });
}

static const char *parser__peek(struct parser *parser)
{
	while (isspace((unsigned char)parser->text[parser->pos]))
		parser->pos++;
	return parser->text + parser->pos;
}

static bool parser__take(struct parser *parser, const char *token)
{
	if (!starts_with(parser__peek(parser), token))
		return false;
	parser->pos += strlen(token);
	return true;
}

/* A name is a field's, or the expression that was captured: "file->f_flags", "$retval". */
static size_t name_length(const char *text)
{
	size_t len = 0;

	for (;;) {
		unsigned char c = text[len];

		if (starts_with(text + len, "->"))
			len += 2;
		else if (isalnum(c) || c >= 0x80 || (c && strchr("_$%@*.:[]", c)))
			len++;
		else
			return len;
	}
}

static char unescape(char c)
{
	switch (c) {
	case 'n':
		return '\n';
	case 't':
		return '\t';
	case 'r':
		return '\r';
	default:
		return c;
	}
}

/* As in C, one character in single quotes is a number. */
static struct error *parse_quoted(struct parser *parser, struct filter_operand *operand)
{
	const char *start = parser__peek(parser), *next = start + 1;
	char text[FILTER_MAX_TEXT];
	size_t len = 0;

	for (; *next != *start; next++) {
		bool escaped = next[0] == '\\' && next[1];

		if (!*next)
			return parser__fail(parser, next - start,
					    "the string has no closing quote");
		if (len == sizeof(text))
			return parser__fail(parser, next - start,
					    "the string is over 127 bytes long");
		next += escaped;
		text[len++] = (char)(escaped ? unescape(*next) : *next);
	}
	parser->pos += next + 1 - start;
	operand->kind = *start == '\'' && len == 1 ? WORD_NUMBER : WORD_TEXT;
	operand->number = len ? (uint8_t)text[0] : 0;
	TRY_ALLOC(operand->text = arena__strndup(parser->arena, text, len));
	return NULL;
}

/* False, with nothing taken, unless the number has a fraction or an exponent. */
static bool parse_real(struct parser *parser, struct filter_operand *operand)
{
	const char *start = parser__peek(parser);
	char *whole_end, *end;

	strtod(start, &end);
	strtoll(start, &whole_end, 0);
	if (end <= whole_end || whole_end == start || isdigit((unsigned char)*whole_end))
		return false;
	operand->kind = WORD_REAL;
	parser->pos += end - start;
	operand->text = start;
	return true;
}

/* 0 unless these bytes are a name such as ENOENT. */
static uint64_t errno_named(const char *name, size_t len)
{
	for (int number = 1; number <= MAX_ERRNO; number++) {
		const char *known = strerrorname_np(number);

		if (known && strlen(known) == len && !memcmp(known, name, len))
			return number;
	}
	return 0;
}

static struct error *parse_integer(struct parser *parser, struct filter_operand *operand)
{
	bool is_negative = parser__take(parser, "-");
	const char *start = parser__peek(parser);
	size_t len = name_length(start);
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(start, &end, 0);
	if ((!isdigit((unsigned char)*start) || end != start + len) &&
	    !(number = errno_named(start, len)))
		return parser__fail(parser, MAX(len, 1),
				    "expected a number, or an error such as -ENOENT");
	if (errno || (is_negative && number > (uint64_t)INT64_MAX + 1))
		return parser__fail(parser, len, "the number does not fit in 64 bits");
	parser->pos += len;
	operand->kind = WORD_NUMBER;
	operand->number = is_negative ? -number : number;
	operand->is_negative = is_negative && number;
	return NULL;
}

static struct error *parse_word(struct parser *parser, struct filter_operand *operand)
{
	const char *start = parser__peek(parser);
	size_t len = name_length(start);

	operand->span.start = parser->pos;
	if (*start == '"' || *start == '\'') {
		TRY(parse_quoted(parser, operand));
	} else if (*start == '-' || isdigit((unsigned char)*start)) {
		if (!parse_real(parser, operand))
			TRY(parse_integer(parser, operand));
	} else if (len) {
		operand->kind = WORD_NAME;
		TRY_ALLOC(operand->text = arena__strndup(parser->arena, start, len));
		parser->pos += len;
	} else {
		return parser__fail(parser, 1, "expected a value, a number or a string");
	}
	operand->span.len = parser->pos - operand->span.start;
	return NULL;
}

static struct error *parse_masked(struct parser *parser, struct filter_operand *operand)
{
	struct filter_operand *mask;

	TRY(parse_word(parser, operand));
	if (starts_with(parser__peek(parser), "&&") || !parser__take(parser, "&"))
		return NULL;
	TRY_ALLOC(operand->mask = mask = arena__new(parser->arena, struct filter_operand));
	return parse_word(parser, mask);
}

static struct error *parse_operand(struct parser *parser, struct filter_operand *operand)
{
	bool in_brackets = parser__take(parser, "(");

	TRY(parse_masked(parser, operand));
	if (in_brackets && !parser__take(parser, ")"))
		return parser__fail(parser, 1, "expected ')'");
	return NULL;
}

static bool parse_comparison(struct parser *parser, enum comparison *ret)
{
	static const struct {
		const char *sign;
		enum comparison comparison;
	} signs[] = {
		{ "==", COMPARE_EQ }, { "!=", COMPARE_NE }, { "<=", COMPARE_LE },
		{ ">=", COMPARE_GE }, { "<", COMPARE_LT },  { ">", COMPARE_GT },
	};

	array__for_each(entry, signs, ARRAY_SIZE(signs)) {
		if (parser__take(parser, entry->sign)) {
			*ret = entry->comparison;
			return true;
		}
	}
	return false;
}

/* Tells "(flags & 4) != 0" from a bracketed condition. */
static bool parser__at_bracketed_operand(const struct parser *parser)
{
	struct parser ahead = *parser;
	struct filter_operand operand = {};
	SCOPED(error) struct error *err = parse_operand(&ahead, &operand);

	return !err;
}

static struct error *parse_test(struct parser *parser, bool negated, const struct filter **ret)
{
	struct filter *test = arena__new(parser->arena, struct filter);

	TRY_ALLOC(test);
	*test = (struct filter){ .kind = FILTER_TEST, .text = parser->text };
	TRY(parse_operand(parser, &test->left));
	if (parse_comparison(parser, &test->comparison)) {
		TRY(parse_operand(parser, &test->right));
	} else if (*parser__peek(parser) == '=') {
		return error__hint(parser__fail(parser, 1, "'=' does not compare"), "write '=='");
	} else {
		test->comparison = COMPARE_NE;
		test->right = (struct filter_operand){ WORD_NUMBER, .span = test->left.span };
	}
	/* Opposites are neighbours in the enum. */
	test->comparison ^= negated;
	*ret = test;
	return NULL;
}

static struct error *parse_chain(struct parser *parser, enum filter_kind kind, bool negated,
				 const struct filter **ret);

static struct error *parse_part(struct parser *parser, bool negated, const struct filter **ret)
{
	if (++parser->nr_parts > MAX_PARTS)
		return parser__fail(parser, 1, "the filter has too many parts");
	if (parser__take(parser, "!"))
		return parse_part(parser, !negated, ret);
	if (parser__at_bracketed_operand(parser) || !parser__take(parser, "("))
		return parse_test(parser, negated, ret);
	TRY(parse_chain(parser, FILTER_OR, negated, ret));
	return parser__take(parser, ")") ? NULL : parser__fail(parser, 1, "expected ')'");
}

static struct error *parse_chain(struct parser *parser, enum filter_kind kind, bool negated,
				 const struct filter **ret)
{
	const struct filter *chain = NULL, *next = NULL;

	do {
		struct filter *joined;

		TRY(kind == FILTER_OR ? parse_chain(parser, FILTER_AND, negated, &next) :
					parse_part(parser, negated, &next));
		if (!chain) {
			chain = next;
			continue;
		}
		TRY_ALLOC(joined = arena__new(parser->arena, struct filter));
		joined->kind = (kind == FILTER_OR) != negated ? FILTER_OR : FILTER_AND;
		joined->text = parser->text;
		joined->first = chain;
		joined->second = next;
		chain = joined;
	} while (parser__take(parser, kind == FILTER_OR ? "||" : "&&"));
	*ret = chain;
	return NULL;
}

struct error *filter__parse(struct arena *arena, const char *text, const struct filter **ret)
{
	struct parser parser = { .arena = arena, .text = arena__strdup(arena, text) };
	const struct filter *filter = NULL;

	TRY_ALLOC(parser.text);
	TRY(parse_chain(&parser, FILTER_OR, false, &filter));
	if (*parser__peek(&parser))
		return parser__fail(&parser, 1, "expected a comparison, '&&' or '||'");
	*ret = filter;
	return NULL;
}
