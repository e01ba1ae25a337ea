#include "dso/search/binary-type.h"

#include <stdio.h>

#include "dso/internal.h"
#include "dso/search/debuginfod.h"
#include "lib/path.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define PLACES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define PACKINGS(path) path, path ".xz", path ".zst", path ".gz"

/* Under which directories the places of a type lie. */
enum roots {
	ROOTS_NONE, /* they are complete paths */
	ROOTS_ALL,
	ROOTS_HOST, /* all but the guest's */
	ROOTS_GUEST,
};

/* A place is skipped for a dso that lacks one of its {variables}; see binary_type__paths(). */
static const struct binary_type_info {
	const char *name;
	char code;
	enum roots roots;
	const char *const *places;
} binary_types[NR_BINARY_TYPES] = {
	[BINARY_FILE] = { "file", 'd', ROOTS_NONE, PLACES("{file}") },
	[BINARY_GUEST_MODULE] = { "guest-module", 'G', ROOTS_GUEST,
				  PLACES(PACKINGS("{wanted}"), PACKINGS("/usr{wanted}")) },
	[BINARY_SYSTEM_MODULE] = { "system-module", 'K', ROOTS_HOST,
				   PLACES(PACKINGS("{wanted}"), PACKINGS("/usr{wanted}")) },
	[BINARY_DEBUGLINK] = { "debuglink", 'l', ROOTS_ALL,
			       PLACES("{dir}/{link}", "{dir}/.debug/{link}",
				      DEBUG_ROOT "{dir}/{link}") },
	[BINARY_BUILD_ID_CACHE] = { "build-id-cache", 'B', ROOTS_NONE,
				    PLACES("{perf}/.build-id/{id}/debug",
					   "{perf}/.build-id/{id}/elf") },
	[BINARY_FEDORA] = { "fedora", 'f', ROOTS_ALL,
			    PLACES(DEBUG_ROOT "{path}.debug", DEBUG_ROOT "{twin}.debug",
				   DEBUG_ROOT "{module}.debug") },
	[BINARY_UBUNTU] = { "ubuntu", 'u', ROOTS_ALL,
			    PLACES(DEBUG_ROOT "{path}", DEBUG_ROOT "{twin}",
				   DEBUG_ROOT "{module}") },
	[BINARY_OPENEMBEDDED] = { "openembedded", 'o', ROOTS_ALL, PLACES("{dir}/.debug/{base}") },
	[BINARY_BUILD_ID] = { "build-id", 'b', ROOTS_ALL,
			      PLACES(DEBUG_ROOT "/.build-id/{id}.debug") },
	[BINARY_VMLINUX] = { "vmlinux", 'v', ROOTS_ALL,
			     PLACES("{cwd}/vmlinux", DEBUG_ROOT "/boot/vmlinux-{release}",
				    DEBUG_ROOT "/lib/modules/{release}/vmlinux",
				    DEBUG_ROOT "/boot/vmlinux-{release}.debug",
				    "/lib/modules/{release}/build/vmlinux",
				    "/lib/modules/{release}/vmlinux", "/boot/vmlinux-{release}",
				    "/boot/{vmlinux}") },
	[BINARY_DEBUGINFOD] = { "debuginfod", 'D', ROOTS_NONE, PLACES("{servers}") },
	[BINARY_MINIDEBUGINFO] = { "minidebuginfo", 'm', ROOTS_NONE, PLACES("{mini}") },
	[BINARY_GUEST_KALLSYMS] = { "guest-kallsyms", 'g', ROOTS_NONE, PLACES("{guest-kallsyms}") },
	[BINARY_KALLSYMS] = { "kallsyms", 'k', ROOTS_NONE, PLACES("{kallsyms}") },
	[BINARY_JIT_MAP] = { "jit-map", 'j', ROOTS_NONE, PLACES("{jit-map}") },
};

const char *binary_type__name(enum binary_type type)
{
	return binary_types[type].name;
}

char binary_type__code(enum binary_type type)
{
	return binary_types[type].code;
}

/* /lib and /usr/lib are one directory on most systems, and packages use either name. */
static const char *twin_path(struct arena *arena, const char *path)
{
	if (starts_with(path, "/usr/lib") || starts_with(path, "/usr/bin/") ||
	    starts_with(path, "/usr/sbin/"))
		return path + strlen("/usr");
	if (starts_with(path, "/lib") || starts_with(path, "/bin/") || starts_with(path, "/sbin/"))
		return arena__printf(arena, "/usr%s", path);
	return NULL;
}

const char *perf_cache_root(struct arena *arena)
{
	const char *dir = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");

	return dir ?: (home ? arena__printf(arena, "%s/.debug", home) : NULL);
}

struct place_variable {
	const char *name;
	const char *value; /* NULL if the dso has none */
};

static const char *variable_value(const struct place_variable *variables, const char *name,
				  size_t len)
{
	for (; variables->name; variables++) {
		if (strlen(variables->name) == len && !memcmp(variables->name, name, len))
			return variables->value;
	}
	return NULL;
}

static bool expand(const char *place, const struct place_variable *variables, struct strbuf *buf)
{
	const char *open;

	while ((open = strchr(place, '{'))) {
		size_t len = strcspn(open + 1, "}");
		const char *value = variable_value(variables, open + 1, len);

		if (!value)
			return false;
		strbuf__add(buf, place, open - place);
		strbuf__puts(buf, value);
		place = open + len + 2;
	}
	strbuf__puts(buf, place);
	return true;
}

static struct error *add_path(struct dso *dso, const char *path, struct string_list *list)
{
	vec__for_each(known, list) {
		if (!strcmp(*known, path))
			return NULL;
	}
	TRY_ALLOC(path = arena__strdup(&dso->arena, path));
	return vec__push(list, path);
}

static struct error *add_under_root(struct dso *dso, const char *root, const char *path,
				    struct string_list *list)
{
	SCOPED(strbuf) struct strbuf rooted = {};
	SCOPED(error) struct error *loop = NULL;

	if (!*root)
		return add_path(dso, path, list);
	loop = path__in_root(root, path, &rooted);
	return loop ? strbuf__check(&rooted) : add_path(dso, strbuf__text(&rooted), list);
}

static struct error *add_places(const struct binary_type_info *info, struct dso *dso,
				const char *root, const struct place_variable *variables,
				struct string_list *list)
{
	for (const char *const *place = info->places; *place; place++) {
		SCOPED(strbuf) struct strbuf path = {};

		if (!expand(*place, variables, &path))
			continue;
		TRY(strbuf__check(&path));
		/* The current folder is the same place under any root. */
		TRY(add_under_root(dso, starts_with(*place, "{cwd}") ? "" : root,
				   strbuf__text(&path), list));
	}
	return NULL;
}

static struct error *add_type(const struct binary_type_info *info, struct dso *dso,
			      const struct place_variable *variables, struct string_list *list)
{
	const char *guest = dso->target->kernel.guest_root;

	if (info->roots == ROOTS_NONE)
		return add_places(info, dso, "", variables, list);
	vec__for_each(root, &dso->roots) {
		bool is_guest = guest && !strcmp(*root, guest);

		if (info->roots == ROOTS_ALL || is_guest == (info->roots == ROOTS_GUEST))
			TRY(add_places(info, dso, *root, variables, list));
	}
	return NULL;
}

struct error *binary_type__paths(enum binary_type type, struct dso *dso, struct string_list *list)
{
	SCOPED(arena) struct arena scratch = {};
	const struct kernel *kernel = &dso->target->kernel;
	const char *path = dso->installed_path, *id = dso->build_id;
	const char *kallsyms = dso->kind != DSO_USER && !dso->image ? kernel->kallsyms : NULL;
	bool is_kernel = dso->kind == DSO_KERNEL;
	bool has_mini = dso->image && elf_file__section(dso->image, ".gnu_debugdata").size;
	const struct place_variable variables[] = {
		{ "file", dso->is_named ? dso->path : NULL },
		{ "path", path },
		{ "twin", path ? twin_path(&scratch, path) : NULL },
		{ "dir", path ? path__dir(&scratch, path) : NULL },
		{ "base", path ? path__base(path) : NULL },
		{ "link", dso->debuglink },
		{ "id", id ? arena__printf(&scratch, "%.2s/%s", id, id + 2) : NULL },
		{ "perf", dso->target->options.symfs ? NULL : perf_cache_root(&scratch) },
		{ "module", dso->module_path },
		{ "wanted", dso->image ? NULL : dso->module_path },
		{ "release", is_kernel ? kernel->release : NULL },
		{ "cwd", is_kernel ? "." : NULL },
		{ "vmlinux", is_kernel ? "vmlinux" : NULL },
		{ "servers", id ? debuginfod__servers() : NULL },
		{ "mini", has_mini ? dso->path : NULL },
		{ "guest-kallsyms", kernel->is_guest ? kallsyms : NULL },
		{ "kallsyms", kernel->is_guest ? NULL : kallsyms },
		{ "jit-map", dso->jit_map },
		{},
	};

	return add_type(&binary_types[type], dso, variables, list);
}
