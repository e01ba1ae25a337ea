#include "dso/data.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/file.h"

void data_cache__init(struct data_cache *cache)
{
	struct rlimit files = {};

	getrlimit(RLIMIT_NOFILE, &files);
	*cache = (struct data_cache){ .limit = MAX(files.rlim_cur / 2, 1) };
}

void data_cache__cleanup(struct data_cache *cache)
{
	vec__cleanup(&cache->open);
}

static void data_cache__remove(struct data_cache *cache, const struct data_file *file)
{
	size_t kept = 0;

	vec__for_each(entry, &cache->open) {
		if (*entry != file)
			cache->open.items[kept++] = *entry;
	}
	cache->open.len = kept;
}

void data_file__close(struct data_file *file)
{
	if (!file->cache || file->fd < 0)
		return;
	data_cache__remove(file->cache, file);
	close(file->fd);
	file->fd = -1;
}

static struct error *data_cache__make_room(struct data_cache *cache, const char *path)
{
	if (cache->open.len < cache->limit)
		return vec__reserve(&cache->open, 1);
	vec__for_each(entry, &cache->open) {
		if (!(*entry)->users) {
			data_file__close(*entry);
			return NULL;
		}
	}
	return error__hint(error__new(ERR_LIMIT, "cannot open %s: %zu other files are in use", path,
				      cache->open.len),
			   "raise the limit on open files (ulimit -n)");
}

static struct error *data_file__attach(struct data_file *file, struct stat *status)
{
	TRY(data_cache__make_room(file->cache, file->path));
	TRY(file__open(file->path, status, &file->fd));
	file->cache->open.items[file->cache->open.len++] = file;
	return NULL;
}

struct error *data_file__open(struct data_file *file, struct data_cache *cache, const char *path)
{
	*file = (struct data_file){ .cache = cache, .path = path, .fd = -1 };
	return data_file__attach(file, &file->status);
}

uint64_t data_file__identity(const struct data_file *file)
{
	return file__identity(&file->status);
}

struct error *data_file__get(struct data_file *file, int *ret)
{
	if (file->fd >= 0) {
		data_cache__remove(file->cache, file);
		file->cache->open.items[file->cache->open.len++] = file;
	} else {
		struct stat status = {};

		TRY(data_file__attach(file, &status));
		if (file__identity(&status) != data_file__identity(file)) {
			data_file__close(file);
			return error__new(ERR_MISMATCH, "%s changed while it was being read",
					  file->path);
		}
	}
	file->users++;
	*ret = file->fd;
	return NULL;
}

void data_file__put(struct data_file *file)
{
	file->users--;
}

struct error *data_file__read(struct data_file *file, struct file_off offset, void *buf,
			      size_t size, size_t *ret)
{
	size_t done = 0;
	ssize_t got = 1;
	int fd = -1;

	TRY(data_file__get(file, &fd));
	while (done < size && got > 0) {
		got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buf + done, size - done, (off_t)(offset.v + done)));
		done += MAX(got, 0);
	}
	data_file__put(file);
	if (got < 0)
		return error__system(errno, "cannot read %s", file->path);
	*ret = done;
	return NULL;
}
