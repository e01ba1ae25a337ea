/* What the units, the line tables and the index of a debuginfo share. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/raw/line-header.h"
#include "lib/arena.h"
#include "lib/hashmap.h"

struct row_list {
	VEC_FIELDS(struct line_row);
};

struct debuginfo {
	struct dso *dso;
	const struct debuginfo *original; /* if this is a twin */
	const struct debug_file *file;
	struct debug_sections main, alt;
	VEC(struct debug_sections *) splits;
	bool uses_windows; /* the index has shown that no unit refers to another */
	struct window_image *window_image;
	struct hashmap windows; /* by the unit's offset */
	struct arena arena;
	struct hashmap units;	      /* Dwarf_CU to struct unit */
	struct row_list decoded_rows; /* scratch space, kept because fresh pages are slow */
	struct row_list recent_rows;  /* the table of @recent_unit */
	struct unit *recent_unit;
	struct hashmap loclist_contents; /* of long location lists */
	size_t nr_passed;		 /* see debuginfo__pass_function() */
	struct index *index;
};

/* Every `struct unit` is the head of one of these. */
struct unit_state {
	struct unit unit;
	struct encoding encoding; /* of the unit that owns the line table */
	struct bytes range_lists; /* .debug_rnglists, from where DW_FORM_rnglistx counts */
	bool has_line_table;
	uint64_t line_offset;
	struct line_header *header; /* this and the rest are read on first use */
	struct line_files dirs, files;
	const char **paths;
	const struct line_table *lines; /* only if it is kept */
	unsigned int nr_decodings;
};

static inline struct unit_state *unit__state(struct unit *unit)
{
	return container_of(unit, struct unit_state, unit);
}

/* Files are numbered: the main one, the dwz file, then .dwo and .dwp files as they are opened. */
enum {
	MAIN_FILE,
	ALT_FILE,
	FIRST_SPLIT_FILE
};

/* NULL if there is no such file. */
const struct debug_sections *debuginfo__sections(const struct debuginfo *debuginfo, size_t file);
struct error *debuginfo__file_of(struct debuginfo *debuginfo, const Dwarf_Die *die, uint32_t *ret);
/* The DIE @offset bytes into the unit at @start of a file's .debug_info, or its .debug_types. */
struct error *debuginfo__die_at(struct debuginfo *debuginfo, size_t file, bool in_types_section,
				uint64_t start, uint64_t offset, Dwarf_Die *ret);
const struct reporter *debuginfo__reporter(const struct debuginfo *debuginfo);
RETURNS_ERROR PRINTF(2, 3) struct error *debuginfo__corrupt(const struct debuginfo *debuginfo,
							    const char *fmt, ...);
