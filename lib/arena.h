/* Many small objects with one lifetime. A zeroed arena is ready; failures give NULL. */
#pragma once

#include "lib/error.h"
#include "lib/macros.h"

struct arena {
	struct arena_chunk *chunks;
	char *next;
	size_t left;
};

/* The memory is zeroed. Zero items still give a valid pointer. */
void *arena__alloc(struct arena *arena, size_t count, size_t size);
void *arena__copy(struct arena *arena, const void *items, size_t count, size_t size);
char *arena__strdup(struct arena *arena, const char *text);
char *arena__strndup(struct arena *arena, const char *text, size_t len);
/* Replaces *text, which may be NULL, with a copy. */
struct error *arena__keep(struct arena *arena, const char **text);
PRINTF(2, 3) char *arena__printf(struct arena *arena, const char *fmt, ...);
/* Takes over all that @other holds, and leaves that ready. */
void arena__adopt(struct arena *arena, struct arena *other);
/* Like arena__cleanup(), but cheap for an arena that is reused in a loop. */
void arena__reset(struct arena *arena);
/* Frees everything and leaves the arena ready. Also serves SCOPED(arena). */
void arena__cleanup(struct arena *arena);

#define arena__new(arena, type) ((type *)arena__alloc(arena, 1, sizeof(type)))
#define arena__array(arena, type, count) ((type *)arena__alloc(arena, count, sizeof(type)))
#define arena__copy_vec(arena, vec)                                         \
	((typeof((vec)->items))arena__copy(arena, (vec)->items, (vec)->len, \
					   sizeof(typeof((vec)->items[0]))))
