/*
 * Reads JSON that nobody vouches for. A read that fails gives zero or "", and keeps the first
 * error with the path of its value, so a parser may read a whole record and check once.
 */
#pragma once

#include "lib/arena.h"
#include "lib/error.h"

struct json_reader {
	struct json_object *root;
	struct arena *arena; /* takes the strings that are read */
	struct error *err;
};

/* A value, which may be absent. It refers to its parent, which must outlive it. */
struct json_in {
	struct json_reader *reader;
	struct json_object *node;
	const struct json_in *parent;
	const char *key; /* NULL for an array's item */
	size_t index;
};

struct error *json_reader__parse(struct json_reader *reader, const char *text, size_t len,
				 int max_depth, struct json_in *root);
/* Hands over the first error, if there was one. */
MUST_CHECK struct error *json_reader__check(struct json_reader *reader);
/* Also serves SCOPED(json_reader). */
void json_reader__cleanup(struct json_reader *reader);

/* Absent if it is missing or null. Fails if @object is no object. */
struct json_in json_in__member(const struct json_in *object, const char *key);
struct json_in json_in__item(const struct json_in *array, size_t index);
PRINTF(2, 3) void json_in__fail(const struct json_in *value, const char *fmt, ...);
/* Zeroed memory from the reader's arena; NULL after a failure. */
void *json_in__alloc(const struct json_in *value, size_t count, size_t size);

static inline bool json_in__failed(const struct json_in *value)
{
	return value->reader->err;
}

/* These read the member @key of @in or, with a NULL key, @in itself. */
bool json_in__has(const struct json_in *in, const char *key);
const char *json_in__string(const struct json_in *in, const char *key);
uint64_t json_in__uint(const struct json_in *in, const char *key, uint64_t max);
int64_t json_in__int(const struct json_in *in, const char *key);
/* A string such as "0x1f". */
uint64_t json_in__hex(const struct json_in *in, const char *key);
/* The index of the string among @names. */
size_t json_in__choice(const struct json_in *in, const char *key, const char *const *names,
		       size_t nr_names);

/* These take an absent value as NULL, false or empty. */
const char *json_in__optional_string(const struct json_in *in, const char *key);
uint64_t json_in__optional_uint(const struct json_in *in, const char *key, uint64_t max);
bool json_in__flag(const struct json_in *in, const char *key);
size_t json_in__len(const struct json_in *array, size_t max);
