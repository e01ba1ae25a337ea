/* Which modules a kernel has loaded, and which are installed for it. */
#include <fts.h>

#include "dso/kernel/kernel.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_LIST_SIZE (64 << 20)

const char *module_name_of(struct arena *arena, const char *path)
{
	const char *base = path__base(path);
	char *name = arena__strndup(arena, base, strcspn(base, "."));

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static struct error *add_module(struct target *target, const char *path, struct module **ret)
{
	struct kernel *kernel = &target->kernel;
	const char *name = module_name_of(&target->arena, path);
	struct module *module;

	TRY_ALLOC(name);
	module = hashmap__get_string(&kernel->modules_by_name, name);
	if (!module) {
		TRY_ALLOC(module = arena__new(&target->arena, struct module));
		module->name = name;
		TRY(vec__push(&kernel->modules, module));
		TRY(hashmap__set_string(&kernel->modules_by_name, name, module));
	}
	*ret = module;
	return NULL;
}

typedef struct error *add_entry_fn(struct target *target, const char *dir, char *line);

/* Calls @add for each line of @dir/@name. *found says whether it could be read. */
static struct error *read_list(struct target *target, const char *dir, const char *name,
			       add_entry_fn *add, bool *found)
{
	SCOPED(strbuf) struct strbuf path = {}, text = {};
	SCOPED(error) struct error *err = NULL;
	char *rest, *line;

	strbuf__printf(&path, "%s/%s", dir, name);
	TRY(strbuf__check(&path));
	err = file__read(path.text, MAX_LIST_SIZE, &text);
	*found = !err;
	for (rest = err ? NULL : text.text; rest && (line = strtok_r(rest, "\r\n", &rest));) {
		TRY(add(target, dir, line));
	}
	return NULL;
}

static struct error *add_loaded(struct target *target, const char *name)
{
	struct module *module;

	TRY(add_module(target, name, &module));
	target->kernel.nr_loaded += !module->is_loaded;
	module->is_loaded = true;
	return NULL;
}

/* "NAME SIZE USES USERS STATE ADDRESS", of which the middle changes all the time. */
static struct error *add_from_proc(struct target *target, UNUSED const char *dir, char *line)
{
	const char *address = strstr(line, " 0x") ?: "";
	size_t len = strcspn(line, " ");
	const uint64_t facts[] = { target->kernel.loaded_identity, hash_bytes(line, len),
				   strtoull(line + len, NULL, 10), strtoull(address, NULL, 16) };

	target->kernel.loaded_identity = hash_bytes(facts, sizeof(facts));
	line[len] = '\0';
	return add_loaded(target, line);
}

struct error *kernel__list_loaded(struct target *target)
{
	struct kernel *kernel = &target->kernel;
	const struct kallsyms *kallsyms;
	const char *last = "";
	bool found = false;

	if (kernel->has_loaded)
		return NULL;
	kernel->has_loaded = true;
	if (kernel->live_root)
		TRY(read_list(target, kernel->live_root, "proc/modules", add_from_proc, &found));
	if (found || !target->options.guestkallsyms)
		return NULL;
	TRY(kernel__kallsyms(kernel, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		if (entry->module && strcmp(entry->module, last) != 0)
			TRY(add_loaded(target, last = entry->module));
	}
	return NULL;
}

/* @entry starts with a path relative to the release's directory. */
static struct error *add_installed(struct target *target, UNUSED const char *dir, char *entry)
{
	struct module *module;
	const char *suffix;

	entry[strcspn(entry, ":")] = '\0';
	suffix = strstr(path__base(entry), ".ko");

	if (!suffix)
		return NULL;
	TRY(add_module(target, entry, &module));
	/* Like modprobe, prefer a module that replaces the kernel's own. */
	if (module->path && !starts_with(entry, "updates/"))
		return NULL;
	TRY_ALLOC(module->path =
			  arena__printf(&target->arena, "/lib/modules/%s/%.*s.ko",
					target->kernel.release, (int)(suffix - entry), entry));
	return NULL;
}

/* modules.order lists "x.o" from Linux 6.2, and "x.ko" before. */
static struct error *add_built(struct target *target, const char *dir, char *entry)
{
	const char *suffix = strrchr(entry, '.'), *path;
	struct module *module;

	if (!suffix)
		return NULL;
	TRY_ALLOC(path = arena__printf(&target->arena, "%s/%.*s.ko", dir, (int)(suffix - entry),
				       entry));
	if (!file__is_regular(path))
		return NULL;
	TRY(add_module(target, entry, &module));
	module->build_path = path;
	return NULL;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A package that was only unpacked has no modules.dep. */
static struct error *walk_modules(struct target *target, char *dir, bool *found)
{
	char *const tops[] = { dir, NULL };
	FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, compare_entries);
	struct error *err = NULL;
	const FTSENT *entry;

	TRY_ALLOC(walk);
	while (!err && (entry = fts_read(walk))) {
		if (entry->fts_level > 0 && entry->fts_info != FTS_D && entry->fts_info != FTS_DP) {
			*found |= strstr(entry->fts_name, ".ko") != NULL;
			err = add_installed(target, dir, entry->fts_path + strlen(dir) + 1);
		}
	}
	fts_close(walk);
	return err;
}

static const char *const parents[] = { "/lib", "/usr/lib", "/usr/lib/debug/lib",
				       "/usr/lib/debug/usr/lib" };

static struct error *module_dir(const struct target *target, const char *root, const char *parent,
				struct strbuf *dir)
{
	SCOPED(strbuf) struct strbuf inside = {};

	strbuf__printf(&inside, "%s/modules/%s", parent, target->kernel.release);
	TRY(strbuf__check(&inside));
	return path__in_root(root, inside.text, dir);
}

static struct error *list_under(struct target *target, const char *root)
{

	array__for_each(parent, parents, ARRAY_SIZE(parents)) {
		SCOPED(strbuf) struct strbuf dir = {};
		bool found = false;

		TRY(module_dir(target, root, *parent, &dir));
		TRY(read_list(target, dir.text, "modules.dep", add_installed, &found));
		if (!found)
			TRY(walk_modules(target, dir.text, &found));
		if (found)
			break;
	}
	return NULL;
}

struct error *kernel__roots(struct target *target, struct string_list *list)
{
	const char *own = target->kernel.own_root;

	if (own && *own)
		TRY(vec__push(list, own));
	vec__for_each(root, &target->roots) {
		if (!own || strcmp(*root, own) != 0)
			TRY(vec__push(list, *root));
	}
	return vec__push(list, "");
}

/* A vmlinux outside any package may have its modules beside it. */
static const char *build_tree(struct target *target)
{
	const struct kernel *kernel = &target->kernel;

	if (!kernel->dso || !kernel->dso->is_named || kernel->own_root)
		return NULL;
	return path__dir(&target->arena, kernel->dso->path);
}

static void add_to_identity(const char *path, uint64_t *identity)
{
	struct stat status;

	if (!stat(path, &status))
		*identity = *identity * 31 + file__identity(&status);
}

/* depmod and the kernel's build replace their lists, which changes the directory. */
struct error *kernel__installed_identity(struct target *target, uint64_t *ret)
{
	SCOPED(vec) struct string_list roots = {};
	SCOPED(strbuf) struct strbuf dir = {};
	const char *tree = build_tree(target);

	*ret = 0;
	if (tree)
		add_to_identity(tree, ret);
	TRY(kernel__find_release(target));
	if (target->kernel.release)
		TRY(kernel__roots(target, &roots));
	vec__for_each(root, &roots) {
		array__for_each(parent, parents, ARRAY_SIZE(parents)) {
			TRY(module_dir(target, *root, *parent, &dir));
			add_to_identity(dir.text, ret);
		}
	}
	return NULL;
}

struct error *kernel__list_modules(struct target *target)
{
	struct kernel *kernel = &target->kernel;
	SCOPED(vec) struct string_list roots = {};
	const char *tree;
	bool found;

	if (kernel->has_installed)
		return NULL;
	kernel->has_installed = true;
	TRY(kernel__list_loaded(target));
	TRY(kernel__find_release(target));
	tree = build_tree(target);
	if (tree)
		TRY(read_list(target, tree, "modules.order", add_built, &found));
	if (kernel->release)
		TRY(kernel__roots(target, &roots));
	vec__for_each(root, &roots)
		TRY(list_under(target, *root));
	return NULL;
}

struct error *kernel__find_module(struct target *target, const char *name, struct module **ret)
{
	TRY(kernel__list_modules(target));
	*ret = hashmap__get_string(&target->kernel.modules_by_name, name);
	return NULL;
}

struct error *dso__awaits_loading(struct dso *dso, bool *ret)
{
	const struct module *module;

	*ret = false;
	if (dso->kind != DSO_MODULE)
		return NULL;
	TRY(kernel__list_loaded(dso->target));
	module = hashmap__get_string(&dso->target->kernel.modules_by_name, dso->name);
	*ret = !module || !module->is_loaded;
	return NULL;
}
