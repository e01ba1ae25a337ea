/* What is running: addresses in a process or a booted kernel, and the builds that are loaded. */
#pragma once

#include "dso/target.h"

struct resolved_address {
	struct dso *dso; /* NULL for code that has no file, such as a BPF program */
	struct elf_addr addr;
	/* For a kernel, what kallsyms calls it; otherwise NULL. */
	const char *symbol, *module;
	uint64_t offset;
};

/* Whether run-time addresses mean anything: a process, the running kernel, or a guest's. */
bool target__is_live(const struct target *target);
/*
 * Undoes address randomization. Generated code is given a dso that has only the symbols of the
 * process's JIT map. ERR_NOT_FOUND if nothing is known to be at @addr.
 */
struct error *target__resolve(struct target *target, struct run_addr addr,
			      struct resolved_address *ret);
/* Where kallsyms has @symbol, in @module or with NULL in the kernel itself. */
struct error *target__kernel_address(struct target *target, const char *module, const char *symbol,
				     struct run_addr *ret);

/*
 * ERR_MISMATCH unless a probe made for @build_id would land in that build: the running kernel, the
 * file at the path @name, or the module @name as it is loaded or else installed. A module that is
 * neither passes, and so does a NULL @build_id where the real thing has none either.
 */
struct error *live__check_build(enum dso_kind kind, const char *name, const char *build_id,
				const char *symfs);
/* ERR_MISMATCH if @path is the file of a module for another release than the one that runs. */
struct error *live__check_module_release(const char *path);
