/* What the parts of the expression parser share. */
#pragma once

#include "value/c/syntax.h"

struct c_parser {
	struct syntax_source source;
	unsigned int nr_brackets, nr_choices; /* that are open */
	unsigned int depth, nr_nodes;
};

/* tokens.c. Looking ahead skips the blanks that may be there, but takes none. */
const char *c_parser__peek(const struct c_parser *parser);
size_t c_parser__next(const struct c_parser *parser);
bool c_parser__take(struct c_parser *parser, const char *sign);
/* Unless it only starts a longer name. */
bool c_parser__take_word(struct c_parser *parser, const char *word);
struct error *c_parser__open(struct c_parser *parser, const char *bracket);
struct error *c_parser__close(struct c_parser *parser, const char *bracket);
RETURNS_ERROR struct error *c_parser__fail(const struct c_parser *parser, struct span span,
					   const char *message);
RETURNS_ERROR struct error *c_parser__expected(const struct c_parser *parser, const char *what);
/* Makes @node, which reaches from @start to where the parser is. */
struct error *c_parser__add(struct c_parser *parser, size_t start, struct syntax node,
			    const struct syntax **ret);

/* Each of these fills in the name, or the literal, and the focus. */
struct error *c_parser__member(struct c_parser *parser, struct syntax *node);
struct error *c_parser__name(struct c_parser *parser, struct syntax *node);
struct error *c_parser__number(struct c_parser *parser, struct syntax *node);
struct error *c_parser__quoted(struct c_parser *parser, struct syntax *node);

/* type-name.c */
struct error *c_parser__type(struct c_parser *parser, const struct syntax **ret);

enum bracketed {
	BRACKETED_VALUE,
	BRACKETED_TYPE,
	BRACKETED_NAME, /* only the binary can tell */
};

/* What the "(" that comes next holds. */
enum bracketed c_parser__look_inside(const struct c_parser *parser);
