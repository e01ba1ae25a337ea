/* The grammar of expressions, by precedence climbing. */
#include "value/c/parser.h"

#include <ctype.h>
#include <string.h>

#include "lib/path.h"
#include "lib/suggest.h"

/* Besides those of BINARY_OPERATORS. */
enum level {
	LEVEL_ANY = 1,
	LEVEL_ABOVE_AND = 3,
	LEVEL_FILTER_MASK = 8,
};

static const struct binary_operator {
	const char *sign;
	int level;
} binary_operators[] = {
#define X(id, sign, level) [SYNTAX_##id] = { sign, level },
	BINARY_OPERATORS(X)
#undef X
};

static const struct function {
	const char *name;
	enum syntax_kind kind;
} functions[] = {
	{ "offsetof", SYNTAX_OFFSETOF }, { "container_of", SYNTAX_CONTAINER_OF },
	{ "ntohs", SYNTAX_SWAP_16 },	 { "htons", SYNTAX_SWAP_16 },
	{ "ntohl", SYNTAX_SWAP_32 },	 { "htonl", SYNTAX_SWAP_32 },
	{ "this_cpu", SYNTAX_THIS_CPU }, { "starts_with", SYNTAX_STARTS_WITH },
	{ "len", SYNTAX_LENGTH },
};

static struct error *c_parser__expression(struct c_parser *parser, const struct syntax **ret);
static struct error *c_parser__unary(struct c_parser *parser, const struct syntax **ret);

/* Calls @parse, unless that would go too deep. */
static struct error *c_parser__descend(struct c_parser *parser,
				       struct error *(*parse)(struct c_parser *,
							      const struct syntax **),
				       const struct syntax **ret)
{
	if (++parser->depth > SYNTAX_MAX_DEPTH)
		return error__at(error__new(ERR_SPEC, "nested more than %d deep", SYNTAX_MAX_DEPTH),
				 parser->source.text, (struct span){ c_parser__next(parser), 1 });
	TRY(parse(parser, ret));
	parser->depth--;
	return NULL;
}

static struct error *c_parser__bracketed(struct c_parser *parser, const char *open,
					 const char *close, const struct syntax **ret)
{
	unsigned int nr_choices = parser->nr_choices;

	parser->nr_choices = 0;
	TRY(c_parser__open(parser, open));
	TRY(c_parser__descend(parser, c_parser__expression, ret));
	parser->nr_choices = nr_choices;
	return c_parser__close(parser, close);
}

static struct error *c_parser__suffixes(struct c_parser *parser, size_t start,
					const struct syntax **object)
{
	for (;;) {
		struct syntax node = { SYNTAX_INDEX,
				       { *object },
				       .focus.start = c_parser__next(parser) };

		if (*c_parser__peek(parser) == '[') {
			TRY(c_parser__bracketed(parser, "[", "]", &node.operands[1]));
			node.focus.len = parser->source.pos - node.focus.start;
		} else if (c_parser__take(parser, "->") || c_parser__take(parser, ".")) {
			node.kind = parser->source.text[node.focus.start] == '.' ? SYNTAX_DOT :
										   SYNTAX_ARROW;
			TRY(c_parser__member(parser, &node));
		} else {
			return NULL;
		}
		TRY(c_parser__add(parser, start, node, object));
	}
}

static struct error *c_parser__comma(struct c_parser *parser)
{
	return c_parser__take(parser, ",") ? NULL : c_parser__expected(parser, "','");
}

/* "TYPE, a.b[1]" becomes ((TYPE *)0)->a.b[1]. */
static struct error *c_parser__designator(struct c_parser *parser, const struct syntax **type,
					  const struct syntax **ret)
{
	struct syntax cast = { .kind = SYNTAX_CAST }, member = { .kind = SYNTAX_ARROW };
	size_t start = c_parser__next(parser);

	TRY(c_parser__type(parser, type));
	TRY(c_parser__add(parser, start, (struct syntax){ .kind = SYNTAX_NUMBER },
			  &cast.operands[0]));
	TRY(c_parser__add(parser, start,
			  (struct syntax){ .kind = SYNTAX_POINTER_TYPE, .operands = { *type } },
			  &cast.operands[1]));
	TRY(c_parser__add(parser, start, cast, &member.operands[0]));
	TRY(c_parser__comma(parser));
	start = c_parser__next(parser);
	TRY(c_parser__member(parser, &member) ?: c_parser__add(parser, start, member, ret));
	return c_parser__suffixes(parser, start, ret);
}

static struct error *c_parser__call(struct c_parser *parser, struct syntax *node)
{
	struct suggestions suggestions = { .wanted = node->name };
	const struct syntax *type;

	array__for_each(function, functions, ARRAY_SIZE(functions)) {
		suggestions__offer(&suggestions, function->name);
		node->kind = strcmp(function->name, node->name) ? node->kind : function->kind;
	}
	if (node->kind == SYNTAX_NAME)
		return suggestions__hint(
			&suggestions,
			error__at(error__new(ERR_SPEC, "a probe cannot call '%s'", node->name),
				  parser->source.text, node->focus));
	TRY(c_parser__open(parser, "("));
	if (node->kind == SYNTAX_OFFSETOF)
		TRY(c_parser__designator(parser, &type, &node->operands[0]));
	else
		TRY(c_parser__descend(parser, c_parser__expression, &node->operands[0]));
	if (node->kind == SYNTAX_CONTAINER_OF)
		TRY(c_parser__comma(parser) ?:
			    c_parser__designator(parser, &node->operands[1], &node->operands[2]));
	if (node->kind == SYNTAX_STARTS_WITH)
		TRY(c_parser__comma(parser) ?:
			    c_parser__descend(parser, c_parser__expression, &node->operands[1]));
	return c_parser__close(parser, ")");
}

static struct error *c_parser__primary(struct c_parser *parser, const struct syntax **ret)
{
	struct syntax node = { .kind = SYNTAX_NAME };
	size_t start = c_parser__next(parser);
	char first = *c_parser__peek(parser);

	if (first == '(')
		return c_parser__bracketed(parser, "(", ")", ret);
	if (isdigit((unsigned char)first))
		TRY(c_parser__number(parser, &node));
	else if (first == '"' || first == '\'')
		TRY(c_parser__quoted(parser, &node));
	else
		TRY(c_parser__name(parser, &node));
	if (node.kind == SYNTAX_NAME && *c_parser__peek(parser) == '(')
		TRY(c_parser__call(parser, &node));
	return c_parser__add(parser, start, node, ret);
}

static struct error *c_parser__bracketed_type(struct c_parser *parser, const struct syntax **ret)
{
	return c_parser__open(parser, "(")	   ?:
		       c_parser__type(parser, ret) ?:
						     c_parser__close(parser, ")");
}

static struct error *c_parser__postfix(struct c_parser *parser, enum bracketed inside,
				       const struct syntax **ret)
{
	size_t start = c_parser__next(parser);

	TRY(c_parser__primary(parser, ret));
	((struct syntax *)*ret)->may_hide_cast |= inside == BRACKETED_NAME;
	return c_parser__suffixes(parser, start, ret);
}

static struct error *c_parser__unary(struct c_parser *parser, const struct syntax **ret)
{
	static const char signs[] = "+-!~*&";
	size_t start = c_parser__next(parser);
	const char *sign = *c_parser__peek(parser) ? strchr(signs, *c_parser__peek(parser)) : NULL;
	bool is_sizeof = c_parser__take_word(parser, "sizeof");
	enum bracketed inside =
		*c_parser__peek(parser) == '(' ? c_parser__look_inside(parser) : BRACKETED_VALUE;
	struct syntax node = { .kind = is_sizeof ? SYNTAX_SIZEOF : SYNTAX_CAST };

	if (is_sizeof && inside == BRACKETED_TYPE) {
		TRY(c_parser__bracketed_type(parser, &node.operands[0]));
		return c_parser__add(parser, start, node, ret);
	}
	if (sign) {
		node.kind = SYNTAX_PLUS + (sign - signs);
		parser->source.pos = start + 1;
	} else if (inside == BRACKETED_TYPE) {
		TRY(c_parser__bracketed_type(parser, &node.operands[1]));
		parser->source.pos += strspn(parser->source.text + parser->source.pos, " ");
	} else if (!is_sizeof) {
		return c_parser__postfix(parser, inside, ret);
	}
	node.focus = (struct span){ start, parser->source.pos - start };
	TRY(c_parser__descend(parser, c_parser__unary, &node.operands[0]));
	return c_parser__add(parser, start, node, ret);
}

static struct error *c_parser__format(struct c_parser *parser, struct value_format *format,
				      const struct syntax **length)
{
	const char *rest = parser->source.text + parser->source.pos, *name;
	struct span span = { parser->source.pos, name_len(rest) };
	bool has_length = rest[span.len] == '(';

	if (rest[span.len] == '[')
		span.len += strcspn(rest + span.len, "] \t") +
			    (strcspn(rest, "]") < strcspn(rest, " \t"));
	TRY_ALLOC(name = arena__strndup(parser->source.arena, rest, span.len));
	if (!value_format__parse_typed(name, has_length, format))
		return error__hint(
			*name ? error__at(error__new(ERR_SPEC, "unknown type '%s%s'", name,
						     has_length ? "(...)" : ""),
					  parser->source.text, span) :
				c_parser__expected(parser, "a type"),
			"types are u8 to u64, s8 to s64, x8 to x64, u, s, x, char, string, ustring, string(LENGTH),\n"
			"hex(LENGTH), ip, mac, errno, path, symbol, symstr, bWIDTH@OFFSET/SIZE and TYPE[COUNT]");
	if (format->count > MAX_ARRAY_COUNT)
		return error__at(
			error__new(ERR_SPEC, "an array has at most %d elements", MAX_ARRAY_COUNT),
			parser->source.text, span);
	parser->source.pos += span.len;
	*length = NULL;
	return has_length ? c_parser__bracketed(parser, "(", ")", length) : NULL;
}

static struct error *c_parser__binary(struct c_parser *parser, int least_level,
				      const struct syntax **ret);

static struct error *c_parser__negation(struct c_parser *parser, const struct syntax **ret)
{
	return c_parser__binary(parser, LEVEL_ABOVE_AND, ret);
}

static struct error *c_parser__operand(struct c_parser *parser, int least_level,
				       const struct syntax **ret)
{
	struct syntax node = { SYNTAX_NOT, .focus = { c_parser__next(parser), 1 } };
	size_t start = node.focus.start;

	if (parser->source.dialect != DIALECT_FILTER)
		return c_parser__unary(parser, ret);
	if (least_level <= LEVEL_ABOVE_AND && c_parser__take(parser, "!"))
		return c_parser__descend(parser, c_parser__negation, &node.operands[0]) ?:
			       c_parser__add(parser, start, node, ret);
	TRY(c_parser__unary(parser, ret));
	if (parser->nr_choices || parser->source.text[parser->source.pos] != ':')
		return NULL;
	node = (struct syntax){ SYNTAX_SHOWN, { *ret }, .focus.start = ++parser->source.pos };
	TRY(c_parser__format(parser, &node.format, &node.operands[1]));
	node.focus.len = parser->source.pos - node.focus.start;
	return c_parser__add(parser, start, node, ret);
}

/* 0 if none comes next. */
static int c_parser__peek_operator(const struct c_parser *parser, enum syntax_kind *ret)
{
	bool is_filter = parser->source.dialect == DIALECT_FILTER;

	for (*ret = 0; *ret < ARRAY_SIZE(binary_operators); ++*ret) {
		if (!starts_with(c_parser__peek(parser), binary_operators[*ret].sign) ||
		    (!is_filter && (*ret == SYNTAX_MATCH || *ret == SYNTAX_MISMATCH)))
			continue;
		return is_filter && *ret == SYNTAX_BIT_AND ? LEVEL_FILTER_MASK :
							     binary_operators[*ret].level;
	}
	return 0;
}

static struct error *c_parser__binary(struct c_parser *parser, int least_level,
				      const struct syntax **ret)
{
	size_t start = c_parser__next(parser);
	enum syntax_kind kind;
	int level;

	TRY(c_parser__operand(parser, least_level, ret));
	while ((level = c_parser__peek_operator(parser, &kind)) >= least_level) {
		const char *sign = binary_operators[kind].sign;
		struct syntax node = { kind,
				       { *ret },
				       .name = sign,
				       .focus = { c_parser__next(parser), strlen(sign) } };

		c_parser__take(parser, sign);
		TRY(c_parser__binary(parser, level + 1, &node.operands[1]));
		TRY(c_parser__add(parser, start, node, ret));
	}
	return NULL;
}

static struct error *c_parser__expression(struct c_parser *parser, const struct syntax **ret)
{
	struct syntax node = { .kind = SYNTAX_CHOICE };
	size_t start = c_parser__next(parser);

	TRY(c_parser__binary(parser, LEVEL_ANY, ret));
	node.focus = (struct span){ c_parser__next(parser), 1 };
	if (*c_parser__peek(parser) == '=')
		return error__hint(c_parser__fail(parser, node.focus, "'=' does not compare"),
				   "write '=='");
	if (!c_parser__take(parser, "?"))
		return NULL;
	node.operands[0] = *ret;
	parser->nr_choices++;
	TRY(c_parser__descend(parser, c_parser__expression, &node.operands[1]));
	parser->nr_choices--;
	if (!c_parser__take(parser, ":"))
		return c_parser__expected(parser, "':'");
	TRY(c_parser__descend(parser, c_parser__expression, &node.operands[2]));
	return c_parser__add(parser, start, node, ret);
}

struct error *syntax__parse(struct syntax_source *source, const struct syntax **ret)
{
	struct c_parser parser = { .source = *source };

	TRY(c_parser__expression(&parser, ret));
	*source = parser.source;
	return NULL;
}

struct error *syntax__parse_all(struct syntax_source source, const struct syntax **ret)
{
	struct c_parser parser = { .source = source };

	TRY(c_parser__expression(&parser, ret));
	return *c_parser__peek(&parser) ? c_parser__expected(&parser, "an operator") : NULL;
}

struct error *syntax__parse_format(struct syntax_source *source, struct value_format *format,
				   const struct syntax **length)
{
	struct c_parser parser = { .source = *source };

	TRY(c_parser__format(&parser, format, length));
	*source = parser.source;
	return NULL;
}
