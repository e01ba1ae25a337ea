/* The tests of a filter, and what their sides are. */
#pragma once

#include "trace/filter/filter.h"

struct side {
	const struct syntax *syntax;
	bool wants_text; /* the other side is a string */
};

struct test {
	struct side left, right;
	enum comparison comparison;
	enum text_match match;
};

static inline bool syntax__is_logic(const struct syntax *syntax)
{
	return syntax->kind == SYNTAX_AND || syntax->kind == SYNTAX_OR ||
	       syntax->kind == SYNTAX_NOT;
}

/* For any other node. A value alone is compared with 0. */
struct test test__of(const struct syntax *syntax);

/* The site's value for it, by name or as written; or NULL. */
const struct plan_arg *side__find(struct side side, const struct plan_site *site);
bool side__is_in(struct side side, const struct plan_probe *probe);
/* A number or a string, a name such as "pid" or "NULL", or one from an enum that @site has. */
bool side__term(struct side side, const struct plan_site *site, struct term *ret);
/* "-2.5", or NULL if it is no such number. It goes on past its end. */
const char *side__real(struct side side);
