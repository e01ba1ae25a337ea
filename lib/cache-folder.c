/* The cache as a whole: where it is, what it holds, and its bound. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "lib/cache-internal.h"
#include "lib/path.h"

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

bool cache__trusts(const struct stat *status)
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

struct error *cache__open_folder(bool create, int *ret)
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

struct error *cache__make_room(int folder, uint64_t size)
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
