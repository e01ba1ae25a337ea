/* The copies of the functions that a name stands for, by DWARF and by symbol. */
#pragma once

#include "dwarf/index/index.h"
#include "probe/body/body.h"
#include "probe/spec/spec.h"

struct copy {
	struct body *body;
	struct instance *instance; /* NULL without DWARF */
	const char *name;
	struct elf_addr start; /* of its symbol or its entry: what an offset counts from */
	bool continues_call;   /* a .part or .cold piece that was not asked for by name */
	bool is_described;     /* found by its name in the DWARF, and not by a symbol */
};

struct found_copies {
	VEC_FIELDS(struct copy);
};

/* ERR_NOT_FOUND, with suggestions, if there are none. @file may be NULL. */
struct error *copies__find(struct image *image, const char *function, const char *file,
			   struct found_copies *list);
/* At least those in @units, which may be NULL for all. It is no error if there are none. */
struct error *copies__find_in(struct image *image, const char *function,
			      const struct unit_set *units, struct found_copies *list);
/* Whether @copy has a source, and no copy before it in @list has the same. */
bool found_copies__is_first_of_source(const struct found_copies *list, const struct copy *copy);
