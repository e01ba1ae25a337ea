#include "lib/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* With 0, each object is a heap block of its own, whose bounds ASan checks. */
#ifndef ARENA_CHUNK_SIZE
#define ARENA_CHUNK_SIZE 32000
#endif
#define ALIGNMENT sizeof(uint64_t)

struct arena_chunk {
	struct arena_chunk *next;
	uint64_t data[];
};

static char *arena__add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = malloc(sizeof(*chunk) + size);

	if (!chunk)
		return NULL;
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	return (char *)chunk->data;
}

void *arena__alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	char *memory;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
		return NULL;
	bytes = roundup(MAX(bytes, 1), ALIGNMENT);
	if (bytes <= arena->left) {
		memory = arena->next;
	} else if (bytes > ARENA_CHUNK_SIZE / 4) {
		memory = arena__add_chunk(arena, bytes);
		return memory ? memset(memory, 0, bytes) : NULL;
	} else {
		memory = arena__add_chunk(arena, ARENA_CHUNK_SIZE);
		if (!memory)
			return NULL;
		arena->left = ARENA_CHUNK_SIZE;
	}
	arena->next = memory + bytes;
	arena->left -= bytes;
	return memset(memory, 0, bytes);
}

void *arena__copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena__alloc(arena, count, size);

	return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *arena__strndup(struct arena *arena, const char *text, size_t len)
{
	size_t used = strnlen(text, len);
	char *copy = arena__alloc(arena, used + 1, 1);

	return copy ? memcpy(copy, text, used) : NULL;
}

char *arena__strdup(struct arena *arena, const char *text)
{
	return arena__copy(arena, text, strlen(text) + 1, 1);
}

char *arena__printf(struct arena *arena, const char *fmt, ...)
{
	char *text, *copy;
	va_list args;
	int len;

	va_start(args, fmt);
	len = vasprintf(&text, fmt, args);
	va_end(args);
	if (len < 0)
		return NULL;
	copy = arena__strdup(arena, text);
	free(text);
	return copy;
}

void arena__adopt(struct arena *arena, struct arena *other)
{
	while (other->chunks) {
		struct arena_chunk *chunk = other->chunks;

		other->chunks = chunk->next;
		chunk->next = arena->chunks;
		arena->chunks = chunk;
	}
	*other = (struct arena){};
}

void arena__reset(struct arena *arena)
{
	if (arena->next && !arena->chunks->next) {
		arena->next = (char *)arena->chunks->data;
		arena->left = ARENA_CHUNK_SIZE;
	} else {
		arena__cleanup(arena);
	}
}

void arena__cleanup(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *chunk = arena->chunks;

		arena->chunks = chunk->next;
		free(chunk);
	}
	*arena = (struct arena){};
}

struct error *arena__keep(struct arena *arena, const char **text)
{
	if (*text)
		TRY_ALLOC(*text = arena__strdup(arena, *text));
	return NULL;
}
