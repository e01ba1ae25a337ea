/*
 * How a probe's hits compare with the times that its event happened. The names are part of the JSON
 * contract.
 */
#pragma once

#include "lib/address.h"
#include "lib/arena.h"
#include "lib/json.h"
#include "lib/strbuf.h"

/* Two bits: whether hits may be missing, and whether some may be too many. */
enum grade {
	GRADE_EXACT,
	GRADE_AT_LEAST,
	GRADE_AT_MOST,
	GRADE_UNKNOWN,
};

#define DOUBTS(X)                                                                                           \
	X(MISSED_PATH, "missed-path", "it can happen on a path that passes no site")                        \
	X(EXTRA_FIRING, "extra-firing", "a site can fire without it, or twice for it")                      \
	X(UNCLEAR_PATH, "unclear-path", "the code does not show whether it happens on one path")            \
	X(MERGED_CODE, "merged-code",                                                                       \
	  "the compiler merged its code with equal code of other lines")                                    \
	X(MERGED_FUNCTION, "merged-function",                                                               \
	  "its code is shared with another function, whose calls fire it too")                              \
	X(CHANGED_LOOP, "changed-loop",                                                                     \
	  "the compiler vectorised, unrolled or removed its loop, so one hit may stand for several rounds") \
	X(LOST_CALL, "lost-call", "a call may have been inlined, and have left no copy to probe")           \
	X(MOVABLE_CODE, "movable-code",                                                                     \
	  "the compiler may have moved its code, and there is no source text to check that by")             \
	X(SKIPPED_SITE, "skipped-site", "a site or a copy is skipped")                                      \
	X(UNKNOWN_JUMP, "unknown-jump", "an indirect jump has targets that were not found")                 \
	X(TOO_COMPLEX, "too-complex", "there are too many paths to check")                                  \
	X(LOST_HITS, "lost-hits", "the kernel missed or lost some hits")                                    \
	X(FULL_TABLE, "full-table", "a table of keys or of calls under way was full")                       \
	X(CHANGED_SCOPE, "changed-scope",                                                                   \
	  "a process may have joined or left the cgroup before the probes could")                           \
	X(NO_SEMAPHORE, "no-semaphore",                                                                     \
	  "its semaphore is not in the file, so the program may skip the marker")                           \
	X(NO_GRADE, "no-grade", "the plan has no grades")

enum doubt_reason {
	DOUBT_NONE,
#define X(id, name, description) DOUBT_##id,
	DOUBTS(X)
#undef X
};

struct waypoint {
	struct elf_addr addr; /* 0 for a line without code */
	const char *file;     /* NULL if unknown */
	uint32_t line;
};

/* A grade with its witness. A zeroed one is exact. */
struct doubt {
	enum grade grade;
	enum doubt_reason reason;
	const char *detail; /* says more than the reason's description, or is NULL */
	const struct waypoint *path;
	size_t path_len;
};

const char *grade__name(enum grade grade);
bool grade__from_name(const char *name, enum grade *ret);
/* What goes before a number of hits: ">=", "<=", "~" or nothing. */
const char *grade__sign(enum grade grade);
const char *doubt_reason__name(enum doubt_reason reason);
bool doubt_reason__from_name(const char *name, enum doubt_reason *ret);

const char *doubt__describe(const struct doubt *doubt);
/* The grades add up, and the first witness stays. */
void doubt__add(struct doubt *doubt, struct doubt other);
/* Adds a doubt whose witness is one point. */
struct error *doubt__add_at(struct doubt *doubt, enum grade grade, enum doubt_reason reason,
			    struct waypoint where, struct arena *arena);
/* The same for a witness that does not live long enough, and is copied to @arena. */
struct error *doubt__add_copy(struct doubt *doubt, struct doubt other, struct arena *arena);
/* "at-least: DESCRIPTION (a.c:3 -> 7 -> 9) [missed-path]", or "exact". */
void doubt__format(const struct doubt *doubt, struct strbuf *out);
/* Adds "grade" and, unless that is exact, "witness". */
void doubt__write_json(const struct doubt *doubt, struct json out);
