/* A binary's DWARF. Every libdw pointer, unit and table is borrowed and dies with it. */
#pragma once

#include <elfutils/libdw.h>

#include "dso/dso.h"

struct debuginfo;

/* ERR_NO_DEBUGINFO if there is none; ERR_UNSUPPORTED if the linked libdw cannot read it. */
struct error *debuginfo__new(struct dso *dso, struct debuginfo **ret);
void debuginfo__delete(struct debuginfo *debuginfo);
DEFINE_SCOPED(debuginfo)

struct dso *debuginfo__dso(const struct debuginfo *debuginfo);
Dwarf *debuginfo__dwarf(const struct debuginfo *debuginfo);

/* A compilation unit, with what the parsers of its lines and locations need. */
struct unit {
	struct debuginfo *debuginfo;
	Dwarf_Die die;	    /* of a split unit, the one in the .dwo */
	Dwarf_Die skeleton; /* of any other, the same as @die */
	bool is_split;
	uint16_t version;
	uint8_t address_size;
	uint8_t offset_size;
	uint8_t header_size;
	int language;
	const char *name, *comp_dir, *producer; /* "" if absent */
	struct elf_addr base;			/* DW_AT_low_pc */
	struct bytes addresses;			/* .debug_addr from this unit's base */
	struct bytes locations; /* .debug_loclists or .debug_loc; of a split unit, its own */
	uint64_t loclists_base; /* where in @locations DW_FORM_loclistx counts from */
};

/* The unit that holds @die, which may lie in a dwz or .dwo file. */
struct error *debuginfo__unit_of(struct debuginfo *debuginfo, Dwarf_Die *die, struct unit **ret);

/*
 * The DIE at an offset that an expression of @unit gives from the start of .debug_info. Each unit
 * may have a libdw handle of its own, so dwarf_offdie() and dwarf_dieoffset() can count from there.
 */
bool unit__die_at(struct unit *unit, uint64_t offset, Dwarf_Die *ret);

/* die_ranges() for a DIE of @unit, with a check that libdw lacks. */
struct error *unit__die_ranges(struct unit *unit, Dwarf_Die *die, struct range_list *list);

/* Whether a range that DWARF starts at @addr is real code, and not what the linker dropped. */
bool debuginfo__is_live_code(const struct debuginfo *debuginfo, struct elf_addr addr);
