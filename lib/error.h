/* An error says what happened, where, and what to try. NULL means success. */
#pragma once

#include "lib/macros.h"

enum error_kind {
	ERR_NO_MEMORY,
	ERR_USAGE,     /* options that make no sense */
	ERR_SPEC,      /* text that the grammar rejects */
	ERR_NOT_FOUND, /* no such function, file, line or event */
	ERR_NO_VARIABLE,
	ERR_NO_MEMBER,	 /* or any other access that the type does not allow */
	ERR_UNAVAILABLE, /* a value exists in the source, but no site can read it */
	ERR_REFUSED,	 /* the code exists, but no site can be probed */
	ERR_NO_DEBUGINFO,
	ERR_MISMATCH, /* a file from another build */
	ERR_CORRUPT,
	ERR_UNSUPPORTED,
	ERR_LIMIT,
	ERR_EXISTS,
	ERR_BUSY,
	ERR_SYSTEM, /* see errnum */
};

/* A run of bytes in a text that the user typed. */
struct span {
	size_t start;
	size_t len;
};

struct error {
	enum error_kind kind;
	int errnum;
	char *message; /* one line, lower case, no full stop */
	char *hint;    /* what to try, one piece of advice a line; may be NULL */
	char *text;    /* what @span points into; may be NULL */
	struct span span;
};

#define RETURNS_ERROR __attribute__((returns_nonnull))

RETURNS_ERROR struct error *error__no_memory(void);
RETURNS_ERROR PRINTF(2, 3) struct error *error__new(enum error_kind kind, const char *fmt, ...);
/* The message ends in ": " and the text of @errnum. */
RETURNS_ERROR PRINTF(2, 3) struct error *error__system(int errnum, const char *fmt, ...);
RETURNS_ERROR struct error *error__copy(const struct error *err);
void error__delete(struct error *err);
DEFINE_SCOPED(error)

/* These take over @err and return it: with "context: " in front, one more hint, or a caret. */
RETURNS_ERROR PRINTF(2, 3) struct error *error__wrap(struct error *err, const char *fmt, ...);
RETURNS_ERROR PRINTF(2, 3) struct error *error__hint(struct error *err, const char *fmt, ...);
RETURNS_ERROR struct error *error__at(struct error *err, const char *text, struct span span);

/* Returns the error of @call from the current function. */
#define TRY(call)                              \
	do {                                   \
		struct error *tried_ = (call); \
		if (tried_)                    \
			return tried_;         \
	} while (0)

/* Returns from the current function if an allocation gave NULL. */
#define TRY_ALLOC(allocation)                      \
	do {                                       \
		if (!(allocation))                 \
			return error__no_memory(); \
	} while (0)
