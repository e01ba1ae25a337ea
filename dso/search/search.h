/* The search for a binary's DWARF and symbols, and the record of where it looked. */
#pragma once

#include "dso/search/binary-type.h"

/* The names are part of the JSON contract. */
#define SEARCH_RESULTS(X)                                                                     \
	X(DWARF, "found")	   /* it belongs to the binary and has DWARF */               \
	X(SYMBOLS, "symbols-only") /* it belongs, and has a full symbol table */              \
	X(STRIPPED, "stripped")	   /* it belongs, and has neither */                          \
	X(MISSING, "not-found")                                                               \
	X(STALE, "mismatch")		/* it is from another build */                        \
	X(UNVERIFIABLE, "unverifiable") /* there is no build ID or CRC to check it against */ \
	X(UNREADABLE, "unreadable")

enum search_result {
#define X(id, name) SEARCH_##id,
	SEARCH_RESULTS(X)
#undef X
};

const char *search_result__name(enum search_result result);

struct attempt {
	enum binary_type type;
	const char *path;
	enum search_result result;
	const char *detail; /* why a file was not used, as a sentence that names it; or NULL */
};

struct search_report {
	VEC(struct attempt) tried;
	/* The source of the DWARF and of the symbols. The path is NULL where there is none. */
	struct attempt dwarf, symbols;
};

/* Searches everywhere, debuginfod included, until it finds DWARF. Finding none is no error. */
struct error *dso__search(struct dso *dso, const struct search_report **ret);
