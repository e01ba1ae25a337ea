#include "trace/calls/address-book.h"

#include <stdio.h>
#include <sys/stat.h>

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

/* NULL if it cannot be opened. */
static struct target *address_book__kernel(struct address_book *book)
{
	struct target_options options = book->options;

	if (!book->tried_kernel) {
		options.exec = NULL;
		options.pid = 0;
		error__delete(target__new(&options, &book->kernel));
	}
	book->tried_kernel = true;
	return book->kernel;
}

struct error *address_book__program(struct address_book *book, const char *path, struct dso **ret)
{
	struct target_options options = { .symfs = book->options.symfs,
					  .no_cache = book->options.no_cache };
	struct program_file *file;
	struct stat status;
	char identity[64];
	const char *key = path;

	/* A file may be replaced while it is traced, and many paths may lead to one. */
	if (!stat(path, &status)) {
		snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
			 (uintmax_t)status.st_ino);
		key = identity;
	}
	file = hashmap__get_string(&book->programs, key);
	if (!file) {
		TRY(arena__keep(&book->arena, &key));
		TRY_ALLOC(file = arena__new(&book->arena, struct program_file));
		TRY_ALLOC(options.exec = arena__strdup(&book->arena, path));
		TRY(hashmap__set_string(&book->programs, key, file));
		TRY(tolerate(target__new(&options, &file->target) ?:
				     target__dso(file->target, 0, &file->dso)));
	}
	*ret = file->dso;
	return NULL;
}

static struct error *address_book__binary(struct address_book *book, struct dso *dso,
					  struct known_binary **ret)
{
	*ret = hashmap__get(&book->binaries, (uintptr_t)dso);
	if (*ret)
		return NULL;
	TRY_ALLOC(*ret = arena__new(&book->arena, struct known_binary));
	TRY(hashmap__set(&book->binaries, (uintptr_t)dso, *ret));
	return tolerate(debuginfo__new(dso, &(*ret)->symbolizer.debuginfo));
}

struct error *address_book__describe(struct address_book *book, struct dso *dso,
				     struct elf_addr addr, struct named_address *ret)
{
	struct known_binary *binary;
	struct symbol symbol = {};

	TRY(address_book__binary(book, dso, &binary));
	TRY(tolerate(dso__symbol_at(dso, addr, &symbol)));
	book->frames.len = 0;
	if (binary->symbolizer.debuginfo)
		TRY(tolerate(symbolizer__frames_at(&binary->symbolizer, addr, &book->frames)));
	*ret = (struct named_address){ dso__name(dso), symbol.name, addr.v - symbol.addr.v,
				       book->frames.items, book->frames.len };
	return NULL;
}

struct error *address_book__describe_kernel(struct address_book *book, struct run_addr addr,
					    struct named_address *ret)
{
	struct target *kernel = address_book__kernel(book);
	struct resolved_address found = {};

	if (kernel)
		TRY(tolerate(target__resolve(kernel, addr, &found)));
	if (found.dso)
		return address_book__describe(book, found.dso, found.addr, ret);
	*ret = (struct named_address){ found.module, found.symbol, found.offset, NULL, 0 };
	return NULL;
}

struct error *address_book__unwind_tables(struct address_book *book, struct dso *dso,
					  Dwarf_CFI *ret[2])
{
	struct known_binary *binary;
	struct debuginfo *debuginfo;

	TRY(address_book__binary(book, dso, &binary));
	if (!binary->tried_eh_frame && dso__unwind_elf(dso))
		binary->eh_frame = dwarf_getcfi_elf(dso__unwind_elf(dso));
	binary->tried_eh_frame = true;
	debuginfo = binary->symbolizer.debuginfo;
	ret[0] = binary->eh_frame;
	ret[1] = debuginfo ? dwarf_getcfi(debuginfo__dwarf(debuginfo)) : NULL;
	return NULL;
}

void address_book__cleanup(struct address_book *book)
{
	hashmap__for_each(entry, &book->binaries) {
		struct known_binary *binary = entry->value;

		dwarf_cfi_end(binary->eh_frame);
		symbolizer__cleanup(&binary->symbolizer);
		debuginfo__delete(binary->symbolizer.debuginfo);
	}
	hashmap__for_each(entry, &book->programs)
		target__delete(((struct program_file *)entry->value)->target);
	target__delete(book->kernel);
	hashmap__cleanup(&book->binaries);
	hashmap__cleanup(&book->programs);
	vec__cleanup(&book->frames);
	arena__cleanup(&book->arena);
}

static struct error *find_kernel_site(struct address_book *book, const struct installed_site *site,
				      struct dso **dso, struct elf_addr *addr)
{
	struct target *kernel = address_book__kernel(book);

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

struct error *address_book__describe_installed(struct address_book *book,
					       const struct installed_event *event,
					       const struct installed_site *site,
					       struct named_address *ret)
{
	SCOPED(error) struct error *unknown = NULL;
	struct elf_addr addr = {};
	struct dso *dso = NULL;

	*ret = (struct named_address){};
	/* Such a path meant a descriptor of the process that added the event. */
	if (!site->base || starts_with(site->base, "/proc/self/"))
		return NULL;
	if (event->is_user)
		TRY(address_book__program(book, site->base, &dso));
	else
		unknown = find_kernel_site(book, site, &dso, &addr);
	if (unknown || !dso ||
	    (event->is_user && !dso__addr_of(dso, (struct file_off){ site->offset }, &addr)))
		return NULL;
	return address_book__describe(book, dso, addr, ret);
}
