/* Where the machine code calls, or jumps to, the out-of-line copies of a function. */
#pragma once

#include "probe/place/copies.h"

struct direct_call {
	struct elf_addr addr;
	const struct copy *callee;
};

struct direct_calls {
	VEC_FIELDS(struct direct_call);
};

/* Decodes every function that has a symbol. Calls through pointers are not found. */
struct error *direct_calls__find(struct dso *dso, const struct found_copies *copies,
				 struct direct_calls *list);
