/*
 * The statements of one C or C++ function, and how control can go between them, as its text shows.
 * Only keywords and brackets count: indentation means nothing.
 */
#pragma once

#include "lib/graph.h"
#include "probe/outline/tokens.h"

#define NO_STATEMENT UINT32_MAX

/* Every outline starts with these two. */
enum {
	STATEMENT_OUTSIDE, /* all that is no part of a call; it leads to the entry */
	STATEMENT_ENTRY,
};

enum statement_kind {
	STATEMENT_JOIN, /* has no text */
	STATEMENT_PLAIN,
	STATEMENT_TEST,	  /* of an if, a switch or a loop */
	STATEMENT_LOOP,	  /* the keyword of a loop, which is passed once */
	STATEMENT_JUMP,	  /* return, goto, break or continue */
	STATEMENT_ESCAPE, /* the way out of a macro that may, for all we know, jump */
};

struct statement {
	enum statement_kind kind;
	uint32_t first_token, end_token;
	uint32_t run; /* the first of the statements, numbered in a row, that always run together */
	uint32_t loop;	 /* the keyword of the innermost loop that repeats it, or NO_STATEMENT */
	uint32_t test;	 /* of a loop's keyword */
	bool may_repeat; /* it uses a macro that may hold a loop */
};

struct outline {
	const struct source_text *text;
	const struct token *tokens; /* from the declaration on, without those that were not built */
	uint32_t *owners;	    /* the statement of each */
	size_t nr_tokens;
	struct statement *statements;
	size_t nr_statements;
	struct graph graph;    /* of the statements */
	bool has_dropped_text; /* in a conditional that left no trace, but may have been built */
};

/* Whether a build has any trace of these lines, which an #if may have left out. */
typedef bool lines_were_built(const void *data, uint32_t first, uint32_t last);

/* *ret is NULL if no function that can be understood is declared on @line. */
struct error *outline__new(const struct source_text *text, uint32_t line,
			   lines_were_built *were_built, const void *data, struct arena *arena,
			   struct outline **ret);

/* False if the text is that of another function than @name, as a lambda is not its statement. */
bool outline__declares(const struct outline *outline, const char *name);
/* NO_STATEMENT where there is none, as at a closing brace. @column is 0 if unknown. */
uint32_t outline__statement_at(const struct outline *outline, uint32_t line, uint32_t column);
/* The first and last statement that start on @line. False if none does, or another runs into it. */
bool outline__line(const struct outline *outline, uint32_t line, uint32_t *first, uint32_t *last);
/* 0 for one without text. */
uint32_t outline__line_of(const struct outline *outline, uint32_t number);
bool outline__is_in_loop(const struct outline *outline, uint32_t statement, uint32_t loop);
/* Whether what stands at @line and @column runs exactly once each time that its statement does. */
bool outline__runs_once(const struct outline *outline, uint32_t line, uint32_t column);
/* Appends the names that the statement may assign to. They live in @arena. */
struct error *outline__assigned(const struct outline *outline, uint32_t number, struct arena *arena,
				struct string_list *names);
/* Whether it is a plain statement with a call, or a macro, in it. */
bool outline__may_call(const struct outline *outline, uint32_t statement);
/* Whether a macro may have left out token @number, which has a statement. */
bool outline__is_in_macro(const struct outline *outline, size_t number);
/* Whether it jumps or assigns, and so runs even where the compiler has left no code for it. */
bool outline__does_something(const struct outline *outline, uint32_t statement);
bool outline__calls(const struct outline *outline, uint32_t statement, const char *function);

/* "=", "+=" and the like; and "++" or "--". */
bool token__assigns(const struct token *token);
bool token__steps(const struct token *token);
