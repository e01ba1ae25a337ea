/* Path names. Functions that take an arena return NULL when memory runs out. */
#pragma once

#include "lib/strbuf.h"

const char *path__base(const char *path);
/* All before the last slash: "" for a file in the root, "." if there is no slash. */
const char *path__dir(struct arena *arena, const char *path);

/*
 * Replaces @buf with the path that @path names for a process whose root is @root: links are
 * followed, and neither they nor ".." lead out of it. Parts that do not exist are kept as they are.
 */
struct error *path__in_root(const char *root, const char *path, struct strbuf *buf);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
