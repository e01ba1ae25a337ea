/* The header of a line table, DWARF 2 to 5: its files, and how to run its program. */
#pragma once

#include "dwarf/raw/form.h"
#include "lib/vec.h"

struct line_file {
	const char *name; /* NULL for file 0 before DWARF 5 */
	uint64_t dir;
	const uint8_t *md5; /* of its text; NULL if none is given */
};

struct line_files {
	VEC_FIELDS(struct line_file);
};

struct line_header {
	struct encoding encoding;
	uint8_t instruction_size;
	bool default_is_stmt;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *nr_operands; /* of each standard opcode, from opcode 1 */
	struct reader names;	    /* the directories and files */
	struct reader program;
};

/* @unit says how the unit that owns the table is encoded. False if the header is corrupt. */
bool line_header__read(const struct encoding *unit, uint64_t offset, struct line_header *ret);
/* Replaces both lists, which are numbered as DWARF does. ERR_CORRUPT names no file. */
struct error *line_header__read_names(const struct line_header *header, struct line_files *dirs,
				      struct line_files *files);
