/* What the cache's folder and its entries know of each other. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/cache.h"

#define CACHE_SUFFIX ".cache"
#define CACHE_UNFINISHED_SUFFIX ".cache-new"
#define CACHE_MAGIC "dwprobe cache 1"
#define CACHE_OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* The contents come first in an entry's file, where they can be mapped; this ends it. */
struct cache_trailer {
	char kind[32];
	char source[448];
	uint64_t identity;
	uint32_t checksum; /* of the contents */
	uint32_t unused;
	char magic[16];
};

bool cache_trailer__read(int fd, const struct stat *status, struct cache_trailer *ret);
/* Whether nobody but this user can have written the file. */
bool cache__trusts(const struct stat *status);
/* *ret is -1 if the folder does not exist and @create is false. */
struct error *cache__open_folder(bool create, int *ret);
/* Removes entries until @size more bytes fit. ERR_LIMIT if they never would. */
struct error *cache__make_room(int folder, uint64_t size);
