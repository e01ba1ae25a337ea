/* cmocka, with what it needs first, and helpers for this project's errors and seeded tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "lib/error.h"

#define assert_ok(call)                                    \
	do {                                               \
		const struct error *failure_ = (call);     \
		if (failure_)                              \
			fail_msg("%s", failure_->message); \
	} while (0)

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' lacks '%s'", text, part);
}

/* A number below @limit. *seed must not start as 0. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	*seed ^= *seed << 17;
	return *seed % limit;
}

#define PICK(seed, array) ((array)[random_below(seed, ARRAY_SIZE(array))])
