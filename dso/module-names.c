/*
 * A kernel has a thousand modules or more, and every definition asks whether one of them shares a
 * name. So their names are kept as one table of hashes, made once and then mapped from the cache.
 */
#include "dso/module-names.h"

#include <fnmatch.h>

#include "dso/internal.h"
#include "lib/cache.h"
#include "lib/file.h"
#include "lib/memory.h"
#include "lib/path.h"

#define FORMAT_VERSION 1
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

/* Whether @module has the name, or with @others, whether any module but that one has. */
static bool module_names__has(const struct module_names *names, uint64_t key, const char *module,
			      bool others)
{
	size_t at = first_slot(key, names->nr_slots);

	for (size_t tries = names->nr_slots; tries && names->slots[at]; tries--) {
		uint64_t slot = names->slots[at];

		if ((slot & ~MODULE_MASK) == key &&
		    (module && (slot & MODULE_MASK) == module_key(module)) != others)
			return true;
		at = (at + 1) % names->nr_slots;
	}
	return false;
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
	size_t len = strlen(name), stem = strcspn(name, ".");

	if (type == STT_FILE)
		return vec__push(list, name_key(name, len, USE_HINT) | module);
	/* Most of a module's data is what macros made, which nothing is anchored to. */
	if (symbol_is_noise(name) || (type != STT_FUNC && starts_with(name, "__")))
		return NULL;
	if (type == STT_FUNC && stem < len)
		TRY(vec__push(list, name_key(name, stem, USE_HINT) | module));
	return vec__push(list, name_key(name, len, USE_SYMBOL) | module);
}

/* Any file of the module that can be read as it is: unpacking a thousand would take seconds. */
static struct error *open_plain_file(struct target *target, const struct module *module,
				     struct elf_file **ret)
{
	static const char *const affixes[][2] = {
		{ "/usr/lib/debug", "" }, { "/usr/lib/debug", ".debug" }, { "", "" }, { "/usr", "" }
	};
	SCOPED(vec) struct string_list roots = {};
	SCOPED(strbuf) struct strbuf path = {};

	if (module->build_path)
		error__delete(elf_file__open(&target->descriptors, module->build_path, ret));
	TRY(kernel__roots(target, &roots));
	vec__for_each(root, &roots) {
		for (size_t i = 0; i < ARRAY_SIZE(affixes) && module->path && !*ret; i++) {
			strbuf__truncate(&path, 0);
			strbuf__printf(&path, "%s%s%s%s", *root, affixes[i][0], module->path,
				       affixes[i][1]);
			error__delete(
				elf_file__open(&target->descriptors, strbuf__text(&path), ret));
		}
	}
	return strbuf__check(&path);
}

struct plain_module {
	struct elf_file *file; /* NULL, and no symbols, if there is none that can be read */
	struct symbol_table table;
};

static void plain_module__cleanup(struct plain_module *plain)
{
	symbol_table__cleanup(&plain->table);
	elf_file__delete(plain->file);
}

static struct error *plain_module__open(struct plain_module *plain, struct target *target,
					const struct module *module)
{
	TRY(open_plain_file(target, module, &plain->file));
	if (plain->file)
		error__delete(symbol_table__load(&plain->table, plain->file, SHT_SYMTAB));
	return NULL;
}

static struct error *collect_installed(struct target *target, struct slot_list *list)
{
	TRY(kernel__list_modules(target));
	vec__for_each(module, &target->kernel.modules) {
		SCOPED(plain_module) struct plain_module plain = {};
		uint64_t key = module_key((*module)->name);

		TRY(plain_module__open(&plain, target, *module));
		for (uint32_t i = 1; i < plain.table.count; i++) {
			const Elf64_Sym *symbol = &plain.table.symbols[i];

			if (symbol->st_shndx != SHN_UNDEF)
				TRY(add_name(symbol_table__name(&plain.table, i),
					     ELF64_ST_TYPE(symbol->st_info), key, list));
		}
	}
	return NULL;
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
		size_t at = first_slot(*entry, nr_slots);

		while (slots[at] && slots[at] != *entry)
			at = (at + 1) % nr_slots;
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
	bool is_live = target->kernel.kallsyms;

	TRY(kernel__list_loaded(target));
	if (!is_live || target->kernel.nr_loaded)
		TRY(module_names__get(target, is_live, &names));
	*ret = names &&
	       module_names__has(names, name_key(name, strlen(name), USE_SYMBOL), except, true);
	return NULL;
}

static struct error *table_has(struct target *target, bool loaded, const struct module *module,
			       const char *name, bool *ret)
{
	const struct module_names *names;

	TRY(module_names__get(target, loaded, &names));
	for (enum name_use use = USE_SYMBOL; use <= USE_HINT; use++)
		*ret |= module_names__has(names, name_key(name, strlen(name), use), module->name,
					  false);
	return NULL;
}

/* Inlined functions and header files have no symbol, but DWARF keeps their names as strings. */
static bool has_string(const struct elf_file *file, const char *name)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str" };

	array__for_each(section, sections, ARRAY_SIZE(sections)) {
		struct bytes strings = elf_file__section(file, *section);

		if (strings.size && memmem(strings.data, strings.size, name, strlen(name) + 1))
			return true;
	}
	return false;
}

static struct error *matches_glob(struct target *target, const struct module *module,
				  const char *glob, bool *ret)
{
	SCOPED(plain_module) struct plain_module plain = {};
	const struct kallsyms *kallsyms;

	TRY(plain_module__open(&plain, target, module));
	for (uint32_t i = 1; i < plain.table.count && !*ret; i++) {
		unsigned int type = ELF64_ST_TYPE(plain.table.symbols[i].st_info);

		*ret = (type == STT_FUNC || type == STT_FILE) &&
		       !fnmatch(glob, symbol_table__name(&plain.table, i), 0);
	}
	if (plain.file || !module->is_loaded)
		return NULL;
	TRY(kernel__kallsyms(&target->kernel, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		*ret |= entry->module && !strcmp(entry->module, module->name) &&
			!fnmatch(glob, entry->name, 0);
	}
	return NULL;
}

struct error *module__may_hold(struct target *target, const struct module *module, const char *name,
			       bool *ret)
{
	SCOPED(elf_file) struct elf_file *file = NULL;

	*ret = false;
	if (strpbrk(name, "*?["))
		return matches_glob(target, module, name, ret);
	if (module->is_loaded)
		TRY(table_has(target, true, module, name, ret));
	if (!*ret)
		TRY(table_has(target, false, module, name, ret));
	if (!*ret && module->is_loaded)
		TRY(open_plain_file(target, module, &file));
	*ret |= file && has_string(file, name);
	return NULL;
}
