/*
 * A build's cache is ROOT/NAME/BUILD_ID/probes, in perf's build-ID cache. It is found through the
 * link ROOT/.build-id/xx/yyyy, so it serves wherever the binary is now.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "dso/search/binary-type.h"
#include "lib/file.h"
#include "lib/path.h"
#include "tools/dwprobe/perf-probe/cache/cache.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define FILE_NAME "probes"
#define UNFINISHED_NAME "probes.new"
#define LINK_PREFIX "../.."
#define FOLDER_MODE 0755

static bool is_build_id(const char *text)
{
	return text && strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static const char *link_of(struct arena *arena, const char *root, const char *build_id)
{
	return arena__printf(arena, "%s/.build-id/%.2s/%s", root, build_id, build_id + 2);
}

struct error *cached_binary__of(const struct plan_binary *binary, struct cached_binary *ret)
{
	if (!is_build_id(binary->build_id))
		return error__hint(
			error__new(ERR_UNSUPPORTED,
				   "%s has no build ID, which is what the probe cache goes by",
				   binary->name),
			"link it with -Wl,--build-id");
	*ret = (struct cached_binary){ binary->kind == DSO_KERNEL ? KERNEL_NAME : binary->path,
				       binary->build_id };
	return NULL;
}

struct error *probe_cache__load(struct probe_cache *cache, const char *build_id)
{
	const char *root = perf_cache_root(&cache->arena), *path;
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(error) struct error *err = NULL;

	if (!root || !is_build_id(build_id))
		return NULL;
	TRY_ALLOC(path = link_of(&cache->arena, root, build_id));
	TRY_ALLOC(path = arena__printf(&cache->arena, "%s/" FILE_NAME, path));
	err = file__read(path, PROBE_CACHE_MAX_SIZE, &text);
	if (err)
		return file__is_missing(err) ? NULL : TAKE(err);
	err = probe_cache__parse(cache, strbuf__text(&text), text.len);
	return err ? error__wrap(TAKE(err), "cannot read the probe cache %s", path) : NULL;
}

static struct error *add_binary(struct arena *arena, const char *root, const char *build_id,
				struct cached_binary_list *list)
{
	char target[PATH_MAX] = "";
	const char *link, *name;

	TRY_ALLOC(build_id);
	if (!is_build_id(build_id))
		return NULL;
	TRY_ALLOC(link = link_of(arena, root, build_id));
	if (readlink(link, target, sizeof(target) - 1) < 0 || !starts_with(target, LINK_PREFIX "/"))
		return NULL;
	TRY_ALLOC(name = path__dir(arena, target + strlen(LINK_PREFIX)));
	name += starts_with(name, "/[");
	return vec__push(list, (struct cached_binary){ name, build_id });
}

static int compare_binaries(const void *left, const void *right)
{
	const struct cached_binary *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->build_id, b->build_id);
}

struct error *probe_cache__list_binaries(struct arena *arena, struct cached_binary_list *list)
{
	const char *root = perf_cache_root(arena), *links;
	SCOPED(vec) struct string_list heads = {};

	if (!root)
		return NULL;
	TRY_ALLOC(links = arena__printf(arena, "%s/.build-id", root));
	TRY(file__list_dir(arena, links, &heads));
	vec__for_each(head, &heads) {
		const char *folder = arena__printf(arena, "%s/%s", links, *head);
		SCOPED(vec) struct string_list tails = {};

		TRY_ALLOC(folder);
		if (strlen(*head) == 2)
			TRY(file__list_dir(arena, folder, &tails));
		vec__for_each(tail, &tails)
			TRY(add_binary(arena, root, arena__printf(arena, "%s%s", *head, *tail),
				       list));
	}
	vec__sort(list, compare_binaries);
	return NULL;
}

/* Root may have been given a user's HOME, where every link and folder is that user's to choose. */
static struct error *check_owner(const char *path)
{
	struct stat status;

	if (lstat(path, &status))
		return error__system(errno, "cannot use %s", path);
	if (status.st_uid == geteuid())
		return NULL;
	return error__hint(
		error__system(EACCES, "%s is another user's, so no probe is cached there", path),
		"point PERF_BUILDID_DIR at a folder of your own");
}

/* Makes the folders of @path, from the one that ends after @known bytes. */
static struct error *make_folders(struct arena *arena, const char *path, size_t known)
{
	TRY_ALLOC(path);
	for (const char *end = path + known;; end += 1 + strcspn(end + 1, "/")) {
		const char *folder = arena__strndup(arena, path, end - path);

		TRY_ALLOC(folder);
		if (mkdir(folder, FOLDER_MODE) && errno != EEXIST)
			return error__system(errno, "cannot make %s", folder);
		TRY(check_owner(folder));
		if (!*end)
			return NULL;
	}
}

static struct error *make_entry(struct arena *arena, const char *root,
				const struct cached_binary *binary, const char *link)
{
	SCOPED(heap) char *real = realpath(binary->name, NULL);
	const char *name = real ?: binary->name, *folder, *target;

	name += strspn(name, "/");
	TRY_ALLOC(folder = arena__printf(arena, "%s/%s/%s", root, name, binary->build_id));
	TRY_ALLOC(target = arena__printf(arena, LINK_PREFIX "%s", folder + strlen(root)));
	TRY(make_folders(arena, folder, strlen(root)));
	/* What is there leads nowhere. */
	if (access(link, F_OK))
		unlink(link);
	if (symlink(target, link) && errno != EEXIST)
		return error__system(errno, "cannot make %s", link);
	return NULL;
}

static struct error *open_folder(struct arena *arena, const struct cached_binary *binary,
				 const char **path, int *ret)
{
	const char *root = perf_cache_root(arena);

	if (!root)
		return error__new(
			ERR_NOT_FOUND,
			"there is no probe cache: neither PERF_BUILDID_DIR nor HOME is set");
	TRY_ALLOC(*path = link_of(arena, root, binary->build_id));
	TRY(make_folders(arena, path__dir(arena, *path), strlen(root)));
	if (access(*path, F_OK))
		TRY(make_entry(arena, root, binary, *path));
	TRY(check_owner(*path));
	*ret = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret < 0 || flock(*ret, LOCK_EX))
		return error__system(errno, "cannot open %s", *path);
	return NULL;
}

static struct error *replace_file(int folder, const char *path, const struct strbuf *text)
{
	SCOPED(fd) int fd = -1;
	struct error *err;

	if (text->len > PROBE_CACHE_MAX_SIZE)
		return error__new(ERR_LIMIT, "%s/" FILE_NAME " would grow too large", path);
	unlinkat(folder, UNFINISHED_NAME, 0);
	fd = openat(folder, UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd >= 0 && dprintf(fd, "%s", strbuf__text(text)) == (int)text->len &&
	    !renameat(folder, UNFINISHED_NAME, folder, FILE_NAME))
		return NULL;
	err = error__system(errno, "cannot write %s/" FILE_NAME, path);
	unlinkat(folder, UNFINISHED_NAME, 0);
	return err;
}

struct error *probe_cache__edit(const struct cached_binary *binary, probe_cache_editor *edit,
				void *data)
{
	SCOPED(probe_cache) struct probe_cache cache = {};
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(fd) int folder = -1;
	const char *path = NULL;

	TRY(open_folder(&cache.arena, binary, &path, &folder));
	TRY(probe_cache__load(&cache, binary->build_id));
	TRY(edit(&cache, data));
	probe_cache__format(&cache, &text);
	TRY(strbuf__check(&text));
	return replace_file(folder, path, &text);
}
