/* A command line that is still being typed, split as a shell would. Nothing in it is run. */
#pragma once

#include "lib/strbuf.h"
#include "lib/vec.h"

struct shell_line {
	struct string_list words; /* the finished ones, with ~ and $NAME expanded */
	const char *last;	  /* the one at the cursor, without its quoting; may be "" */
	bool last_is_redirection;
	char open_quote;      /* or 0 */
	const char *replaced; /* the end of the line, as typed, that readline will replace */
	struct arena arena;
};

/* Fills a zeroed one. @breaks are the characters at which readline starts a new word. */
struct error *shell_line__parse(struct shell_line *line, const char *text, const char *breaks);
/* Appends @text so that it keeps its meaning at the cursor. */
void shell_line__quote(const struct shell_line *line, const char *text, struct strbuf *out);
/* Also serves SCOPED(shell_line). */
void shell_line__cleanup(struct shell_line *line);
