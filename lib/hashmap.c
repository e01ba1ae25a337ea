#include "lib/hashmap.h"

#include <string.h>

/* 2^64 divided by the golden ratio: multiplying by it spreads neighbouring keys apart. */
#define SPREAD 0x9e3779b97f4a7c15ULL

uint64_t hash_bytes(const void *data, size_t len)
{
	const char *bytes = data;
	uint64_t hash = len, word;

	for (; len >= sizeof(word); bytes += sizeof(word), len -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = (hash ^ word) * SPREAD;
		hash ^= hash >> 29;
	}
	for (word = 0; len; len--)
		word = word << 8 | (unsigned char)*bytes++;
	hash = (hash ^ word) * SPREAD;
	return hash ^ hash >> 32;
}

/* The entry that holds the key, or the free one where it belongs. */
static struct hashmap_entry *hashmap__slot(const struct hashmap *map, uint64_t key,
					   const char *name)
{
	for (size_t i = key * SPREAD >> 32;; i++) {
		struct hashmap_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->value ||
		    (entry->key == key && (!name || strcmp(entry->name, name) == 0)))
			return entry;
	}
}

static struct error *hashmap__insert(struct hashmap *map, struct hashmap_entry added)
{
	struct hashmap_entry *slot;

	if (map->len * 2 >= map->capacity) {
		struct hashmap grown = { .capacity = MAX(map->capacity * 2, 16), .len = map->len };

		TRY_ALLOC(grown.entries = calloc(grown.capacity, sizeof(*grown.entries)));
		hashmap__for_each(entry, map)
			*hashmap__slot(&grown, entry->key, entry->name) = *entry;
		free(map->entries);
		*map = grown;
	}
	slot = hashmap__slot(map, added.key, added.name);
	map->len += !slot->value;
	*slot = added;
	return NULL;
}

void *hashmap__get(const struct hashmap *map, uint64_t key)
{
	return map->len ? hashmap__slot(map, key, NULL)->value : NULL;
}

struct error *hashmap__set(struct hashmap *map, uint64_t key, void *value)
{
	return hashmap__insert(map, (struct hashmap_entry){ key, NULL, value });
}

void hashmap__remove(struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *gap = map->len ? hashmap__slot(map, key, NULL) : NULL;

	if (!gap || !gap->value)
		return;
	gap->value = NULL;
	map->len--;
	/* A search stops at a gap, so the entries behind it find their places again. */
	for (size_t i = gap - map->entries + 1; map->entries[i & (map->capacity - 1)].value; i++) {
		struct hashmap_entry *old = &map->entries[i & (map->capacity - 1)], moved = *old;

		old->value = NULL;
		*hashmap__slot(map, moved.key, NULL) = moved;
	}
}

void *hashmap__get_string(const struct hashmap *map, const char *name)
{
	return map->len ? hashmap__slot(map, hash_bytes(name, strlen(name)), name)->value : NULL;
}

struct error *hashmap__set_string(struct hashmap *map, const char *name, void *value)
{
	return hashmap__insert(
		map, (struct hashmap_entry){ hash_bytes(name, strlen(name)), name, value });
}

struct hashmap_entry *hashmap__next(const struct hashmap *map, struct hashmap_entry *entry)
{
	for (size_t i = entry ? entry - map->entries + 1 : 0; i < map->capacity; i++) {
		if (map->entries[i].value)
			return &map->entries[i];
	}
	return NULL;
}

void hashmap__cleanup(struct hashmap *map)
{
	free(map->entries);
	*map = (struct hashmap){};
}
