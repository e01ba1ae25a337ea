/* The names of types, and telling a cast from a value in brackets. */
#include <string.h>

#include "value/c/parser.h"

static const char *const qualifiers[] = { "const", "volatile", "restrict", "__user",
					  "__rcu", "__percpu", NULL };
static const char *const tags[] = { "struct", "union", "enum", "class", NULL };
static const char *const basic_words[] = { "unsigned", "signed", "long",   "short", "int", "char",
					   "void",     "float",	 "double", "_Bool", NULL };

static const char *c_parser__take_any(struct c_parser *parser, const char *const *words)
{
	while (*words && !c_parser__take_word(parser, *words))
		words++;
	return *words;
}

static void c_parser__skip_qualifiers(struct c_parser *parser)
{
	while (c_parser__take_any(parser, qualifiers))
		;
}

/* 0 unless @text starts with the arguments of a template. */
static size_t arguments_len(const char *text)
{
	size_t len = 0;

	for (int depth = 0; *text == '<' && text[len] && !strchr("|=?", text[len]);) {
		depth += (text[len] == '<') - (text[len] == '>');
		len++;
		if (!depth)
			return len;
	}
	return 0;
}

/* A qualified name, any part of which may have template arguments. */
static struct error *c_parser__add_type_name(struct c_parser *parser, struct strbuf *name)
{
	do {
		struct syntax part = {};
		size_t len;

		TRY(c_parser__name(parser, &part));
		len = arguments_len(parser->source.text + parser->source.pos);
		strbuf__printf(name, "%s%.*s", part.name, (int)len,
			       parser->source.text + parser->source.pos);
		parser->source.pos += len;
	} while (!strncmp(parser->source.text + parser->source.pos, "::", 2));
	return NULL;
}

static struct error *c_parser__base_type(struct c_parser *parser, const struct syntax **ret)
{
	struct syntax node = { .kind = SYNTAX_TYPE };
	SCOPED(strbuf) struct strbuf name = {};
	size_t start = c_parser__next(parser);
	const char *word;

	c_parser__skip_qualifiers(parser);
	while ((word = c_parser__take_any(parser, basic_words))) {
		strbuf__printf(&name, "%s%s", name.len ? " " : "", word);
		c_parser__skip_qualifiers(parser);
	}
	if (!name.len) {
		word = c_parser__take_any(parser, tags);
		if (word)
			strbuf__printf(&name, "%s ", word);
		if (!is_name_char(*c_parser__peek(parser)) && *c_parser__peek(parser) != ':')
			return c_parser__expected(parser, "a type");
		TRY(c_parser__add_type_name(parser, &name));
	}
	TRY_ALLOC(node.name = strbuf__save(&name, parser->source.arena));
	return c_parser__add(parser, start, node, ret);
}

static struct error *c_parser__derive(struct c_parser *parser, enum syntax_kind kind,
				      uint64_t count, const struct syntax **type)
{
	return c_parser__add(parser, (*type)->span.start,
			     (struct syntax){ kind, { *type }, .number = count }, type);
}

/* TYPE, with any stars, and then maybe "[N]" or "(*)[N]". */
struct error *c_parser__type(struct c_parser *parser, const struct syntax **ret)
{
	struct syntax count = {};
	bool points_at_array;

	TRY(c_parser__base_type(parser, ret));
	for (c_parser__skip_qualifiers(parser); c_parser__take(parser, "*");
	     c_parser__skip_qualifiers(parser))
		TRY(c_parser__derive(parser, SYNTAX_POINTER_TYPE, 0, ret));
	points_at_array = c_parser__take(parser, "(*)");
	if (!points_at_array && *c_parser__peek(parser) != '[')
		return NULL;
	TRY(c_parser__open(parser, "["));
	if (strspn(c_parser__peek(parser), "0123456789"))
		TRY(c_parser__number(parser, &count));
	if (count.kind != SYNTAX_NUMBER || !count.number || count.number > UINT32_MAX)
		return c_parser__expected(parser, "the length of an array");
	TRY(c_parser__close(parser, "]") ?:
		    c_parser__derive(parser, SYNTAX_ARRAY_TYPE, count.number, ret));
	return points_at_array ? c_parser__derive(parser, SYNTAX_POINTER_TYPE, 0, ret) : NULL;
}

static bool c_parser__at_keyword(struct c_parser ahead)
{
	if (c_parser__take_any(&ahead, basic_words))
		return true;
	/* In C, a variable may be called "class". */
	return (c_parser__take_any(&ahead, qualifiers) || c_parser__take_any(&ahead, tags)) &&
	       is_name_char(*c_parser__peek(&ahead));
}

enum bracketed c_parser__look_inside(const struct c_parser *parser)
{
	SCOPED(arena) struct arena scratch = {};
	SCOPED(error) struct error *err = NULL;
	struct c_parser ahead = *parser;
	const struct syntax *type, *base;
	char first, next;

	ahead.source.arena = &scratch;
	err = c_parser__open(&ahead, "(");
	if (!err && c_parser__at_keyword(ahead))
		return BRACKETED_TYPE;
	first = *c_parser__peek(&ahead);
	if (err || strchr("$0123456789", first) ||
	    (err = c_parser__type(&ahead, &type) ?: c_parser__close(&ahead, ")")))
		return BRACKETED_VALUE;
	for (base = type; base->kind == SYNTAX_ARRAY_TYPE;)
		base = base->operands[0];
	next = *c_parser__peek(&ahead);
	/* No operator follows, so it can only be a cast. */
	if (base->kind == SYNTAX_POINTER_TYPE || is_name_char(next) ||
	    (next && strchr("('", next)) ||
	    (next == '!' && !strchr("=~", c_parser__peek(&ahead)[1])))
		return BRACKETED_TYPE;
	if (parser->source.is_type)
		return parser->source.is_type(parser->source.data, base->name) ? BRACKETED_TYPE :
										 BRACKETED_VALUE;
	if (next == '~' && parser->source.dialect != DIALECT_FILTER)
		return BRACKETED_TYPE;
	return strchr(base->name, '<') ? BRACKETED_TYPE : BRACKETED_NAME;
}
