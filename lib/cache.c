/*
 * Each entry is checked against its checksum when it is loaded. For a large one that
 * would cost more than the query, so the check leaves a seal in the nanoseconds of the file's
 * modification time. Any write, copy or reboot breaks the seal, and brings the full check back.
 */
#include "lib/cache.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/hashmap.h"
#include "lib/memory.h"
#include "lib/path.h"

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

#define LIMIT_VARIABLE "DWPROBE_CACHE_SIZE"
#define DEFAULT_LIMIT (UINT64_C(4) << 30)
#define BLOCK_SIZE 4096
/* An unfinished entry that has not grown for this long was left by a run that was killed. */
#define ABANDONED_SECONDS 600

static struct error *cache__path(struct strbuf *path)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (base && *base == '/')
		strbuf__printf(path, "%s/dwprobe", base);
	else if (home && *home == '/')
		strbuf__printf(path, "%s/.cache/dwprobe", home);
	else
		return error__new(
			ERR_NOT_FOUND,
			"there is no cache, since neither XDG_CACHE_HOME nor HOME is an absolute path");
	return strbuf__check(path);
}

static struct error *cache__limit(uint64_t *ret)
{
	static const char units[] = "KMGT";
	const char *text = getenv(LIMIT_VARIABLE), *unit;
	uint64_t number;
	char *end;

	if (!text || !*text) {
		*ret = DEFAULT_LIMIT;
		return NULL;
	}
	number = strtoull(text, &end, 10);
	unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	if (!isdigit((unsigned char)*text) || end[unit != NULL] ||
	    __builtin_mul_overflow(number, UINT64_C(1) << (unit ? 10 * (unit - units + 1) : 0),
				   ret))
		return error__new(ERR_USAGE, "%s is '%s', which is not a size such as 500M or 4G",
				  LIMIT_VARIABLE, text);
	return NULL;
}

/* Whether nobody but this user can have written the file. */
static bool cache__trusts(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under `sudo -E`, root must not leave folders in a user's home that the user cannot write to. */
static void make_folders(char *path)
{
	struct stat parent = {};

	for (char *end = path + 1;; end++) {
		char kept;

		end += strcspn(end, "/");
		kept = *end;
		*end = '\0';
		if (parent.st_uid == geteuid() || parent.st_uid == 0)
			mkdir(path, S_IRWXU);
		stat(path, &parent);
		*end = kept;
		if (!kept)
			return;
	}
}

/* *ret is -1 if the folder does not exist and @create is false. */
static struct error *cache__open_folder(bool create, int *ret)
{
	SCOPED(strbuf) struct strbuf path = {};
	struct stat status;
	int folder;

	TRY(cache__path(&path));
	if (create && access(path.text, F_OK))
		make_folders(path.text);
	folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0 && (create || errno != ENOENT))
		return error__system(errno, "cannot open the cache %s", path.text);
	if (folder >= 0 && (fstat(folder, &status) || !cache__trusts(&status))) {
		close(folder);
		return error__hint(
			error__new(
				ERR_UNSUPPORTED,
				"the cache %s is not used, since another user owns it or can write to it",
				path.text),
			"remove it, or point XDG_CACHE_HOME at a folder of your own");
	}
	*ret = folder;
	return NULL;
}

static int compare_ages(const void *a, const void *b)
{
	const struct cache_entry *x = a, *y = b;

	return COMPARE(x->last_used, y->last_used) ?: strcmp(x->file_name, y->file_name);
}

static struct error *cache_listing__add(struct cache_listing *listing, int folder, const char *name)
{
	struct cache_entry entry = { .kind = "", .source = "" };
	struct stat status;

	/* Only what the cache made counts, so nothing else is ever removed. */
	if ((!ends_with(name, CACHE_SUFFIX) && !ends_with(name, CACHE_UNFINISHED_SUFFIX)) ||
	    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || S_ISDIR(status.st_mode))
		return NULL;
	TRY_ALLOC(entry.file_name = arena__strdup(&listing->arena, name));
	entry.size = roundup(status.st_size, BLOCK_SIZE);
	entry.last_used = status.st_mtime;
	listing->size += entry.size;
	return vec__push(&listing->entries, entry);
}

static struct error *cache_listing__read(struct cache_listing *listing, int folder)
{
	struct error *err = NULL;
	struct dirent **names;
	int count;

	TRY(cache__limit(&listing->limit));
	if (folder < 0)
		return NULL;
	count = scandirat(folder, ".", &names, NULL, NULL);
	if (count < 0)
		return error__system(errno, "cannot read the cache");
	for (int i = 0; i < count; i++) {
		err = err ?: cache_listing__add(listing, folder, names[i]->d_name);
		free(names[i]);
	}
	free(names);
	vec__sort(&listing->entries, compare_ages);
	return err;
}

void cache_listing__cleanup(struct cache_listing *listing)
{
	vec__cleanup(&listing->entries);
	arena__cleanup(&listing->arena);
}

/* A cache must not be what fills a disk, and writing past RLIMIT_FSIZE would kill the process. */
static bool disk_has_room(int folder, uint64_t size)
{
	struct statvfs disk;
	struct rlimit files;

	return !fstatvfs(folder, &disk) && (uint64_t)disk.f_bavail * disk.f_frsize / 2 >= size &&
	       !getrlimit(RLIMIT_FSIZE, &files) && files.rlim_cur >= size;
}

/* Removes entries until @size more bytes fit. ERR_LIMIT if they never would. */
static struct error *cache__make_room(int folder, uint64_t size)
{
	SCOPED(cache_listing) struct cache_listing listing = {};
	time_t now = time(NULL);

	size = roundup(size, BLOCK_SIZE);
	TRY(cache_listing__read(&listing, folder));
	if (size > listing.limit)
		return error__new(ERR_LIMIT, "the entry is larger than the cache");
	vec__for_each(entry, &listing.entries) {
		bool is_abandoned = ends_with(entry->file_name, CACHE_UNFINISHED_SUFFIX) &&
				    entry->last_used < now - ABANDONED_SECONDS;

		if (is_abandoned || listing.size + size > listing.limit) {
			unlinkat(folder, entry->file_name, 0);
			listing.size -= entry->size;
		}
	}
	return disk_has_room(folder, size) ? NULL :
					     error__new(ERR_LIMIT, "the disk is nearly full");
}

static bool cache_trailer__read(int fd, const struct stat *status, struct cache_trailer *ret)
{
	off_t offset = status->st_size - (off_t)sizeof(*ret);

	return S_ISREG(status->st_mode) && offset > 0 &&
	       pread(fd, ret, sizeof(*ret), offset) == sizeof(*ret) &&
	       memcmp(ret->magic, CACHE_MAGIC, sizeof(ret->magic)) == 0;
}

static struct error *cache_entry__describe(struct cache_entry *entry, int folder,
					   struct arena *arena)
{
	SCOPED(fd) int fd = openat(folder, entry->file_name, CACHE_OPEN_FLAGS);
	struct cache_trailer trailer;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !cache_trailer__read(fd, &status, &trailer))
		return NULL;
	TRY_ALLOC(entry->kind = arena__strndup(arena, trailer.kind, sizeof(trailer.kind)));
	TRY_ALLOC(entry->source = arena__strndup(arena, trailer.source, sizeof(trailer.source)));
	return NULL;
}

static struct error *cache__visit(struct cache_listing *listing, bool removes)
{
	SCOPED(strbuf) struct strbuf path = {};
	SCOPED(fd) int folder = -1;

	TRY(cache__path(&path));
	TRY_ALLOC(listing->path = strbuf__save(&path, &listing->arena));
	TRY(cache__open_folder(false, &folder));
	TRY(cache_listing__read(listing, folder));
	vec__for_each(entry, &listing->entries) {
		TRY(cache_entry__describe(entry, folder, &listing->arena));
		if (removes && unlinkat(folder, entry->file_name, 0) && errno != ENOENT)
			return error__system(errno, "cannot remove %s/%s", listing->path,
					     entry->file_name);
	}
	return NULL;
}

struct error *cache__list(struct cache_listing *listing)
{
	return cache__visit(listing, false);
}

struct error *cache__clear(struct cache_listing *listing)
{
	return cache__visit(listing, true);
}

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
