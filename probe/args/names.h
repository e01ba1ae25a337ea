/* What the names in an expression mean at a place, in the order in which a compiler looks. */
#pragma once

#include "probe/args/lookup.h"
#include "probe/spec/spec.h"

struct names {
	struct environment env;
	struct lookup *lookup;
	const struct probe_spec *fields; /* for a filter: the spec whose fields it can name */
};

struct names names__at(struct lookup *lookup, const struct probe_spec *fields);
/* *ret is NULL unless @text has a macro. */
struct error *names__expand_macros(struct names *names, const char *text, const char **ret);
