/* The kinds of place that can hold a binary's code, symbols or DWARF, in the order of search. */
#pragma once

#include "dso/dso.h"
#include "lib/strbuf.h"

enum binary_type {
	BINARY_FILE,
	BINARY_GUEST_MODULE,
	BINARY_SYSTEM_MODULE,
	BINARY_DEBUGLINK,
	BINARY_BUILD_ID_CACHE,
	BINARY_FEDORA,
	BINARY_UBUNTU,
	BINARY_OPENEMBEDDED,
	BINARY_BUILD_ID,
	BINARY_VMLINUX,
	BINARY_DEBUGINFOD,
	BINARY_MINIDEBUGINFO,
	BINARY_GUEST_KALLSYMS,
	BINARY_KALLSYMS,
	BINARY_JIT_MAP,
	NR_BINARY_TYPES
};

/* The name is part of the JSON contract; the letter is perf's code for the origin. */
const char *binary_type__name(enum binary_type type);
char binary_type__code(enum binary_type type);

/* Appends the paths at which @type would keep a file for @dso. They live as long as the dso. */
struct error *binary_type__paths(enum binary_type type, struct dso *dso, struct string_list *list);

/* The folder of perf's build-ID cache; NULL if the environment gives none. */
const char *perf_cache_root(struct arena *arena);
