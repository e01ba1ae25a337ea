/* What the units, the line tables and the index of a debuginfo share. */
#pragma once

#include "dwarf/debuginfo.h"
#include "dwarf/index/table.h"
#include "dwarf/line/header.h"
#include "dwarf/line/line.h"
#include "lib/hashmap.h"

struct row_list {
	VEC_FIELDS(struct line_row);
};

struct cfi_span {
	struct addr_range range;
	uint64_t offset; /* of its FDE */
};

/* .debug_frame, and a view of the FDE that was last asked for. */
struct cfi_table {
	VEC(struct cfi_span) spans;
	size_t nr_lookups;
	struct view_image *image;
	Dwarf *view;
	struct strbuf shown;
	struct addr_range shown_range;
};

void cfi_table__cleanup(struct cfi_table *table);

/* More addresses than this are worth a whole index. */
#define MAX_GLANCES 4

struct debuginfo {
	struct dso *dso;
	const struct debug_file *file;
	struct debug_sections main, alt;
	VEC(struct debug_sections *) splits;
	bool uses_views; /* the index has shown that no unit refers to another */
	struct view_image *view_image;
	struct hashmap views; /* by the unit's offset */
	struct arena arena;
	struct hashmap units;	      /* Dwarf_CU to struct unit */
	struct row_list decoded_rows; /* scratch space, kept because fresh pages are slow */
	struct row_list recent_rows;  /* the table of @recent_unit */
	struct unit *recent_unit;
	struct cfi_table frames;
	struct index_table tables[NR_INDEX_PARTS];
	struct index_table glances[MAX_GLANCES]; /* the functions of a few units each */
	size_t nr_glances;
	struct hashmap function_names; /* an index_name to its printed form */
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
	struct line_table lines; /* only if it is kept */
	unsigned int nr_decodings;
};

static inline struct unit_state *unit__state(struct unit *unit)
{
	return container_of(unit, struct unit_state, unit);
}

/* *ret is NULL if the unit has no line table. */
struct error *unit__line_header(struct unit *unit, const struct line_header **ret);
/* Replaces @rows with the sorted table. */
struct error *unit__run_line_program(struct unit *unit, struct row_list *rows);
/* Whether unit__file_matches() holds for any of its files. */
struct error *unit__has_file(struct unit *unit, const char *typed, bool *ret);
/* Compares the last parts of two paths, of which @typed may be a glob. */
bool file_name_matches(const char *name, const char *typed);

/* Files are numbered: the main one, the dwz file, then .dwo and .dwp files as they are opened. */
enum {
	MAIN_FILE,
	ALT_FILE,
	FIRST_SPLIT_FILE
};

/* NULL if there is no such file. */
const struct debug_sections *debuginfo__sections(const struct debuginfo *debuginfo, size_t file);
struct error *debuginfo__file_of(struct debuginfo *debuginfo, const Dwarf_Die *die, uint32_t *ret);
/* The DIE @offset bytes into @unit. */
struct error *debuginfo__die_at(struct debuginfo *debuginfo, const struct index_unit *unit,
				uint64_t offset, Dwarf_Die *ret);
const struct reporter *debuginfo__reporter(const struct debuginfo *debuginfo);
RETURNS_ERROR PRINTF(2, 3) struct error *debuginfo__corrupt(const struct debuginfo *debuginfo,
							    const char *fmt, ...);
