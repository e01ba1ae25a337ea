#include "lib/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/hashmap.h"

/* Process-wide, like the question: any layer may come upon the file, by a search of its own. */
static struct {
	struct stat status;
	atomic_bool was_read;
} watched;

void file__watch(const struct stat *status)
{
	watched.status = *status;
}

static void note_read(const struct stat *status)
{
	if (watched.status.st_ino && file__same(status, &watched.status))
		watched.was_read = true;
}

void file__note_read(const char *path)
{
	struct stat status;

	if (!stat(path, &status))
		note_read(&status);
}

void fd__note_read(int fd)
{
	struct stat status;

	if (!fstat(fd, &status))
		note_read(&status);
}

bool file__watched_was_read(void)
{
	return watched.was_read;
}

struct error *file__open(const char *path, struct stat *status, int *ret)
{
	struct stat own;
	int fd;

	if (!status)
		status = &own;
	/* Merely opening a device can set it going, so look first. */
	if (stat(path, status))
		return error__system(errno, "cannot open %s", path);
	if (S_ISDIR(status->st_mode))
		return error__system(EISDIR, "cannot read %s", path);
	if (!S_ISREG(status->st_mode))
		return error__new(ERR_UNSUPPORTED, "%s is not a regular file", path);

	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error__system(errno, "cannot open %s", path);
	if (fstat(fd, status) || !S_ISREG(status->st_mode)) {
		close(fd);
		return error__new(ERR_UNSUPPORTED, "%s is not a regular file", path);
	}
	note_read(status);
	*ret = fd;
	return NULL;
}

struct error *fd__read_to_end(int fd, const char *name, size_t limit, struct strbuf *buf)
{
	struct stat status = {};
	char chunk[65536];
	size_t total = 0;
	ssize_t got;

	fstat(fd, &status);
	note_read(&status);
	while ((got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0) {
		total += got;
		/* Files in /sys claim to be one page long. */
		if (total > limit || (size_t)status.st_size > MAX(limit, (size_t)getpagesize()))
			return error__new(ERR_LIMIT, "%s is larger than %zu bytes", name, limit);
		strbuf__add(buf, chunk, got);
	}
	return got < 0 ? error__system(errno, "cannot read %s", name) : strbuf__check(buf);
}

struct error *file__read(const char *path, size_t limit, struct strbuf *buf)
{
	SCOPED(fd) int fd = -1;

	TRY(file__open(path, NULL, &fd));
	return fd__read_to_end(fd, path, limit, buf);
}

struct error *file__list_dir(struct arena *arena, const char *path, struct string_list *names)
{
	DIR *dir = opendir(path);
	struct error *err = NULL;

	if (!dir)
		return errno == ENOENT ? NULL : error__system(errno, "cannot list %s", path);
	for (const struct dirent *entry; !err && (entry = readdir(dir));) {
		const char *name;

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		name = arena__strdup(arena, entry->d_name);
		err = name ? vec__push(names, name) : error__no_memory();
	}
	closedir(dir);
	return err;
}

bool file__is_regular(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool file__is_missing(const struct error *err)
{
	return err->kind == ERR_SYSTEM && (err->errnum == ENOENT || err->errnum == ENOTDIR);
}

bool file__same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

uint64_t file__identity(const struct stat *status)
{
	const uint64_t facts[] = {
		status->st_dev,		 status->st_ino,	  status->st_size,
		status->st_mtim.tv_sec,	 status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
		status->st_ctim.tv_nsec,
	};

	return hash_bytes(facts, sizeof(facts));
}
