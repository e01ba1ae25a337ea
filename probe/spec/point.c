/* The part of a spec that says where, and the line ranges that `lines` takes. */
#include <ctype.h>
#include <string.h>

#include "lib/path.h"
#include "probe/spec/parser.h"

static struct error *parser__line_number(struct parser *parser, uint32_t *ret)
{
	uint64_t line = 0;

	TRY(parser__number(parser, "a line number", 10, INT32_MAX, &line));
	*ret = line;
	return NULL;
}

/* Compilers write "file:line:column:". The column plays no part. */
static void parser__skip_column(struct parser *parser)
{
	if (!parser__take(parser, ":"))
		return;
	while (isdigit((unsigned char)parser__peek(parser)))
		parser->pos++;
	parser__take(parser, ":");
}

static struct error *parser__line_or_label(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos, len = name_len(parser__rest(parser));

	if (point->function && len && !isdigit((unsigned char)parser__peek(parser))) {
		parser->pos += len;
		point->kind = POINT_LABEL;
		point->detail_span = parser__since(parser, start);
		return parser__copy(parser, point->detail_span, &point->label);
	}
	TRY(parser__line_number(parser, &point->line));
	point->kind = point->function ? POINT_FUNCTION_LINE : POINT_FILE_LINE;
	point->detail_span = parser__since(parser, start);
	if (point->function)
		return NULL;
	if (!point->line)
		return parser__error(parser, point->detail_span, "a file's lines count from 1");
	parser__skip_column(parser);
	return NULL;
}

static struct error *parser__up(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos;
	uint64_t calls = 1;

	if (!parser__take(parser, "%up"))
		return NULL;
	if (isdigit((unsigned char)parser__peek(parser)))
		TRY(parser__number(parser, "a number of calls", 10, UINT16_MAX, &calls));
	point->up = calls;
	return calls ? NULL :
		       parser__error(parser, parser__since(parser, start), "%%up counts from 1");
}

/* An oops writes "func+0x1c/0x80 [module]". Modules are searched anyway. */
static struct error *parser__offset(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos;
	struct parser ahead;
	const char *module;

	TRY(parser__number(parser, "an offset", 0, UINT32_MAX, &point->offset));
	point->kind = POINT_OFFSET;
	point->detail_span = parser__since(parser, start);
	if (!parser__take(parser, "/"))
		return NULL;
	TRY(parser__number(parser, "the function's size", 0, UINT32_MAX, &point->size));
	ahead = *parser;
	parser__skip_blanks(&ahead);
	if (!parser__take(&ahead, "["))
		return NULL;
	module = parser__rest(&ahead);
	ahead.pos += name_len(module);
	if (!name_len(module) || !parser__take(&ahead, "]"))
		return NULL;
	*parser = ahead;
	TRY_ALLOC(point->module = arena__strndup(parser->arena, module, name_len(module)));
	return NULL;
}

/* Whether the next word is no argument, and could be the end of a line of code or of a glob. */
static bool parser__word_ends_pattern(const struct parser *parser)
{
	struct span word = parser__word(parser);
	struct parser trial = *parser;
	struct spec_arg arg;
	SCOPED(error) struct error *err = parser__arg(&trial, 1, &arg);

	return err && strchr("*?;{}),:", parser->text[word.start + word.len - 1]);
}

/* Without quotes, a pattern takes in the words up to the last one that must be part of it. */
static void parser__skip_bare_pattern(struct parser *parser)
{
	struct parser ahead;

	parser->pos += parser__word(parser).len;
	ahead = *parser;
	for (parser__skip_blanks(&ahead); parser__peek(&ahead); parser__skip_blanks(&ahead)) {
		bool belongs = parser__word_ends_pattern(&ahead);

		ahead.pos += parser__word(&ahead).len;
		if (belongs)
			*parser = ahead;
	}
}

/* The pattern keeps its backslashes, which mean to the matcher what they mean here. */
static struct error *parser__pattern(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos;
	struct span inner;

	TRY(parser__skip_quoted(parser));
	if (parser->pos != start) {
		inner = (struct span){ start + 1, parser->pos - start - 2 };
	} else {
		parser__skip_bare_pattern(parser);
		inner = parser__since(parser, start);
	}
	point->kind = POINT_PATTERN;
	point->detail_span = parser__since(parser, start);
	TRY(parser__copy(parser, inner, &point->pattern));
	if (lazy_pattern__is_empty(point->pattern))
		return parser__error(parser, point->detail_span, "expected a pattern after ';'");
	if (inner.start == start && ends_with(point->pattern, "%return"))
		return parser__error(parser, point->detail_span,
				     "a pattern and %%return cannot go together");
	return NULL;
}

static const char *point__detail_name(const struct probe_point *point)
{
	if (point->at_return)
		return "%return";
	switch (point->kind) {
	case POINT_FUNCTION_LINE:
	case POINT_FILE_LINE:
		return "a line number";
	case POINT_LABEL:
		return "a label";
	case POINT_PATTERN:
		return "a pattern";
	case POINT_OFFSET:
		return "an offset";
	case POINT_FUNCTION:
	case POINT_ADDRESS:
	case POINT_MARKER:
		break;
	}
	return NULL;
}

/* One of :LINE, :LABEL, ;PATTERN, +OFFSET and %return. */
static struct error *parser__detail(struct parser *parser, struct probe_point *point)
{
	const char *earlier = point__detail_name(point);
	size_t start = parser->pos;

	point->at_return = parser__take(parser, "%return");
	if (point->at_return)
		point->detail_span = parser__since(parser, start);
	else if (parser__take(parser, ":"))
		TRY(parser__line_or_label(parser, point));
	else if (parser__take(parser, ";"))
		TRY(parser__pattern(parser, point));
	else if (parser__take(parser, "+"))
		TRY(parser__offset(parser, point) ?: parser__up(parser, point));
	else
		return parser__expected(parser,
					earlier ? "a blank" :
						  ":LINE, :LABEL, ;PATTERN, +OFFSET or %return");
	if (!earlier)
		return NULL;
	if (strcmp(earlier, point__detail_name(point)) == 0)
		return parser__error(parser, parser__since(parser, start),
				     "the point has %s already", earlier);
	return error__hint(parser__error(parser, parser__since(parser, start),
					 "%s and %s cannot go together", earlier,
					 point__detail_name(point)),
			   "remove one of the two");
}

static struct error *parser__address(struct parser *parser, struct probe_point *point)
{
	size_t start = parser->pos;

	point->kind = POINT_ADDRESS;
	TRY(parser__number(parser, "an address", 0, UINT64_MAX, &point->address));
	point->detail_span = parser__since(parser, start);
	point->at_return = parser__take(parser, "%return");
	return point->at_return ? NULL : parser__up(parser, point);
}

static struct error *parser__marker_part(struct parser *parser, const char **ret)
{
	size_t start = parser->pos;

	while (!parser__at_word_end(parser) && !strchr(":;@+%=", parser__peek(parser)))
		parser->pos++;
	if (parser->pos == start)
		return parser__expected(parser, "the name of a marker");
	return parser__copy(parser, parser__since(parser, start), ret);
}

static struct error *parser__marker(struct parser *parser, struct probe_point *point)
{
	size_t start;

	parser__take(parser, "%");
	start = parser->pos;
	point->kind = POINT_MARKER;
	TRY(parser__marker_part(parser, &point->marker));
	if (parser__take(parser, ":")) {
		point->provider = point->marker;
		if (starts_with(point->provider, "sdt_") && point->provider[strlen("sdt_")])
			point->provider += strlen("sdt_");
		TRY(parser__marker_part(parser, &point->marker));
	}
	point->detail_span = parser__since(parser, start);
	return NULL;
}

static bool starts_marker(const char *text)
{
	const char *after = text + strcspn(text, ":;@+% \t");

	return *text == '%' ||
	       (starts_with(text, "sdt_") && after[0] == ':' && after[1] != ':' &&
		!isdigit((unsigned char)after[1]) && !memchr(text, '.', after - text));
}

static struct error *parser__source_point(struct parser *parser, struct probe_point *point)
{
	TRY(parser__subject(parser, point));
	while (!parser__at_word_end(parser)) {
		if (!point->file && parser__take(parser, "@"))
			TRY(parser__file(parser, point));
		else
			TRY(parser__detail(parser, point));
	}
	if (point->function || point->kind == POINT_FILE_LINE || point->kind == POINT_PATTERN)
		return NULL;
	return error__hint(
		parser__error(parser, point->file_span,
			      "a source file needs a line number or a pattern"),
		"write FILE:LINE or FILE;PATTERN; if this is a function, put \\ before its dot");
}

struct error *parser__point(struct parser *parser, struct probe_point *point)
{
	const char *text = parser__rest(parser);
	size_t start = parser->pos;

	if (starts_marker(text))
		TRY(parser__marker(parser, point));
	else if (starts_with(text, "0x") || starts_with(text, "0X"))
		TRY(parser__address(parser, point));
	else
		TRY(parser__source_point(parser, point));
	point->span = parser__since(parser, start);
	return parser__at_word_end(parser) ? NULL : parser__expected(parser, "a blank");
}

/* N, N+COUNT or N-M. */
static struct error *parser__range(struct parser *parser, struct line_range *range)
{
	size_t start = parser->pos;
	uint32_t count = 0;

	TRY(parser__line_number(parser, &range->first));
	if (parser__take(parser, "-")) {
		TRY(parser__line_number(parser, &range->last));
	} else if (parser__take(parser, "+")) {
		TRY(parser__line_number(parser, &count));
		if (!count)
			return parser__error(parser, parser__since(parser, start),
					     "the range holds no line");
		range->last = range->first + count - 1;
	} else if (!range->function) {
		parser__skip_column(parser);
	}
	if (range->last < range->first)
		return parser__error(parser, parser__since(parser, start),
				     "the range ends before it starts");
	return NULL;
}

struct error *line_range__parse(struct arena *arena, const char *text, struct line_range *ret)
{
	struct parser parser = { arena__strdup(arena, text), .arena = arena };
	struct line_range range = { .text = parser.text, .last = UINT32_MAX };
	struct probe_point point = {};

	TRY_ALLOC(parser.text);
	parser__skip_blanks(&parser);
	TRY(parser__subject(&parser, &point));
	range.function = point.function;
	if (!point.file && parser__take(&parser, "@"))
		TRY(parser__file(&parser, &point));
	if (parser__take(&parser, ":"))
		TRY(parser__range(&parser, &range));
	if (!point.file && parser__take(&parser, "@"))
		TRY(parser__file(&parser, &point));
	parser__skip_blanks(&parser);
	if (parser__peek(&parser))
		return error__hint(parser__expected(&parser, "the end of the range"),
				   "a range is FUNC[@FILE] or FILE, then :N, :N-M or :N+COUNT");
	range.file = point.file;
	range.function_span = point.function_span;
	range.file_span = point.file_span;
	*ret = range;
	return NULL;
}
