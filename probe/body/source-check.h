/* Whether a source text is the one that was built. */
#pragma once

#include "lib/strbuf.h"
#include "probe/body/source.h"

/* ERR_MISMATCH if it is not. @text, which has been read from @path, is split into @lines. */
struct error *source_file__check(const struct source_file *file, const char *path,
				 const struct strbuf *text, const struct string_list *lines);
