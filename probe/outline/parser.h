/* From the tokens of a function to its statements. */
#pragma once

#include "probe/outline/outline.h"

/*
 * @body is the token that opens it. Leaves the outline without statements if the text makes no
 * sense.
 */
struct error *outline__parse(struct outline *outline, size_t body, struct arena *arena);

/* A name without small letters, as that of a macro usually is. */
bool token__is_shouted(const struct token *token);
/* Whether it is a macro that may branch or loop. Another token must follow it. */
bool token__may_choose(const struct token *token, const struct source_text *text);
