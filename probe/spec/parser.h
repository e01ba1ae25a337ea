/* What the parts of the spec parser share. */
#pragma once

#include "probe/spec/spec.h"

struct parser {
	const char *text;
	size_t pos;
	struct arena *arena;
	bool is_one_value; /* so that a blank need not end it */
};

static inline const char *parser__rest(const struct parser *parser)
{
	return parser->text + parser->pos;
}

static inline char parser__peek(const struct parser *parser)
{
	return parser->text[parser->pos];
}

/* From @start to where the parser is. */
static inline struct span parser__since(const struct parser *parser, size_t start)
{
	return (struct span){ start, parser->pos - start };
}

bool is_blank(char c);

bool parser__take(struct parser *parser, const char *expected);
void parser__skip_blanks(struct parser *parser);
bool parser__at_word_end(const struct parser *parser);
/* From where the parser is to the next blank. */
struct span parser__word(const struct parser *parser);
RETURNS_ERROR PRINTF(3, 4) struct error *parser__error(const struct parser *parser,
						       struct span span, const char *fmt, ...);
/* An error for the rest of the word, which is not @what. */
RETURNS_ERROR struct error *parser__expected(const struct parser *parser, const char *what);
/* @base is 10, or 0 for C's prefixes. */
struct error *parser__number(struct parser *parser, const char *what, int base, uint64_t max,
			     uint64_t *ret);
/* With an optional sign. Numbers above INT64_MAX wrap around. */
struct error *parser__signed(struct parser *parser, const char *what, int64_t *ret);
/* Copies the text in @span: as it is, or without its escapes and enclosing quotes. */
struct error *parser__copy(const struct parser *parser, struct span span, const char **ret);
struct error *parser__unescape(const struct parser *parser, struct span span, const char **ret);
/* If a quote comes next, moves past the one that closes it. */
struct error *parser__skip_quoted(struct parser *parser);

/* name.c */
bool continues_signature(const char *word);
struct error *parser__skip_function(struct parser *parser);
/* SRC, or FUNC[@VERSION]. Sets the function or the file of @point. */
struct error *parser__subject(struct parser *parser, struct probe_point *point);
/* What follows an '@'. */
struct error *parser__file(struct parser *parser, struct probe_point *point);

/* point.c */
struct error *parser__point(struct parser *parser, struct probe_point *point);

/* arg.c. @position counts from 1. */
struct error *parser__arg(struct parser *parser, size_t position, struct spec_arg *arg);
