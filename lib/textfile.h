/* Text files as people save them: with a byte-order mark, CRLF, or no final newline. */
#pragma once

#include "lib/strbuf.h"
#include "lib/vec.h"

/*
 * Appends the file to @out, without its byte-order mark. "-" is standard input. A pipe is read to
 * its end, and one that nobody writes to is empty. More than @max_size bytes give ERR_LIMIT.
 */
struct error *textfile__read(const char *path, size_t max_size, struct strbuf *out);

/* Appends the lines of @file, without their endings. They live in @arena. A NUL becomes a blank. */
struct error *textfile__split(const struct strbuf *file, struct arena *arena,
			      struct string_list *lines);
/* Both of the above. */
struct error *textfile__read_lines(const char *path, size_t max_size, struct arena *arena,
				   struct string_list *lines);
