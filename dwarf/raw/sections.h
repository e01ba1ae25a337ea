/* The raw DWARF sections of one file: the main one, a dwz file, a .dwo or a .dwp. */
#pragma once

#include <elfutils/libdw.h>
#include <elfutils/version.h>

#include "lib/reader.h"

#define LIBDW_READS_PACKAGES _ELFUTILS_PREREQ(0, 191)
#define LIBDW_READS_DEBUG_SUP _ELFUTILS_PREREQ(0, 196)

/* A section that the file lacks is empty. The string sections end in a NUL. */
struct debug_sections {
	Dwarf *dwarf;
	struct bytes info, types, abbrev, line;
	struct bytes str, line_str, str_offsets, addr;
	struct bytes ranges, rnglists, loc, loclists;
	struct bytes aranges, frame, sup, macro, macinfo;
	const struct debug_sections *alt; /* the dwz file's, or NULL */
};

#define NR_DEBUG_SECTIONS 17

struct named_section {
	const char *name; /* without ".debug_" */
	struct bytes *bytes;
};

/* .debug_info comes first. */
void debug_sections__list(struct debug_sections *sections,
			  struct named_section ret[NR_DEBUG_SECTIONS]);
/* Whether @die lies in this file. */
bool debug_sections__hold(const struct debug_sections *sections, const Dwarf_Die *die);
/* NULL, or why the file is not fit for libdw, which reads a string even past its section. */
MUST_CHECK const char *debug_sections__load(Dwarf *dwarf, struct debug_sections *ret);

/* Where the contributions of the unit @cu start in a .dwp. All 0 in any other file. */
struct package_offsets {
	uint64_t abbrev, line, str_offsets, rnglists, locations;
};

struct package_offsets package_offsets__of(Dwarf_CU *cu);
