/* Finds source files, which are seldom where the compiler saw them. */
#include "dso/internal.h"
#include "dso/kernel/kernel.h"
#include "dso/search/debuginfod.h"
#include "lib/file.h"
#include "lib/path.h"

struct source_search {
	struct dso *dso;
	const char *path; /* as DWARF has it */
	const char *full; /* with the compilation directory, which may itself be relative */
	const char *found;
	struct arena arena;
};

static struct error *try_path(struct source_search *search, const char *path)
{
	struct stat status;

	TRY_ALLOC(path);
	/* DWARF may name a file in /proc. Those have size 0, and some never end. */
	if (!search->found && !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size)
		TRY_ALLOC(search->found = arena__strdup(&search->dso->arena, path));
	return NULL;
}

static struct error *try_in(struct source_search *search, const char *dir, const char *path)
{
	TRY_ALLOC(dir);
	return try_path(search, arena__printf(&search->arena, "%s/%s", dir, path));
}

static struct error *try_prefix_map(struct source_search *search, const char *map)
{
	char *rest = arena__strdup(&search->arena, map), *old;

	TRY_ALLOC(rest);
	while ((old = strtok_r(rest, ":", &rest))) {
		const char *paths[] = { search->full, search->path };
		size_t len = strcspn(old, "=");
		const char *new = old + len + 1;

		if (!old[len])
			return error__new(ERR_USAGE, "the prefix map '%s' is not OLD=NEW", old);
		while (len && old[len - 1] == '/')
			len--;
		array__for_each(path, paths, ARRAY_SIZE(paths)) {
			if (!strncmp(*path, old, len) && (*path)[len] == '/')
				TRY(try_in(search, new, *path + len + 1));
		}
	}
	return NULL;
}

/*
 * Takes @dir for the top of the source tree, wherever in the path that was: the longest tail wins.
 * With @is_guess the bare file name is not enough, since many a folder holds some main.c.
 */
static struct error *try_tree(struct source_search *search, const char *dir, bool is_guess)
{
	for (const char *tail = search->full; tail && !search->found; tail = strchr(tail, '/')) {
		tail += strspn(tail, "/");
		if (starts_with(tail, "../") && strcmp(tail, search->path) != 0)
			continue;
		if (!is_guess || strchr(tail, '/') || !strcmp(tail, search->path))
			TRY(try_in(search, dir, tail));
	}
	return NULL;
}

static struct error *path__under(const char *root, const char *path, struct strbuf *out)
{
	TRY_ALLOC(path);
	if (*root)
		return path__in_root(root, path, out);
	strbuf__puts(out, path);
	return strbuf__check(out);
}

static struct error *try_under_roots(struct source_search *search, const char *path)
{
	vec__for_each(root, &search->dso->roots) {
		SCOPED(strbuf) struct strbuf rooted = {};

		TRY(path__under(*root, path, &rooted) ?: try_path(search, strbuf__text(&rooted)));
	}
	return NULL;
}

static struct error *dso__add_source_trees(struct dso *dso, const char *path)
{
	vec__for_each(root, &dso->roots) {
		SCOPED(strbuf) struct strbuf rooted = {};
		const char *tree;

		TRY(path__under(*root, path, &rooted));
		if (access(strbuf__text(&rooted), F_OK))
			continue;
		TRY_ALLOC(tree = strbuf__save(&rooted, &dso->arena));
		TRY(vec__push(&dso->source_trees, tree));
	}
	return NULL;
}

static struct error *dso__find_kernel_trees(struct dso *dso, struct arena *arena)
{
	const char *release;
	size_t series;

	TRY(kernel__find_release(dso->target));
	release = dso->target->kernel.release;
	if (!release)
		return NULL;
	series = strcspn(release, ".");
	series += release[series] ? 1 + strspn(release + series + 1, "0123456789") : 0;
	TRY(dso__add_source_trees(dso, arena__printf(arena, "/lib/modules/%s/source", release)));
	TRY(dso__add_source_trees(dso, arena__printf(arena, "/lib/modules/%s/build", release)));
	return dso__add_source_trees(
		dso, arena__printf(arena, "/usr/src/linux-source-%.*s", (int)series, release));
}

static struct error *try_kernel_trees(struct source_search *search)
{
	struct dso *dso = search->dso;

	if (!dso->has_source_trees)
		TRY(dso__find_kernel_trees(dso, &search->arena));
	dso->has_source_trees = true;
	vec__for_each(tree, &dso->source_trees)
		TRY(try_tree(search, *tree, true));
	return NULL;
}

/*
 * The protocol has only absolute names, so a relative one, as in Debian's kernels, goes by the
 * root.
 */
static struct error *try_debuginfod(struct source_search *search, const char *path)
{
	SCOPED(error) struct error *err = NULL;

	if (*path != '/')
		TRY_ALLOC(path = arena__printf(&search->arena, "/%s",
					       path + (starts_with(path, "./") ? 2 : 0)));
	err = debuginfod__fetch_source(search->dso, path, &search->found);
	if (err && err->kind != ERR_NOT_FOUND)
		reporter__note(&search->dso->target->options.reporter, "%s", err->message);
	return NULL;
}

static struct error *source_search__run(struct source_search *search)
{
	const struct target_options *options = &search->dso->target->options;
	const struct dso *dso = search->dso;

	if (options->prefix_map)
		TRY(try_prefix_map(search, options->prefix_map));
	if (options->source_dir)
		TRY(try_tree(search, options->source_dir, false));
	if (search->full[0] == '/')
		TRY(try_under_roots(search, search->full));
	TRY(try_tree(search, ".", true));
	TRY(try_tree(search, path__dir(&search->arena, dso->path), true));
	if (!search->found && dso->kind != DSO_USER)
		TRY(try_kernel_trees(search));
	if (!search->found)
		TRY(try_debuginfod(search, search->full));
	if (!search->found && search->full[0] != '/' && search->full != search->path)
		TRY(try_debuginfod(search, search->path));
	return NULL;
}

struct error *dso__find_source(struct dso *dso, const char *comp_dir, const char *path,
			       const char **ret)
{
	struct source_search search = { .dso = dso, .path = path, .full = path };
	struct error *err;

	if (*path != '/' && comp_dir && *comp_dir)
		search.full = arena__printf(&search.arena, "%s/%s", comp_dir, path);
	err = search.full ? source_search__run(&search) : error__no_memory();
	arena__cleanup(&search.arena);
	if (!err)
		*ret = search.found;
	return err;
}
