#include "dso/live.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "dso/internal.h"
#include "dso/kernel/kernel.h"
#include "dso/search/search.h"
#include "dso/symbols/symtab.h"
#include "dso/user/process.h"
#include "lib/search.h"

/* Beyond this, an address is taken to lie in no symbol. */
#define MAX_SYMBOL_REACH (16 << 20)
#define MAX_MODULE_SYMBOL_REACH (128 << 10)
#define MIN_PAGE_SIZE 4096

bool target__is_live(const struct target *target)
{
	return target->process || target->kernel.kallsyms;
}

static struct error *nothing_at(struct run_addr addr, const char *where)
{
	return error__new(ERR_NOT_FOUND, "nothing is known at %#" PRIx64 " in %s", addr.v, where);
}

static struct error *resolve_generated(struct target *target, struct run_addr addr,
				       struct resolved_address *ret)
{
	struct resolved_address place = { .addr = { addr.v } };
	struct symbol symbol;

	TRY(process__open_jit(target, &place.dso));
	vec__for_each(attempt, &place.dso->report->tried) {
		if (attempt->detail)
			return error__new(ERR_MISMATCH, "%#" PRIx64 " is in no file, and %s",
					  addr.v, attempt->detail);
	}
	TRY(dso__symbol_at(place.dso, place.addr, &symbol));
	if (!symbol.name)
		return error__hint(nothing_at(addr, "the process's files"),
				   "generated code is named only if its runtime writes %s",
				   place.dso->path);
	*ret = place;
	return NULL;
}

static struct error *resolve_in_process(struct target *target, struct run_addr addr,
					struct resolved_address *ret)
{
	vec__for_each(mapping, &target->process->mappings) {
		struct file_off offset = { mapping->offset.v + (addr.v - mapping->start.v) };
		SCOPED(error) struct error *err = NULL;
		struct resolved_address place = {};

		if (addr.v < mapping->start.v || addr.v >= mapping->end.v)
			continue;
		if (mapping->file && mapping->file->has_code)
			err = process__open_file(target, mapping->file, &place.dso);
		/* A runtime may keep its code in a file that is no ELF. */
		if (err && err->kind != ERR_CORRUPT)
			return TAKE(err);
		if (!place.dso || !dso__addr_of(place.dso, offset, &place.addr))
			return resolve_generated(target, addr, ret);
		*ret = place;
		return NULL;
	}
	return error__new(ERR_NOT_FOUND, "process %d has nothing mapped at %#" PRIx64,
			  target->process->pid, addr.v);
}

static int compare_entries(const void *a, const void *b)
{
	const struct kallsyms_entry *x = a, *y = b;

	/* The kernel prints the first of several names for an address, so that one goes last. */
	return COMPARE(x->addr.v, y->addr.v) ?: COMPARE(y->name, x->name);
}

static struct error *load_kallsyms(struct target *target, const struct kallsyms **ret)
{
	if (!target->kernel.kallsyms)
		return error__new(ERR_USAGE,
				  "run-time addresses need a process, or a kernel that runs");
	TRY(kernel__kallsyms(&target->kernel, ret));
	return kallsyms__check_addresses(&target->kernel);
}

static struct error *defined_as(struct dso *dso, const char *name, struct symbol_list *list)
{
	TRY(dso__symbols_named(dso, name, list));
	if (list->len == 1 && list->items[0].kind == SYMBOL_UNDEFINED)
		list->len = 0;
	return NULL;
}

/*
 * Goes by the nearest symbol at or before @entry whose name is unique, and then checks that the
 * file has @entry where that puts it: a list from another build gives an error, not a wrong place.
 */
static struct error *translate(const struct kallsyms *kallsyms, const struct kallsyms_entry *entry,
			       struct run_addr addr, struct resolved_address *place)
{
	SCOPED(vec) struct symbol_list unique = {}, same = {};
	const struct kallsyms_entry *base = entry;
	uint64_t slide;

	if (!entry->module) {
		TRY(defined_as(place->dso, kallsyms->text_symbol, &unique));
	} else {
		for (;; base--) {
			unique.len = 0;
			TRY(defined_as(place->dso, base->name, &unique));
			if (unique.len == 1 || base == kallsyms->entries.items ||
			    !base[-1].module || strcmp(base[-1].module, entry->module) != 0)
				break;
		}
	}
	if (unique.len != 1)
		return nothing_at(addr, dso__name(place->dso));
	slide = (entry->module ? base->addr : kallsyms->text_start).v - unique.items[0].addr.v;
	place->addr.v = addr.v - slide;
	if (!dso__section_at(place->dso, place->addr))
		return nothing_at(addr, dso__name(place->dso));

	TRY(defined_as(place->dso, entry->name, &same));
	vec__for_each(symbol, &same) {
		if (symbol->addr.v == entry->addr.v - slide)
			return NULL;
	}
	return error__new(ERR_MISMATCH, "%s is from another build than %s: they disagree about %s",
			  place->dso->target->kernel.kallsyms, dso__path(place->dso), entry->name);
}

/*
 * The list says nothing of a module that came or went since it was read, whose code may follow the
 * last symbol of another. So a module's symbol reaches only to its next, or to the end of its page.
 */
static bool kallsyms_entry__covers(const struct kallsyms *kallsyms,
				   const struct kallsyms_entry *entry, struct run_addr addr)
{
	const struct kallsyms_entry *next =
		entry == vec__last(&kallsyms->entries) ? NULL : entry + 1;

	if (!entry->module || addr.v / MIN_PAGE_SIZE == entry->addr.v / MIN_PAGE_SIZE)
		return addr.v - entry->addr.v <= MAX_SYMBOL_REACH;
	return next && next->module && !strcmp(next->module, entry->module) &&
	       next->addr.v - entry->addr.v <= MAX_MODULE_SYMBOL_REACH;
}

static struct error *resolve_in_kernel(struct target *target, struct run_addr addr,
				       struct resolved_address *ret)
{
	const struct kallsyms_entry *entry;
	const struct kallsyms *kallsyms;
	struct module *module = NULL;
	struct resolved_address place = {};
	size_t after;

	TRY(load_kallsyms(target, &kallsyms));
	if (!kallsyms->is_sorted)
		vec__sort(&target->kernel.symbols->entries, compare_entries);
	target->kernel.symbols->is_sorted = true;
	after = PARTITION_POINT(i, kallsyms->entries.len,
				kallsyms->entries.items[i].addr.v <= addr.v);
	while (after && symbol_is_noise(kallsyms->entries.items[after - 1].name))
		after--;
	entry = after ? &kallsyms->entries.items[after - 1] : NULL;
	if (!entry || !kallsyms_entry__covers(kallsyms, entry, addr) ||
	    entry->addr.v < UINT64_C(1) << 63)
		return nothing_at(addr, "the kernel");

	place.symbol = entry->name;
	place.module = entry->module;
	place.offset = addr.v - entry->addr.v;
	if (!entry->module)
		TRY(target__kernel(target, &place.dso));
	else if (!strcmp(entry->module, target->main->name))
		place.dso = target->main;
	else
		TRY(kernel__find_module(target, entry->module, &module));
	if (module)
		TRY(module__open(target, module, &place.dso));
	if (place.dso)
		TRY(translate(kallsyms, entry, addr, &place));
	*ret = place;
	return NULL;
}

struct error *target__resolve(struct target *target, struct run_addr addr,
			      struct resolved_address *ret)
{
	return target->process ? resolve_in_process(target, addr, ret) :
				 resolve_in_kernel(target, addr, ret);
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

struct error *target__kernel_address(struct target *target, const char *module, const char *symbol,
				     struct run_addr *ret)
{
	const struct kallsyms *kallsyms;

	TRY(load_kallsyms(target, &kallsyms));
	vec__for_each(entry, &kallsyms->entries) {
		if (!strcmp(entry->name, symbol) && same_text(entry->module, module)) {
			*ret = entry->addr;
			return NULL;
		}
	}
	return error__new(ERR_NOT_FOUND, "%s has no symbol %s", module ?: "the kernel", symbol);
}

static struct error *compare_builds(const char *what, const char *name, const char *found,
				    const char *wanted)
{
	if (same_text(found, wanted))
		return NULL;
	return error__new(ERR_MISMATCH,
			  "%s%s is another build: its build ID is %s, and the probes are for %s",
			  what, name, found ?: "missing", wanted ?: "one that has none");
}

static struct error *check_installed_module(const char *name, const char *build_id,
					    const char *symfs)
{
	SCOPED(target) struct target *target = NULL;
	struct module *module;
	struct dso *dso;

	TRY(target__new_bare(&(struct target_options){ .symfs = symfs }, &target));
	TRY(kernel__init(target));
	TRY(kernel__find_module(target, name, &module));
	if (!module)
		return NULL;
	TRY(module__open(target, module, &dso));
	return dso->image ? compare_builds("the installed ", dso->path, dso->build_id, build_id) :
			    NULL;
}

static struct error *check_file(const char *path, const char *build_id)
{
	SCOPED(data_cache) struct data_cache descriptors = { .limit = 1 };
	SCOPED(elf_file) struct elf_file *file = NULL;

	TRY(elf_file__open(&descriptors, path, &file));
	return compare_builds("", path, file->build_id, build_id);
}

struct error *live__check_module_release(const char *path)
{
	SCOPED(data_cache) struct data_cache descriptors = { .limit = 1 };
	SCOPED(elf_file) struct elf_file *file = NULL;
	struct utsname host = {};

	uname(&host);
	error__delete(elf_file__open(&descriptors, path, &file));
	return file ? module_file__check_release(file, host.release) : NULL;
}

struct error *live__check_build(enum dso_kind kind, const char *name, const char *build_id,
				const char *symfs)
{
	SCOPED(arena) struct arena scratch = {};
	const char *found;

	if (kind == DSO_USER)
		return check_file(name, build_id);
	TRY(sysfs__build_id(&scratch, "", kind == DSO_MODULE ? name : NULL, &found));
	if (kind == DSO_KERNEL)
		return compare_builds("the running kernel", "", found, build_id);
	return found ? compare_builds("the loaded module ", name, found, build_id) :
		       check_installed_module(name, build_id, symfs);
}
