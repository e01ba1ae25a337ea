/* perf probe's filters: globs joined by "!", "&", "|" and parentheses, tightest first. */
#pragma once

#include "lib/arena.h"
#include "lib/error.h"

struct name_filter;

/* The filter lives in @arena. ERR_SPEC comes with a caret. */
struct error *name_filter__parse(struct arena *arena, const char *text,
				 const struct name_filter **ret);

typedef bool glob_test(const void *subject, const char *glob);

/* Whether @subject passes, where @test says which globs match it. */
bool name_filter__passes(const struct name_filter *filter, glob_test *test, const void *subject);
bool name_filter__matches(const struct name_filter *filter, const char *name);
/* A glob that matches all that the filter does, to narrow a search with. At worst "*". */
const char *name_filter__bound(const struct name_filter *filter);
