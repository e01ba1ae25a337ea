/*
 * Single entries. Each is checked against its checksum when it is loaded. For a large one that
 * would cost more than the query, so the check leaves a seal in the nanoseconds of the file's
 * modification time. Any write, copy or reboot breaks the seal, and brings the full check back.
 */
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "lib/cache-internal.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/hashmap.h"
#include "lib/memory.h"

#define ALWAYS_CHECKED_SIZE (32 << 20)
/* How stale the time of last use may get, so that most runs write nothing. */
#define USE_RESOLUTION_SECONDS 60

static bool succeeded(struct error *err)
{
	bool ok = !err;

	error__delete(err);
	return ok;
}

static bool cache_key__file_name(const struct cache_key *key, char name[NAME_MAX])
{
	return snprintf(name, NAME_MAX, "%.40s-%016" PRIx64 "-%s" CACHE_SUFFIX,
			key->build_id ?: "none", key->identity, key->kind) < NAME_MAX;
}

bool cache_trailer__read(int fd, const struct stat *status, struct cache_trailer *ret)
{
	off_t offset = status->st_size - (off_t)sizeof(*ret);

	return S_ISREG(status->st_mode) && offset > 0 &&
	       pread(fd, ret, sizeof(*ret), offset) == sizeof(*ret) &&
	       memcmp(ret->magic, CACHE_MAGIC, sizeof(ret->magic)) == 0;
}

static long seal_for(const struct stat *status, time_t seconds, uint32_t checksum)
{
	SCOPED(strbuf) struct strbuf boot = {};
	uint64_t facts[] = { status->st_ino, status->st_size, seconds, checksum, 0 };

	if (status->st_size > ALWAYS_CHECKED_SIZE &&
	    succeeded(file__read("/proc/sys/kernel/random/boot_id", NAME_MAX, &boot)))
		facts[ARRAY_SIZE(facts) - 1] = hash_bytes(boot.text, boot.len);
	return (long)(hash_bytes(facts, sizeof(facts)) % NS_PER_S);
}

/* The seconds of the same time say when the entry was last used. */
static void seal(int fd, const struct stat *status, uint32_t checksum)
{
	time_t now = time(NULL);
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
				    { now, seal_for(status, now, checksum) } };

	futimens(fd, times);
}

static bool entry_is_sound(const struct cache_key *key, int fd, const struct stat *status,
			   struct bytes contents, uint32_t checksum)
{
	bool is_sealed = status->st_mtim.tv_nsec == seal_for(status, status->st_mtime, checksum);

	if (!is_sealed || status->st_size <= ALWAYS_CHECKED_SIZE) {
		if (libdeflate_crc32(0, contents.data, contents.size) != checksum ||
		    (key->is_well_formed && !key->is_well_formed(contents)))
			return false;
		memory__release(contents);
	}
	if (!is_sealed || status->st_mtime < time(NULL) - USE_RESOLUTION_SECONDS)
		seal(fd, status, checksum);
	return true;
}

bool cache__load(const struct cache_key *key, bool writable, struct bytes *ret)
{
	SCOPED(fd) int folder = -1;
	SCOPED(fd) int fd = -1;
	struct cache_trailer trailer;
	struct bytes contents;
	char name[NAME_MAX];
	struct stat status;

	if (!cache_key__file_name(key, name) || !succeeded(cache__open_folder(false, &folder)) ||
	    folder < 0)
		return false;
	fd = openat(folder, name, CACHE_OPEN_FLAGS);
	if (fd < 0 || fstat(fd, &status) || !cache__trusts(&status) ||
	    !cache_trailer__read(fd, &status, &trailer) || trailer.identity != key->identity ||
	    strncmp(trailer.kind, key->kind, sizeof(trailer.kind) - 1) != 0)
		return false;
	contents.size = status.st_size - sizeof(trailer);
	contents.data = mmap(NULL, contents.size, PROT_READ | (writable ? PROT_WRITE : 0),
			     MAP_PRIVATE, fd, 0);
	if (contents.data == MAP_FAILED)
		return false;
	if (!entry_is_sound(key, fd, &status, contents, trailer.checksum)) {
		memory__unmap(contents);
		return false;
	}
	*ret = contents;
	return true;
}

static bool write_all(int fd, const void *data, size_t size)
{
	for (const char *next = data; size;) {
		ssize_t written = write(fd, next, size);

		if (written <= 0)
			return false;
		next += written;
		size -= written;
	}
	return true;
}

static bool write_entry(int fd, const struct cache_key *key, struct bytes contents)
{
	struct cache_trailer trailer = {
		.identity = key->identity,
		.checksum = libdeflate_crc32(0, contents.data, contents.size),
		.magic = CACHE_MAGIC,
	};
	struct stat status;

	snprintf(trailer.kind, sizeof(trailer.kind), "%s", key->kind);
	snprintf(trailer.source, sizeof(trailer.source), "%s", key->source);
	if (!write_all(fd, contents.data, contents.size) ||
	    !write_all(fd, &trailer, sizeof(trailer)) || fstat(fd, &status))
		return false;
	seal(fd, &status, trailer.checksum);
	return true;
}

bool cache__store(const struct cache_key *key, struct bytes contents)
{
	char name[NAME_MAX], unfinished[NAME_MAX];
	SCOPED(fd) int folder = -1;
	SCOPED(fd) int fd = -1;
	uint64_t unique;

	if (!contents.size || !cache_key__file_name(key, name) ||
	    getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique) ||
	    !succeeded(cache__open_folder(true, &folder)) ||
	    !succeeded(cache__make_room(folder, contents.size + sizeof(struct cache_trailer))))
		return false;
	snprintf(unfinished, sizeof(unfinished), "%016" PRIx64 CACHE_UNFINISHED_SUFFIX, unique);
	fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return false;
	if (!write_entry(fd, key, contents) || renameat(folder, unfinished, folder, name)) {
		unlinkat(folder, unfinished, 0);
		return false;
	}
	/* Others may have stored entries meanwhile, for which the first estimate had no room. */
	error__delete(cache__make_room(folder, 0));
	return true;
}
