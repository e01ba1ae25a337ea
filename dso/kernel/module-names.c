/*
 * A kernel has a thousand modules or more, and every definition asks whether one of them shares a
 * name. So their names are kept as one table of hashes, made once and then mapped from the cache.
 */
#include "dso/kernel/module-names.h"

#include <fnmatch.h>

#include "dso/kernel/kernel.h"
#include "dso/kernel/module-scan.h"
#include "lib/cache.h"
#include "lib/memory.h"
#include "lib/parallel.h"
#include "lib/path.h"

#define FORMAT_VERSION 2
#define MAX_SCANNERS 4
/* No more modules are listed for one name. Some names are in all of them. */
#define MAX_LISTED 16
#define MODULE_MASK UINT64_C(0xffffff)

/* An open-addressed table. A slot has the hash of a name above that of a module; 0 is free. */
struct module_names {
	const uint64_t *slots;
	size_t nr_slots;
	struct bytes mapping;
};

struct slot_list {
	VEC_FIELDS(uint64_t);
};

/* A clone's name and a source file's say where to look, but no symbol clashes with them. */
enum name_use {
	USE_SYMBOL,
	USE_HINT,
};

static uint64_t name_key(const char *name, size_t len, enum name_use use)
{
	return ((hash_bytes(name, len) & ~MODULE_MASK) ^ ((uint64_t)use << 62)) | UINT64_C(1) << 63;
}

static uint64_t module_key(const char *module)
{
	return hash_bytes(module, strlen(module)) & MODULE_MASK;
}

static size_t first_slot(uint64_t key, size_t nr_slots)
{
	return (key >> 24) % nr_slots;
}

/* How many modules are listed for the name; with @module, whether that one is. */
static size_t module_names__count(const struct module_names *names, uint64_t key,
				  const char *module)
{
	size_t at = first_slot(key, names->nr_slots), count = 0;

	for (size_t tries = names->nr_slots; tries && names->slots[at]; tries--) {
		uint64_t slot = names->slots[at];

		count += module ? slot == (key | module_key(module)) : (slot & ~MODULE_MASK) == key;
		at = at + 1 < names->nr_slots ? at + 1 : 0;
	}
	return count;
}

void module_names__delete(struct module_names *names)
{
	if (names)
		memory__unmap(names->mapping);
	free(names);
}
DEFINE_SCOPED(module_names)

static struct error *add_name(const char *name, unsigned int type, uint64_t module,
			      struct slot_list *list)
{
	size_t len, stem;

	if (type == STT_FILE)
		return vec__push(list, name_key(name, strlen(name), USE_HINT) | module);
	/* Most of a module's data is what macros made, which nothing is anchored to. */
	if ((type != STT_FUNC && starts_with(name, "__")) || symbol_is_noise(name))
		return NULL;
	len = strlen(name);
	stem = strchrnul(name, '.') - name;
	if (type == STT_FUNC && stem < len)
		TRY(vec__push(list, name_key(name, stem, USE_HINT) | module));
	return vec__push(list, name_key(name, len, USE_SYMBOL) | module);
}

struct collector {
	struct module *const *modules;
	struct {
		struct module_scan scan;
		struct slot_list list;
	} workers[MAX_SCANNERS];
};

static struct error *collect_module(void *data, size_t worker, size_t item)
{
	struct collector *collector = data;
	struct module_scan *scan = &collector->workers[worker].scan;
	uint64_t key = module_key(collector->modules[item]->name);

	TRY(module_scan__read(scan, collector->modules[item]));
	vec__for_each(symbol, &scan->symbols) {
		if (symbol->st_shndx != SHN_UNDEF)
			TRY(add_name(module_scan__name(scan, symbol),
				     ELF64_ST_TYPE(symbol->st_info), key,
				     &collector->workers[worker].list));
	}
	return NULL;
}

static struct error *collect_installed(struct target *target, struct slot_list *list)
{
	SCOPED(vec) struct string_list roots = {};
	struct collector collector = {};
	struct error *err;
	size_t count;

	TRY(kernel__list_modules(target));
	TRY(kernel__roots(target, &roots));
	count = target->kernel.modules.len;
	collector.modules = target->kernel.modules.items;
	array__for_each(worker, collector.workers, MAX_SCANNERS)
		worker->scan.roots = &roots;
	err = parallel__run(MIN(parallel__nr_workers(count), MAX_SCANNERS), count, collect_module,
			    &collector);
	array__for_each(worker, collector.workers, MAX_SCANNERS) {
		vec__for_each(entry, &worker->list)
			err = err ?: vec__push(list, *entry);
		vec__cleanup(&worker->list);
		module_scan__cleanup(&worker->scan);
	}
	return err;
}

static struct error *collect_loaded(struct target *target, struct slot_list *list)
{
	const struct kallsyms *kallsyms;

	TRY(kernel__kallsyms(&target->kernel, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		if (entry->module)
			TRY(add_name(entry->name,
				     kallsyms_entry__is_text(entry) ? STT_FUNC : STT_OBJECT,
				     module_key(entry->module), list));
	}
	return NULL;
}

static struct error *make_table(const struct slot_list *list, struct bytes *ret)
{
	size_t nr_slots = list->len + list->len / 2 + 1;
	uint64_t *slots = memory__map(nr_slots * sizeof(*slots));

	TRY_ALLOC(slots);
	vec__for_each(entry, list) {
		size_t at = first_slot(*entry, nr_slots), listed = 0;

		while (slots[at] && slots[at] != *entry && listed < MAX_LISTED) {
			listed += !((slots[at] ^ *entry) & ~MODULE_MASK);
			at = at + 1 < nr_slots ? at + 1 : 0;
		}
		if (listed < MAX_LISTED)
			slots[at] = *entry;
	}
	*ret = (struct bytes){ (uint8_t *)slots, nr_slots * sizeof(*slots) };
	return NULL;
}

static struct error *module_names__get(struct target *target, bool loaded,
				       const struct module_names **ret)
{
	struct kernel *kernel = &target->kernel;
	struct module_names **kept = loaded ? &kernel->loaded_names : &kernel->installed_names;
	SCOPED(module_names) struct module_names *names = NULL;
	SCOPED(vec) struct slot_list list = {};
	struct cache_key key = { .kind = loaded ? "loaded-modules" : "modules",
				 .build_id = kernel->build_id,
				 .identity = kernel->loaded_identity };
	bool use_cache = !target->options.no_cache && !(loaded && kernel->is_guest);

	if (!*kept) {
		TRY_ALLOC(names = calloc(1, sizeof(*names)));
		if (!loaded)
			TRY(kernel__installed_identity(target, &key.identity));
		key.identity += FORMAT_VERSION;
		key.source = kernel->release ?: "";
		if (!use_cache || !cache__load(&key, false, &names->mapping)) {
			TRY(loaded ? collect_loaded(target, &list) :
				     collect_installed(target, &list));
			TRY(make_table(&list, &names->mapping));
			if (use_cache && list.len)
				cache__store(&key, names->mapping);
		}
		names->slots = (const uint64_t *)names->mapping.data;
		names->nr_slots = names->mapping.size / sizeof(uint64_t);
		if (!names->nr_slots)
			return error__new(ERR_CORRUPT,
					  "the cached table of module symbols is empty");
		*kept = TAKE(names);
	}
	*ret = *kept;
	return NULL;
}

struct error *kernel__modules_define(struct target *target, const char *name, const char *except,
				     bool *ret)
{
	const struct module_names *names = NULL;
	uint64_t key = name_key(name, strlen(name), USE_SYMBOL);
	bool is_live = target->kernel.kallsyms;

	TRY(kernel__list_loaded(target));
	if (!is_live || target->kernel.nr_loaded)
		TRY(module_names__get(target, is_live, &names));
	*ret = names && module_names__count(names, key, NULL) >
				(except ? module_names__count(names, key, except) : 0);
	return NULL;
}

/* Inlined functions and header files have no symbol, but DWARF keeps their names as strings. */
static bool has_string(struct target *target, const char *path, const char *name)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str" };
	SCOPED(elf_file) struct elf_file *file = NULL;

	error__delete(elf_file__open(&target->descriptors, path, &file));
	for (size_t i = 0; file && i < ARRAY_SIZE(sections); i++) {
		struct bytes strings = elf_file__section(file, sections[i]);

		if (strings.size && memmem(strings.data, strings.size, name, strlen(name) + 1))
			return true;
	}
	return false;
}

static struct error *file_has(struct target *target, const struct module *module, const char *glob,
			      bool *ret)
{
	SCOPED(vec) struct string_list roots = {};
	SCOPED(module_scan) struct module_scan scan = { .roots = &roots };

	TRY(kernel__roots(target, &roots));
	TRY(module_scan__read(&scan, module));
	vec__for_each(symbol, &scan.symbols) {
		unsigned int type = ELF64_ST_TYPE(symbol->st_info);

		*ret |= (type == STT_FUNC || type == STT_FILE) &&
			!fnmatch(glob, module_scan__name(&scan, symbol), 0);
	}
	if (!*ret && module->is_loaded && scan.path.len)
		*ret = has_string(target, scan.path.text, glob);
	return NULL;
}

static struct error *kallsyms_has(struct target *target, const struct module *module,
				  const char *glob, bool *ret)
{
	const struct kallsyms *kallsyms;

	TRY(kernel__kallsyms(&target->kernel, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		*ret |= entry->module && !strcmp(entry->module, module->name) &&
			!fnmatch(glob, entry->name, 0);
	}
	return NULL;
}

/* Sets *is_unsure where the table cannot say. */
static struct error *table_has(struct target *target, bool loaded, const struct module *module,
			       const char *name, bool *ret, bool *is_unsure)
{
	const struct module_names *names;

	*is_unsure = strpbrk(name, "*?[");
	if (*is_unsure)
		return NULL;
	TRY(module_names__get(target, loaded, &names));
	for (enum name_use use = USE_SYMBOL; use <= USE_HINT; use++) {
		uint64_t key = name_key(name, strlen(name), use);

		if (module_names__count(names, key, NULL) >= MAX_LISTED)
			*is_unsure = true;
		else
			*ret |= module_names__count(names, key, module->name);
	}
	return NULL;
}

struct error *module__may_hold(struct target *target, const struct module *module, const char *name,
			       bool *ret)
{
	bool is_unsure = false;

	*ret = false;
	if (module->is_loaded)
		TRY(table_has(target, true, module, name, ret, &is_unsure));
	if (!*ret && is_unsure)
		TRY(kallsyms_has(target, module, name, ret));
	if (!*ret && !module->is_loaded)
		TRY(table_has(target, false, module, name, ret, &is_unsure));
	if (!*ret && (is_unsure || module->is_loaded))
		TRY(file_has(target, module, name, ret));
	return NULL;
}
