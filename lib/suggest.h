/* "Did you mean": keeps the few offered names that are nearest to a wrong one. */
#pragma once

#include "lib/error.h"

#define MAX_SUGGESTIONS 3
#define MAX_SUGGESTION_LEN 255

/* Start with only `wanted` set. */
struct suggestions {
	const char *wanted;
	char names[MAX_SUGGESTIONS][MAX_SUGGESTION_LEN + 1];
	size_t len;
	unsigned int distance; /* of all the names kept */
};

void suggestions__offer(struct suggestions *suggestions, const char *name);
/* Adds "did you mean ...?" to @err if any name was near enough. */
RETURNS_ERROR struct error *suggestions__hint(const struct suggestions *suggestions,
					      struct error *err);
