/* Names for kernel addresses that tracefs resolves to the right place, whatever else is loaded. */
#pragma once

#include "dso/symbols/symtab.h"

/* How a tracefs line names a kernel or module address. */
struct anchor {
	const char *symbol;
	uint64_t offset;
};

/*
 * An anchor that survives KASLR and names nothing else: the covering symbol where its name is
 * unique, otherwise _text, or in a module a unique symbol earlier in the same section.
 * It serves for data too, as "@symbol+offset". ERR_REFUSED where there is none: per-CPU data, and
 * the rare address in a module that only an ambiguous name comes before.
 */
struct error *dso__anchor(struct dso *dso, struct elf_addr addr, struct anchor *ret);
