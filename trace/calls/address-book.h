/* Names addresses in any binary, as far as its DWARF and symbols can be found. */
#pragma once

#include "dso/live.h"
#include "dwarf/symbolizer.h"
#include "trace/events/installed.h"

/* Start with only `options` set. They say where the kernel's files and debug files are. */
struct address_book {
	struct target_options options;
	struct target *kernel;
	bool tried_kernel;
	struct hashmap programs; /* path to struct program_file */
	struct hashmap binaries; /* dso to struct known_binary */
	struct source_frames frames;
	struct arena arena;
};

struct named_address {
	const char *binary, *symbol; /* or NULL */
	uint64_t offset;	     /* from the symbol */
	/* The innermost first. They last until the next lookup. */
	const struct source_frame *frames;
	size_t nr_frames;
};

struct error *address_book__program(struct address_book *book, const char *path, struct dso **ret);

struct error *address_book__describe(struct address_book *book, struct dso *dso,
				     struct elf_addr addr, struct named_address *ret);
/* The same for an address in the running kernel or its modules. */
struct error *address_book__describe_kernel(struct address_book *book, struct run_addr addr,
					    struct named_address *ret);
/* The same for a site in tracefs. *ret is left empty if its binary cannot be had. */
struct error *address_book__describe_installed(struct address_book *book,
					       const struct installed_event *event,
					       const struct installed_site *site,
					       struct named_address *ret);
/* The unwind tables of @dso: .eh_frame and .debug_frame. Either may be NULL. */
struct error *address_book__unwind_tables(struct address_book *book, struct dso *dso,
					  Dwarf_CFI *ret[2]);

/* Also serves SCOPED(address_book). */
void address_book__cleanup(struct address_book *book);
