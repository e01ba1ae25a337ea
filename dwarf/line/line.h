/* Line tables, with the view numbers that libdw does not give. */
#pragma once

#include "dwarf/debuginfo.h"

struct line_row {
	struct elf_addr addr;
	uint32_t line;
	uint32_t file; /* see unit__file() */
	uint32_t view; /* counts the rows at one address, as location views do */
	uint16_t column;
	bool is_stmt : 1;
	bool prologue_end : 1;
	bool is_hidden : 1;    /* it has code, but so has a later row here, of a function that was
				  folded */
	bool end_sequence : 1; /* marks the end of the row before it, and is no row itself */
};

/* Sequences are sorted by address and keep their rows' order. Dropped code is left out. */
struct line_table {
	const struct line_row *rows;
	size_t nr_rows;
};

struct error *unit__lines(struct unit *unit, const struct line_table **ret);
/* A table with at least the rows that cover or touch @ranges. It takes far less memory. */
struct error *unit__lines_in(struct unit *unit, const struct addr_range *ranges, size_t nr_ranges,
			     const struct line_table **ret);
/* The whole table at no cost in memory, valid only until lines are next asked of any unit. */
struct error *unit__borrow_lines(struct unit *unit, struct line_table *ret);
/* The first row at or after @addr, end rows at @addr aside; past the last row if none. */
const struct line_row *line_table__first_from(const struct line_table *table, struct elf_addr addr);
/* The last row of those that cover @addr, or NULL. */
const struct line_row *line_table__row_at(const struct line_table *table, struct elf_addr addr);

/*
 * The path for a row's file, DW_AT_decl_file or DW_AT_call_file; NULL if there is no such file.
 * It has no "." or inner ".." parts, and is relative to comp_dir where it lies below it.
 * Reads only the table's header.
 */
struct error *unit__file(struct unit *unit, uint64_t file, const char **ret);
/* The MD5 of the text that was built, for a path that unit__file() gives; or NULL. */
struct error *unit__file_digest(struct unit *unit, const char *path, const uint8_t **ret);
struct error *unit__nr_files(struct unit *unit, size_t *ret);

/* Whether what a user typed (a path's tail or an absolute path, maybe a glob) names this file. */
bool unit__file_matches(const struct unit *unit, const char *path, const char *typed);
/* Whether unit__file_matches() holds for any of its files. */
struct error *unit__has_file(struct unit *unit, const char *typed, bool *ret);
/* Compares the last parts of two paths, of which @typed may be a glob. */
bool file_name_matches(const char *name, const char *typed);
