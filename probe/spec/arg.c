/* The part of a spec that says what to record: [NAME=]EXPR[:TYPE][@user]. */
#include <ctype.h>
#include <string.h>

#include "lib/suggest.h"
#include "probe/plan/names.h"
#include "probe/spec/parser.h"

#define MAX_NESTING 64

static struct error *parser__raw(struct parser *parser, unsigned int depth,
				 const struct raw_fetch **ret);

static struct error *parser__too_deep(const struct parser *parser)
{
	return parser__error(parser, parser__word(parser), "nested more than %d deep", MAX_NESTING);
}

/* Takes @name unless it only starts a longer one. */
static bool parser__take_name(struct parser *parser, const char *name)
{
	return name_len(parser__rest(parser)) == strlen(name) && parser__take(parser, name);
}

static struct error *parser__identifier(struct parser *parser, const char *what, const char **ret)
{
	struct span span = { parser->pos, name_len(parser__rest(parser)) };

	if (!span.len)
		return parser__expected(parser, what);
	parser->pos += span.len;
	return parser__copy(parser, span, ret);
}

static struct error *parser__unknown_special(const struct parser *parser)
{
	static const char *const known[] = { "$retval", "$params", "$vars", "$comm", "$stack" };
	struct span span = { parser->pos, name_len(parser__rest(parser)) };
	struct suggestions suggestions = {};

	TRY(parser__copy(parser, span, &suggestions.wanted));
	array__for_each(name, known, ARRAY_SIZE(known))
		suggestions__offer(&suggestions, *name);
	return error__hint(suggestions__hint(&suggestions,
					     parser__error(parser, span, "'%s' means nothing here",
							   suggestions.wanted)),
			   "there are $params, $vars, $retval, $comm, $stack, $stackN and $argN");
}

static struct error *parser__raw_special(struct parser *parser, struct raw_fetch *raw)
{
	size_t start = parser->pos;
	uint64_t number = 0;

	if (parser__take_name(parser, "$retval")) {
		raw->kind = RAW_RETVAL;
	} else if (parser__take_name(parser, "$comm") || parser__take_name(parser, "$COMM")) {
		raw->kind = RAW_COMM;
	} else if (parser__take_name(parser, "$stack")) {
		raw->kind = RAW_STACK_POINTER;
	} else if (parser__take(parser, "$stack")) {
		raw->kind = RAW_STACK_SLOT;
		TRY(parser__number(parser, "a stack slot", 10, 2048, &number));
	} else if (parser__take(parser, "$arg")) {
		raw->kind = RAW_ARGUMENT;
		TRY(parser__number(parser, "an argument's number", 10, 2048, &number));
		if (!number)
			return parser__error(parser, parser__since(parser, start),
					     "arguments count from 1");
	} else {
		return parser__unknown_special(parser);
	}
	raw->number = (int64_t)number;
	return NULL;
}

/* What follows '@'. */
static struct error *parser__raw_memory(struct parser *parser, struct raw_fetch *raw)
{
	size_t start = parser->pos;

	if (parser__take(parser, "+")) {
		raw->kind = RAW_FILE_OFFSET;
		return parser__signed(parser, "a file offset", &raw->number);
	}
	if (isdigit((unsigned char)parser__peek(parser))) {
		raw->kind = RAW_ADDRESS;
		return parser__signed(parser, "an address", &raw->number);
	}
	raw->kind = RAW_SYMBOL;
	while (is_name_char(parser__peek(parser)) || parser__peek(parser) == '.')
		parser->pos++;
	if (parser->pos == start)
		return parser__expected(parser, "a symbol or an address");
	TRY(parser__copy(parser, parser__since(parser, start), &raw->name));
	if (parser__peek(parser) == '+' || parser__peek(parser) == '-')
		return parser__signed(parser, "an offset", &raw->number);
	return NULL;
}

/* What follows a backslash. */
static struct error *parser__raw_immediate(struct parser *parser, struct raw_fetch *raw)
{
	struct span opening = { parser->pos, 1 };
	const char *end;

	if (!parser__take(parser, "\"")) {
		raw->kind = RAW_IMMEDIATE;
		return parser__signed(parser, "a number or a quoted string", &raw->number);
	}
	end = strchr(parser__rest(parser), '"');
	if (!end)
		return parser__error(parser, opening, "this quote is never closed");
	raw->kind = RAW_TEXT;
	parser->pos = end - parser->text + 1;
	return parser__copy(parser,
			    (struct span){ opening.start + 1, parser->pos - opening.start - 2 },
			    &raw->name);
}

static struct error *parser__raw_load(struct parser *parser, unsigned int depth,
				      struct raw_fetch *raw)
{
	bool negative = parser__peek(parser) == '-';
	uint64_t offset = 0;
	size_t inner;

	parser->pos++;
	raw->kind = RAW_LOAD;
	raw->user = parser__take(parser, "u");
	TRY(parser__number(parser, "an offset", 0, (uint64_t)INT32_MAX + negative, &offset));
	raw->number = negative ? -(int64_t)offset : (int64_t)offset;
	if (!parser__take(parser, "("))
		return parser__expected(parser, "'('");
	inner = parser->pos;
	TRY(parser__raw(parser, depth + 1, &raw->inner));
	if (raw->inner->kind == RAW_COMM || raw->inner->kind == RAW_TEXT)
		return parser__error(parser, parser__since(parser, inner),
				     "a string cannot serve as an address");
	return parser__take(parser, ")") ? NULL : parser__expected(parser, "')'");
}

static struct error *parser__raw(struct parser *parser, unsigned int depth,
				 const struct raw_fetch **ret)
{
	struct raw_fetch *raw = arena__new(parser->arena, struct raw_fetch);

	TRY_ALLOC(raw);
	*ret = raw;
	if (depth > MAX_NESTING)
		return parser__too_deep(parser);
	if (parser__take(parser, "%")) {
		raw->kind = RAW_REGISTER;
		return parser__identifier(parser, "a register", &raw->name);
	}
	if (parser__take(parser, "@"))
		return parser__raw_memory(parser, raw);
	if (parser__take(parser, "\\"))
		return parser__raw_immediate(parser, raw);
	if (parser__peek(parser) == '$')
		return parser__raw_special(parser, raw);
	if (parser__peek(parser) == '+' || parser__peek(parser) == '-')
		return parser__raw_load(parser, depth, raw);
	return parser__expected(parser, "a register, @SYMBOL, $SPECIAL, \\NUMBER or +OFFSET(...)");
}

static struct syntax_source parser__source(const struct parser *parser)
{
	return (struct syntax_source){ parser->text, parser->pos,
				       parser->is_one_value ? DIALECT_C : DIALECT_SPEC,
				       .arena = parser->arena };
}

/* "%di" and "-8(%sp)" are the kernel's fetches, but "%di+1" and "-8*x" are expressions. */
static bool parser__at_raw(const struct parser *parser)
{
	const char *rest = parser__rest(parser);
	struct parser ahead = *parser;
	SCOPED(error) struct error *err = NULL;
	const struct raw_fetch *raw;

	if (*rest == '+' || *rest == '-')
		return isdigit((unsigned char)rest[1 + (rest[1] == 'u')]) &&
		       (*rest == '+' || rest[1 + name_len(rest + 1)] == '(');
	if (!*rest || !strchr("%@\\$", *rest) || result_name_len(rest))
		return false;
	err = parser__raw(&ahead, 0, &raw);
	return err || *rest == '\\' || parser__at_word_end(&ahead) ||
	       strchr(":@", parser__peek(&ahead));
}

static struct error *parser__value(struct parser *parser, struct spec_arg *arg)
{
	struct syntax_source source = parser__source(parser);
	size_t start = parser->pos;

	if (parser__take_name(parser, "$params") || parser__take(parser, "$arg*")) {
		arg->kind = ARG_PARAMS;
	} else if (parser__take_name(parser, "$vars")) {
		arg->kind = ARG_VARS;
	} else if (parser__at_raw(parser)) {
		arg->kind = ARG_RAW;
		TRY(parser__raw(parser, 0, &arg->raw));
	} else {
		TRY(syntax__parse(&source, &arg->syntax));
		parser->pos = source.pos;
	}
	return parser__copy(parser, parser__since(parser, start), &arg->text);
}

/* What follows the 'b' of bWIDTH@OFFSET/SIZE. */
static struct error *parser__bitfield(struct parser *parser, struct spec_arg *arg)
{
	uint64_t width = 0, offset = 0, size = 0;
	size_t start = parser->pos - 1;

	TRY(parser__number(parser, "a width in bits", 10, 64, &width));
	if (!parser__take(parser, "@"))
		return parser__expected(parser, "@OFFSET/SIZE");
	TRY(parser__number(parser, "an offset in bits", 10, 63, &offset));
	if (!parser__take(parser, "/"))
		return parser__expected(parser, "/SIZE");
	TRY(parser__number(parser, "a size in bits", 10, 64, &size));
	if (!width || size % 8 || !is_integer_size(size / 8) || offset + width > size)
		return parser__error(parser, parser__since(parser, start),
				     "a bitfield must lie within 8, 16, 32 or 64 bits");
	arg->showing.format = (struct value_format){ FORMAT_UNSIGNED, size / 8, 0 };
	arg->showing.bits_used = offset + width;
	arg->bitfield.width = width;
	arg->bitfield.offset = offset;
	return NULL;
}

static struct error *parser__type(struct parser *parser, struct spec_arg *arg)
{
	struct syntax_source source = parser__source(parser);
	const char *rest = parser__rest(parser);

	if (rest[0] == 'b' && isdigit((unsigned char)rest[1])) {
		parser->pos++;
		return parser__bitfield(parser, arg);
	}
	TRY(syntax__parse_format(&source, &arg->showing.format, &arg->showing.length));
	parser->pos = source.pos;
	return NULL;
}

/* The kernel has no type for it, so a raw fetch is taken as a name in an expression. */
static struct error *parser__retype_raw(struct parser *parser, struct spec_arg *arg, size_t start)
{
	struct syntax node = syntax__of_name(arg->text);

	node.text = parser->text;
	node.span.start = node.focus.start = start;
	arg->kind = ARG_EXPRESSION;
	arg->raw = NULL;
	TRY_ALLOC(arg->syntax = arena__copy(parser->arena, &node, 1, sizeof(node)));
	return NULL;
}

static struct error *parser__field_name(struct parser *parser, struct spec_arg *arg)
{
	const char *rest = parser__rest(parser), *problem;
	struct span span = { parser->pos, strcspn(rest, "=\\ \t\r\n\v\f(['\"") };

	if (rest[span.len] != '=' || rest[span.len + 1] == '=' ||
	    (span.len && strchr("<>!", rest[span.len - 1])))
		return NULL;
	TRY(parser__copy(parser, span, &arg->name));
	problem = tracefs__check_field_name(arg->name);
	if (problem)
		return parser__error(parser, span, "'%s' cannot name a field: %s", arg->name,
				     problem);
	arg->name_given = true;
	parser->pos += span.len + 1;
	return NULL;
}

/* perf's: the last member; else the variable, with its type if it stands alone; else argN. */
static const char *parser__default_name(const struct parser *parser, const struct spec_arg *arg,
					size_t position)
{
	const struct syntax *namesake = arg->syntax ? syntax__namesake(arg->syntax) : NULL;
	const char *type = parser->text + arg->showing.span.start, *name;

	if (!namesake || (namesake->kind == SYNTAX_NAME &&
			  (*namesake->name == '$' || !is_name_char(*namesake->name))))
		return arena__printf(parser->arena, "arg%zu", position);
	name = namesake->name + strlen(namesake->name);
	while (name > namesake->name && name[-1] != ':' && name[-1] != '.')
		name--;
	if (!arg->showing.has_format || arg->syntax->kind != SYNTAX_NAME)
		return name;
	return arena__printf(parser->arena, "%s_%.*s", name, (int)name_len(type), type);
}

struct error *parser__arg(struct parser *parser, size_t position, struct spec_arg *arg)
{
	struct showing *showing = &arg->showing;
	size_t start = parser->pos, value;

	*arg = (struct spec_arg){};
	TRY(parser__field_name(parser, arg));
	value = parser->pos;
	TRY(parser__value(parser, arg));
	showing->user = parser__take(parser, "@user");
	showing->has_format = parser__take(parser, ":");
	if (showing->has_format) {
		size_t type = parser->pos;

		TRY(parser__type(parser, arg));
		showing->span = parser__since(parser, type);
	}
	showing->user = showing->user || parser__take(parser, "@user");
	if (!parser__at_word_end(parser))
		return error__hint(parser__expected(parser, "the end of the argument"),
				   "an argument is [NAME=]EXPRESSION[:TYPE]");
	if (arg->raw && showing->format.kind > FORMAT_RECORD)
		TRY(parser__retype_raw(parser, arg, value));
	arg->span = parser__since(parser, start);
	if (arg->kind == ARG_PARAMS || arg->kind == ARG_VARS) {
		if (arg->name_given || showing->has_format || showing->user)
			return parser__error(
				parser, arg->span,
				"%s stands for several values, so it takes no name or type",
				arg->text);
		return NULL;
	}
	arg->name = arg->name ?: parser__default_name(parser, arg, position);
	TRY_ALLOC(arg->name);
	return NULL;
}

struct error *raw_fetch__parse(struct arena *arena, const char *text, const struct raw_fetch **ret)
{
	struct parser parser = { text, .arena = arena };

	TRY(parser__raw(&parser, 0, ret));
	return parser__peek(&parser) ? parser__expected(&parser, "the end of the fetch") : NULL;
}

bool raw_fetch__is_valid(const char *text)
{
	SCOPED(arena) struct arena arena = {};
	const struct raw_fetch *raw;
	SCOPED(error) struct error *err = raw_fetch__parse(&arena, text, &raw);

	return !err;
}

struct error *spec_arg__parse(struct arena *arena, const char *text, size_t position,
			      struct spec_arg *ret)
{
	struct parser parser = { text, 0, arena, .is_one_value = true };

	if (strlen(text) > SPEC_MAX_LEN)
		return error__new(ERR_SPEC, "a value is longer than %d bytes", SPEC_MAX_LEN);
	parser__skip_blanks(&parser);
	TRY(parser__arg(&parser, position, ret));
	parser__skip_blanks(&parser);
	if (parser__peek(&parser))
		return parser__expected(&parser, "the end of the value");
	return ret->name ? NULL : parser__error(&parser, ret->span, "name one value, not several");
}
