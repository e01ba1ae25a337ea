/* C or C++ text as tokens, without preprocessing, and what its macros do to the flow of control. */
#pragma once

#include <string.h>

#include "lib/arena.h"
#include "lib/hashmap.h"
#include "lib/vec.h"

enum token_kind {
	TOKEN_NAME,
	TOKEN_LITERAL,
	TOKEN_SIGN,
	/* Whole directives. The others give no token. */
	TOKEN_IF,
	TOKEN_ELSE,
	TOKEN_ENDIF,
	TOKEN_INCLUDE,
};

struct token {
	const char *text;
	uint32_t line;
	uint16_t column, len;
	enum token_kind kind;
};

struct token_list {
	VEC_FIELDS(struct token);
};

enum macro_trait {
	MACRO_KNOWN = 1 << 0,
	MACRO_RETURNS = 1 << 1,
	MACRO_GOES_TO = 1 << 2,
	MACRO_BREAKS = 1 << 3, /* or continues, outside any loop of its own */
	MACRO_IS_CASE = 1 << 4,
	MACRO_CHOOSES = 1 << 5, /* it has a branch or a loop */
	MACRO_IS_UNBALANCED = 1 << 6,
	MACRO_IS_WHOLE = 1 << 7, /* it ends a statement, so it governs none that follows */
};

/* A zeroed one is ready. */
struct source_text {
	struct token_list tokens;
	struct string_list includes; /* those in quotes */
	struct hashmap macros;	     /* a name to its struct macro */
	struct arena arena;	     /* may hold the lines too */
};

/* With @macros_only, as for a header, it gets no tokens. The lines must outlive @text. */
struct error *source_text__add(struct source_text *text, const struct string_list *lines,
			       bool macros_only);
void source_text__cleanup(struct source_text *text);
/* A set of enum macro_trait, with those of the macros that it uses; 0 if it is no known macro. */
unsigned int source_text__macro(const struct source_text *text, const struct token *name);
/* Whether @token is @name, or a macro that comes to use it. */
bool source_text__mentions(const struct source_text *text, const struct token *token,
			   const char *name);
/* The first token on @line or after it. */
size_t source_text__token_at(const struct source_text *text, uint32_t line);

/* return, goto, break or continue */
bool token__is_jump(const struct token *token);

static inline bool token__is(const struct token *token, const char *text)
{
	return *token->text == *text && !strncmp(token->text, text, token->len) &&
	       !text[token->len];
}
