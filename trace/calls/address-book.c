#include "trace/calls/address-book.h"

#include "dso/symbols/symtab.h"
#include "lib/path.h"

struct program_file {
	struct target *target;
	struct dso *dso;
};

struct known_binary {
	struct symbolizer symbolizer; /* its debuginfo is NULL if there is none */
	Dwarf_CFI *eh_frame;
	bool tried_eh_frame;
};

/* A name that cannot be had is left out. Only a lack of memory ends the work. */
static struct error *tolerate(struct error *err)
{
	if (err && err->kind == ERR_NO_MEMORY)
		return err;
	error__delete(err);
	return NULL;
}

struct target *places__kernel(struct places *places)
{
	struct target_options options = places->options;

	if (!places->tried_kernel) {
		options.exec = NULL;
		options.pid = 0;
		error__delete(target__new(&options, &places->kernel));
	}
	places->tried_kernel = true;
	return places->kernel;
}

struct error *places__program(struct places *places, const char *path, struct dso **ret)
{
	struct program_file *file = hashmap__get_string(&places->programs, path);
	struct target_options options = { .symfs = places->options.symfs,
					  .no_cache = places->options.no_cache };

	if (!file) {
		TRY_ALLOC(file = arena__new(&places->arena, struct program_file));
		TRY_ALLOC(options.exec = arena__strdup(&places->arena, path));
		TRY(hashmap__set_string(&places->programs, options.exec, file));
		TRY(tolerate(target__new(&options, &file->target) ?:
				     target__dso(file->target, 0, &file->dso)));
	}
	*ret = file->dso;
	return NULL;
}

static struct error *places__binary(struct places *places, struct dso *dso,
				    struct known_binary **ret)
{
	*ret = hashmap__get(&places->binaries, (uintptr_t)dso);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = arena__new(&places->arena, struct known_binary));
	TRY(hashmap__set(&places->binaries, (uintptr_t)dso, *ret));
	return tolerate(debuginfo__new(dso, &(*ret)->symbolizer.debuginfo));
}

struct error *places__describe(struct places *places, struct dso *dso, struct elf_addr addr,
			       struct code_place *ret)
{
	struct known_binary *binary;
	struct symbol symbol = {};

	TRY(places__binary(places, dso, &binary));
	TRY(tolerate(dso__symbol_at(dso, addr, &symbol)));
	places->frames.len = 0;
	if (binary->symbolizer.debuginfo)
		TRY(tolerate(symbolizer__frames_at(&binary->symbolizer, addr, &places->frames)));
	*ret = (struct code_place){ dso__name(dso), symbol.name, addr.v - symbol.addr.v,
				    places->frames.items, places->frames.len };
	return NULL;
}

struct error *places__describe_kernel(struct places *places, struct run_addr addr,
				      struct code_place *ret)
{
	struct target *kernel = places__kernel(places);
	struct run_place found = {};

	if (kernel)
		TRY(tolerate(target__resolve(kernel, addr, &found)));
	if (found.dso)
		return places__describe(places, found.dso, found.addr, ret);
	*ret = (struct code_place){ found.module, found.symbol, found.offset, NULL, 0 };
	return NULL;
}

struct error *places__unwind_tables(struct places *places, struct dso *dso, Dwarf_CFI *ret[2])
{
	struct known_binary *binary;
	struct debuginfo *debuginfo;

	TRY(places__binary(places, dso, &binary));
	if (!binary->tried_eh_frame && dso__unwind_elf(dso))
		binary->eh_frame = dwarf_getcfi_elf(dso__unwind_elf(dso));
	binary->tried_eh_frame = true;
	debuginfo = binary->symbolizer.debuginfo;
	ret[0] = binary->eh_frame;
	ret[1] = debuginfo ? dwarf_getcfi(debuginfo__dwarf(debuginfo)) : NULL;
	return NULL;
}

void places__cleanup(struct places *places)
{
	hashmap__for_each(entry, &places->binaries) {
		struct known_binary *binary = entry->value;

		dwarf_cfi_end(binary->eh_frame);
		symbolizer__cleanup(&binary->symbolizer);
		debuginfo__delete(binary->symbolizer.debuginfo);
	}
	hashmap__for_each(entry, &places->programs)
		target__delete(((struct program_file *)entry->value)->target);
	target__delete(places->kernel);
	hashmap__cleanup(&places->binaries);
	hashmap__cleanup(&places->programs);
	vec__cleanup(&places->frames);
	arena__cleanup(&places->arena);
}

static struct error *find_kernel_site(struct places *places, const struct installed_site *site,
				      struct dso **dso, struct elf_addr *addr)
{
	struct target *kernel = places__kernel(places);

	for (size_t cursor = 0; kernel;) {
		SCOPED(vec) struct symbol_list symbols = {};

		TRY(target__next_holding(kernel, site->base, &cursor, dso));
		if (!*dso)
			break;
		if (site->module && strcmp(dso__name(*dso), site->module) != 0)
			continue;
		TRY(dso__symbols_named(*dso, site->base, &symbols));
		if (symbols.len != 1 || symbols.items[0].kind == SYMBOL_UNDEFINED)
			continue;
		addr->v = symbols.items[0].addr.v + site->offset;
		return live__check_build(dso__kind(*dso), dso__name(*dso), dso__build_id(*dso),
					 NULL);
	}
	*dso = NULL;
	return NULL;
}

struct error *places__describe_installed(struct places *places, const struct installed_event *event,
					 const struct installed_site *site, struct code_place *ret)
{
	SCOPED(error) struct error *unknown = NULL;
	struct elf_addr addr = {};
	struct dso *dso = NULL;

	*ret = (struct code_place){};
	/* Such a path meant a descriptor of the process that added the event. */
	if (!site->base || starts_with(site->base, "/proc/self/"))
		return NULL;
	if (event->is_user)
		TRY(places__program(places, site->base, &dso));
	else
		unknown = find_kernel_site(places, site, &dso, &addr);
	if (unknown || !dso ||
	    (event->is_user && !dso__addr_of(dso, (struct file_off){ site->offset }, &addr)))
		return NULL;
	return places__describe(places, dso, addr, ret);
}
