/* Location lists with their views, which libdw does not read. */
#pragma once

#include "dwarf/debuginfo.h"

/* Views order the statements that start at one address. The instruction runs after them all. */
#define LAST_VIEW UINT32_MAX

/* The nops that align a label, and how many views their first address has. */
struct padding {
	struct addr_range range;
	uint32_t nr_views;
};

struct instant {
	struct elf_addr addr;
	uint32_t view;
	uint32_t last_view; /* no statement runs between @view and this one */
};

/* Whether the attribute refers to a list, instead of holding one expression. */
bool attribute__is_loclist(const Dwarf_Attribute *attribute);

/*
 * The expression that a location attribute of @die gives at @instant; it is empty if there is none.
 * The earliest of the point's views that has one wins.
 */
struct error *loclist__find(const struct unit *unit, Dwarf_Die *die, Dwarf_Attribute *attribute,
			    struct instant instant, struct padding padding, struct bytes *ret);

/* Entry @index of the unit's address table. */
bool unit__address(const struct unit *unit, uint64_t index, uint64_t *ret);
