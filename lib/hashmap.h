/* Maps either numbers or strings to non-NULL pointers. A zeroed map is ready. */
#pragma once

#include "lib/error.h"

struct hashmap_entry {
	uint64_t key;	  /* with a string key, its hash */
	const char *name; /* the string key, borrowed */
	void *value;
};

struct hashmap {
	struct hashmap_entry *entries;
	size_t capacity;
	size_t len;
};

void *hashmap__get(const struct hashmap *map, uint64_t key);
MUST_CHECK struct error *hashmap__set(struct hashmap *map, uint64_t key, void *value);
/* For a map of numbers. */
void hashmap__remove(struct hashmap *map, uint64_t key);
void *hashmap__get_string(const struct hashmap *map, const char *name);
MUST_CHECK struct error *hashmap__set_string(struct hashmap *map, const char *name, void *value);
/* Frees the table, not the values. Also serves SCOPED(hashmap). */
void hashmap__cleanup(struct hashmap *map);

/* The entry after @entry (NULL: the first), in no particular order. */
struct hashmap_entry *hashmap__next(const struct hashmap *map, struct hashmap_entry *entry);
#define hashmap__for_each(entry, map)                                       \
	for (struct hashmap_entry *entry = hashmap__next(map, NULL); entry; \
	     entry = hashmap__next(map, entry))

uint64_t hash_bytes(const void *data, size_t len);
