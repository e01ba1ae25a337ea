/* Programs and libraries, by path or by the name that a shell or the loader would take. */
#include <errno.h>
#include <glob.h>

#include "dso/internal.h"
#include "dso/symbols/dynamic.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_CONF_SIZE (1 << 20)
#define MAX_CONF_DEPTH 4
#define MAX_LIBRARIES 1024

struct error *target__open_user_file(struct target *target, const char *path, const char *root,
				     const char *installed_path, struct dso **ret)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	struct dso *dso;

	TRY(elf_file__open(&target->descriptors, path, &file));
	if (file->header->e_type != ET_EXEC && file->header->e_type != ET_DYN)
		return error__hint(
			error__new(ERR_UNSUPPORTED, "%s is not a program or library", path),
			"link an object file first; name a kernel module with -m");
	if (elf_file__is_kernel(file))
		return error__hint(
			error__new(ERR_UNSUPPORTED, "%s is not a program or library", path),
			"name a kernel with -k");
	if (file->unpacked.len)
		return error__new(ERR_UNSUPPORTED, "%s is compressed, so it cannot be what runs",
				  path);
	TRY(dso__new(target, DSO_USER, NULL, root, &dso));
	dso->installed_path = installed_path;
	TRY(dso__take_named_file(dso, &file));
	dso->name = path__base(dso->installed_path);
	*ret = dso;
	return NULL;
}

/* One search for a name under one root. */
struct lookup {
	struct target *target;
	const char *root, *name;
	struct dso *found;
	struct error *first_error; /* of a file that has the name and cannot be used */
	struct arena arena;
};

static struct error *try_file(struct lookup *lookup, const char *path)
{
	struct error *err;

	if (lookup->found || !file__is_regular(path))
		return NULL;
	/* A library's name can also lead to a linker script or a 32-bit file. */
	err = target__open_user_file(lookup->target, path, NULL, NULL, &lookup->found);
	if (lookup->first_error)
		error__delete(err);
	else
		lookup->first_error = err;
	return NULL;
}

static struct error *in_root(struct lookup *lookup, const char *path, struct strbuf *buf)
{
	TRY_ALLOC(path);
	if (*lookup->root)
		return path__in_root(lookup->root, path, buf);
	strbuf__puts(buf, path);
	return strbuf__check(buf);
}

static struct error *try_in_dir(struct lookup *lookup, const char *dir, const char *name)
{
	SCOPED(strbuf) struct strbuf path = {};

	TRY(in_root(lookup, arena__printf(&lookup->arena, "%s/%s", dir, name), &path));
	return try_file(lookup, strbuf__text(&path));
}

static struct error *split(struct arena *arena, const char *text, struct string_list *list)
{
	char *rest = arena__strdup(arena, text ?: ""), *dir;

	TRY_ALLOC(rest);
	while ((dir = strtok_r(rest, ":", &rest)))
		TRY(vec__push(list, dir));
	return NULL;
}

/* Appends what @pattern matches in @dir, each as a path inside the root. */
static struct error *expand(struct lookup *lookup, const char *dir, const char *pattern,
			    struct string_list *list)
{
	SCOPED(strbuf) struct strbuf real = {}, escaped = {};
	struct error *err = NULL;
	glob_t matches = {};

	TRY(in_root(lookup, dir, &real));
	for (const char *c = strbuf__text(&real); *c; c++)
		strbuf__printf(&escaped, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
	strbuf__printf(&escaped, "/%s", pattern);
	TRY(strbuf__check(&escaped));
	glob(escaped.text, 0, NULL, &matches);
	for (size_t i = 0; i < matches.gl_pathc && !err; i++) {
		const char *path = arena__printf(&lookup->arena, "%s/%s", dir,
						 path__base(matches.gl_pathv[i]));

		err = path ? vec__push(list, path) : error__no_memory();
	}
	globfree(&matches);
	return err;
}

/* ld.so.conf lists directories, and includes more such files. */
static struct error *read_loader_conf(struct lookup *lookup, const char *path, unsigned int depth,
				      struct string_list *dirs)
{
	SCOPED(strbuf) struct strbuf real = {}, text = {};
	char *rest, *line;

	TRY(in_root(lookup, path, &real));
	error__delete(file__read(strbuf__text(&real), MAX_CONF_SIZE, &text));
	TRY_ALLOC(rest = strbuf__save(&text, &lookup->arena));
	while ((line = strtok_r(rest, "\r\n", &rest))) {
		SCOPED(vec) struct string_list included = {};
		const char *word = strtok_r(line, " \t", &line) ?: "";
		const char *pattern = strtok_r(NULL, " \t", &line);

		if (*word == '/')
			TRY(vec__push(dirs, word));
		if (!strcmp(word, "include") && pattern && depth < MAX_CONF_DEPTH) {
			const char *dir = path__dir(&lookup->arena, pattern);

			TRY_ALLOC(dir);
			TRY(expand(lookup,
				   arena__printf(&lookup->arena, "%s%s", *dir == '/' ? "" : "/etc/",
						 dir),
				   path__base(pattern), &included));
		}
		vec__for_each(file, &included)
			TRY(read_loader_conf(lookup, *file, depth + 1, dirs));
	}
	return NULL;
}

static int compare_newest_first(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)b, *(const char *const *)a);
}

/* "libc.so.6", "libc.so", "libc" and "c" all mean libc.so.6. */
static struct error *find_library(struct lookup *lookup)
{
	const char *name = lookup->name, *stem;
	SCOPED(vec) struct string_list dirs = {};

	TRY(split(&lookup->arena, secure_getenv("LD_LIBRARY_PATH"), &dirs));
	TRY(read_loader_conf(lookup, "/etc/ld.so.conf", 0, &dirs));
	TRY(split(&lookup->arena,
		  "/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:"
		  "/lib/aarch64-linux-gnu:/usr/lib64:/lib64:/usr/lib:/lib",
		  &dirs));
	TRY_ALLOC(stem = strstr(name, ".so") ?
				 name :
				 arena__printf(&lookup->arena, "%s%s.so",
					       starts_with(name, "lib") ? "" : "lib", name));
	vec__for_each(dir, &dirs) {
		SCOPED(vec) struct string_list versions = {};
		const char *pattern = arena__printf(&lookup->arena, "%s.[0-9]*", stem);

		TRY_ALLOC(pattern);
		TRY(try_in_dir(lookup, *dir, stem));
		if (!lookup->found)
			TRY(expand(lookup, *dir, pattern, &versions));
		vec__sort(&versions, compare_newest_first);
		vec__for_each(version, &versions)
			TRY(try_in_dir(lookup, *dir, path__base(*version)));
	}
	return NULL;
}

static struct error *find_under(struct lookup *lookup, const char *root)
{
	SCOPED(vec) struct string_list dirs = {};

	lookup->root = root;
	TRY(split(&lookup->arena, secure_getenv("PATH") ?: "/usr/bin:/bin", &dirs));
	vec__for_each(dir, &dirs) {
		/* A script on PATH is the command that was meant; one further on is not. */
		if (!lookup->first_error)
			TRY(try_in_dir(lookup, *dir, lookup->name));
	}
	return lookup->found || lookup->first_error ? NULL : find_library(lookup);
}

/* A path below /proc/PID/root is in a container, where its links and its debuginfo are too. */
static struct error *open_path(struct target *target, const char *path, struct dso **ret)
{
	SCOPED(strbuf) struct strbuf inside = {};
	const char *rest =
		starts_with(path, "/proc/") ? strchr(path + strlen("/proc/"), '/') : NULL;
	const char *root;

	if (!rest || !starts_with(rest, "/root/"))
		return target__open_user_file(target, path, NULL, NULL, ret);
	rest += strlen("/root");
	TRY_ALLOC(root = arena__strndup(&target->arena, path, rest - path));
	TRY(path__in_root(root, rest, &inside));
	return target__open_user_file(target, strbuf__text(&inside), root, NULL, ret);
}

static void lookup__cleanup(struct lookup *lookup)
{
	error__delete(lookup->first_error);
	arena__cleanup(&lookup->arena);
}

struct error *target__open_program(struct target *target, const char *name, struct dso **ret)
{
	SCOPED(lookup) struct lookup lookup = { .target = target, .name = name };
	SCOPED(strbuf) struct strbuf path = {};

	TRY(target__locate(target, name, &path));
	if (strchr(name, '/') || file__is_regular(name))
		return open_path(target, strbuf__text(&path), ret);
	if (target->options.symfs)
		TRY(find_under(&lookup, target->roots.items[0]));
	if (!lookup.found && !lookup.first_error)
		TRY(find_under(&lookup, ""));
	if (!lookup.found && lookup.first_error)
		return TAKE(lookup.first_error);
	if (!lookup.found && !access(name, F_OK))
		return target__open_user_file(target, name, NULL, NULL, ret);
	if (!lookup.found)
		return error__system(ENOENT,
				     "cannot find '%s' here, on PATH or among the libraries", name);
	*ret = lookup.found;
	return NULL;
}

/* In the folders of its DT_RPATH or DT_RUNPATH. */
static struct error *find_in_own_path(struct lookup *lookup, struct dso *user, uint64_t tag)
{
	SCOPED(vec) struct string_list paths = {}, dirs = {};
	const char *origin = path__dir(&lookup->arena, dso__path(user));

	TRY_ALLOC(origin);
	TRY(dso__dynamic_strings(user, tag, &paths));
	vec__for_each(path, &paths)
		TRY(split(&lookup->arena, *path, &dirs));
	vec__for_each(dir, &dirs) {
		if (starts_with(*dir, "$ORIGIN") || starts_with(*dir, "${ORIGIN}"))
			TRY_ALLOC(*dir = arena__printf(&lookup->arena, "%s%s", origin,
						       strchrnul(*dir, '/')));
		TRY(try_in_dir(lookup, *dir, lookup->name));
	}
	return NULL;
}

/*
 * As the loader would. One that cannot be found is left out, since the program cannot run anyway.
 */
static struct error *target__add_library(struct target *target, struct dso *user, const char *name)
{
	SCOPED(lookup) struct lookup lookup = { target, "", .name = name };
	SCOPED(vec) struct string_list dirs = {};

	if (strchr(name, '/'))
		TRY(try_file(&lookup, name));
	TRY(find_in_own_path(&lookup, user, DT_RPATH));
	TRY(find_in_own_path(&lookup, target->main, DT_RPATH));
	TRY(split(&lookup.arena, secure_getenv("LD_LIBRARY_PATH"), &dirs));
	vec__for_each(dir, &dirs)
		TRY(try_in_dir(&lookup, *dir, name));
	TRY(find_in_own_path(&lookup, user, DT_RUNPATH));
	if (!lookup.found)
		TRY(find_library(&lookup));
	return lookup.found ? vec__push(&target->linked, lookup.found) : NULL;
}

struct error *target__list_linked(struct target *target)
{
	SCOPED(hashmap) struct hashmap seen = {};

	TRY(vec__push(&target->linked, target->main));
	for (size_t i = 0; i < MIN(target->linked.len, MAX_LIBRARIES); i++) {
		SCOPED(vec) struct string_list names = {};

		TRY(dso__dynamic_strings(target->linked.items[i], DT_NEEDED, &names));
		vec__for_each(name, &names) {
			if (!hashmap__get_string(&seen, *name))
				TRY(hashmap__set_string(&seen, *name, target) ?:
					    target__add_library(target, target->linked.items[i],
								*name));
		}
	}
	return NULL;
}
