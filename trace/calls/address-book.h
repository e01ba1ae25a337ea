/* Names addresses in any binary, as far as its DWARF and symbols can be found. */
#pragma once

#include "dso/live.h"
#include "dwarf/symbolizer.h"
#include "trace/events/installed.h"

/* Start with only `options` set. They say where the kernel's files and debug files are. */
struct places {
	struct target_options options;
	struct target *kernel;
	bool tried_kernel;
	struct hashmap programs; /* path to struct program_file */
	struct hashmap binaries; /* dso to struct known_binary */
	struct source_frames frames;
	struct arena arena;
};

struct code_place {
	const char *binary, *symbol; /* or NULL */
	uint64_t offset;	     /* from the symbol */
	/* The innermost first. They last until the next lookup. */
	const struct source_frame *frames;
	size_t nr_frames;
};

/* NULL if it cannot be opened. */
struct target *places__kernel(struct places *places);
struct error *places__program(struct places *places, const char *path, struct dso **ret);

struct error *places__describe(struct places *places, struct dso *dso, struct elf_addr addr,
			       struct code_place *ret);
/* The same for an address in the running kernel or its modules. */
struct error *places__describe_kernel(struct places *places, struct run_addr addr,
				      struct code_place *ret);
/* The same for a site in tracefs. *ret is left empty if its binary cannot be had. */
struct error *places__describe_installed(struct places *places, const struct installed_event *event,
					 const struct installed_site *site, struct code_place *ret);
/* The unwind tables of @dso: .eh_frame and .debug_frame. Either may be NULL. */
struct error *places__unwind_tables(struct places *places, struct dso *dso, Dwarf_CFI *ret[2]);

/* Also serves SCOPED(places). */
void places__cleanup(struct places *places);
