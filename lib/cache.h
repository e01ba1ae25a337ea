/*
 * A disposable store of large results, in $XDG_CACHE_HOME/dwprobe. Loading and storing cannot fail:
 * whatever goes wrong is a miss. Any number of threads and processes may use it at once.
 */
#pragma once

#include <time.h>

#include "lib/arena.h"
#include "lib/reader.h"
#include "lib/vec.h"

struct cache_key {
	const char *kind;     /* what is stored; part of a file name */
	const char *build_id; /* of the file that it was made from; may be NULL */
	uint64_t identity;    /* changes whenever that file, or the stored format, does */
	const char *source;   /* that file's path, only for listings */
	/* If set, an entry must pass this whenever it must pass its checksum. */
	bool (*is_well_formed)(struct bytes contents);
};

/* Maps an entry, privately if @writable. The caller passes *ret to memory__unmap(). */
bool cache__load(const struct cache_key *key, bool writable, struct bytes *ret);
/* Makes room by removing the entries that were used longest ago. */
bool cache__store(const struct cache_key *key, struct bytes contents);

struct cache_entry {
	const char *file_name;
	const char *kind, *source; /* "" if the entry is damaged or unfinished */
	uint64_t size;
	time_t last_used;
};

struct cache_listing {
	struct arena arena;
	const char *path;
	uint64_t size, limit;
	VEC(struct cache_entry) entries; /* the longest unused first */
};

/* Fails, saying why, if the cache cannot be used. One that does not exist yet is empty. */
struct error *cache__list(struct cache_listing *listing);
/* Removes every entry, and lists what they were. */
struct error *cache__clear(struct cache_listing *listing);
void cache_listing__cleanup(struct cache_listing *listing);
