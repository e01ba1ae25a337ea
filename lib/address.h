/* Each kind of address has its own type, so mixing them fails to compile. */
#pragma once

#include "lib/vec.h"

/* As linked: what DWARF and symbols use. A module's sections are laid out one after another. */
struct elf_addr {
	uint64_t v;
};

/* What a uprobe takes. */
struct file_off {
	uint64_t v;
};

/* In a running process or kernel. */
struct run_addr {
	uint64_t v;
};

struct addr_range {
	struct elf_addr start;
	struct elf_addr end; /* one past the last byte */
};

struct range_list {
	VEC_FIELDS(struct addr_range);
};

struct addr_list {
	VEC_FIELDS(struct elf_addr);
};

/* For vec__sort() on a range_list. */
static inline int compare_range_starts(const void *a, const void *b)
{
	const struct addr_range *x = a, *y = b;

	return COMPARE(x->start.v, y->start.v);
}

static inline bool addr_range__contains(struct addr_range range, struct elf_addr addr)
{
	return addr.v >= range.start.v && addr.v < range.end.v;
}
