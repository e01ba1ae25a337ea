/* Reads one unit without libdw, so that threads can share the work. All bounds are checked. */
#pragma once

#include "dwarf/index/table.h"
#include "dwarf/raw/form.h"

/* What a walk does with the DIEs of an abbreviation. */
enum die_action {
	ACTION_PASS,	   /* look at its children */
	ACTION_SKIP,	   /* neither it nor its children matter */
	ACTION_SCOPE,	   /* it may qualify the names in it */
	ACTION_BODY,	   /* a subprogram with code */
	ACTION_INLINE,	   /* an inlined copy */
	ACTION_TYPE,	   /* or a declaration: a scope, but only in languages that have them */
	ACTION_DEFINITION, /* a type that is wanted itself */
	ACTION_VARIABLE,
	ACTION_IMPORT,
};

/* Pass over @skip bytes, then over one value in @form. */
struct skip_step {
	uint16_t skip;
	uint16_t form : 15;
	uint16_t is_wanted : 1;
};

/*
 * The steps lead past a DIE with a stop only at values of varying size, and at the one reference
 * that its action needs.
 */
struct abbrev {
	const uint8_t *attributes; /* NULL if no abbreviation has this code */
	uint32_t first_step;
	uint16_t nr_steps;
	uint16_t tail; /* the bytes after the last step */
	uint16_t tag;
	uint8_t action;
	bool has_children;
};

/* By its first byte: how to pass a DIE of no interest, with its children, without a closer look. */
struct shortcuts {
	uint8_t sizes[UINT8_MAX + 1]; /* 0 if there is no such way */
	/* -1 if its last four bytes say where the next DIE is. */
	int8_t sibling_masks[UINT8_MAX + 1];
};

struct abbrev_table {
	const uint8_t *source; /* with @layout, what it was compiled for */
	uint32_t layout;
	VEC(struct abbrev) by_code;
	VEC(struct skip_step) steps;
	bool leaves_unit; /* some attribute can refer to a DIE in another unit */
	int8_t form_sizes[0x80];
	struct shortcuts shortcuts[2]; /* for languages without scopes, and with */
};

static inline int abbrev_table__form_size(const struct abbrev_table *table, uint64_t form)
{
	return form < ARRAY_SIZE(table->form_sizes) ? table->form_sizes[form] : FORM_SIZE_VARIES;
}

void abbrev_table__cleanup(struct abbrev_table *table);

struct raw_unit {
	struct index_unit place;
	struct encoding encoding;
	struct bytes data; /* with the header, as offsets count it */
	uint64_t abbrev_offset;
	uint64_t signature;   /* of a type unit */
	uint64_t type_offset; /* likewise; otherwise 0 */

	/* A split unit takes these from its skeleton; any other from its root DIE. */
	bool is_split;
	const struct debug_sections *linked; /* the file with the addresses */
	uint64_t addr_base, ranges_base, base_address;

	/* From the root DIE. */
	const struct abbrev_table *abbrevs;
	bool is_skeleton;
	bool has_scopes; /* names in this language can be qualified */
	bool is_go;
};

/* The attributes that the index cares about. */
struct raw_die {
	struct form_value ignored;
	const struct abbrev *abbrev;
	struct form_value name, linkage_name;
	struct form_value origin;      /* where the rest of its description is */
	struct form_value declaration; /* serves as the origin if there is no other */
	struct form_value low_pc, high_pc, ranges;
	struct form_value byte_size, decl_line, export_symbols;
	struct form_value language, stmt_list, dwo_id;
	struct form_value str_offsets_base, addr_base, ranges_base;
};

#define MAX_UNIT_HEADER_SIZE 40

/* Takes the next unit from @section; @start copies its first bytes. False if it is corrupt. */
bool raw_unit__read_header(struct raw_unit *unit, struct bytes start, struct reader *section);
/* Compiles the abbreviations for a walk that builds @part, unless @table holds them already. */
struct error *raw_unit__compile(const struct raw_unit *unit, enum index_part part,
				struct abbrev_table *table);
/* Fills in what the root DIE says. */
bool raw_unit__read_root(struct raw_unit *unit, const struct abbrev_table *abbrevs,
			 struct raw_die *ret);
bool raw_unit__read_die(const struct raw_unit *unit, uint64_t offset, struct raw_die *ret);
/* Where a reference points, if that is inside its unit or section. Signatures give NULL. */
const uint8_t *raw_unit__follow(const struct raw_unit *unit, struct form_value reference);
/* Replaces @list with the DIE's ranges that are not empty. ERR_CORRUPT names no file. */
struct error *raw_unit__ranges(const struct raw_unit *unit, const struct raw_die *die,
			       struct range_list *list);
bool raw_unit__address(const struct raw_unit *unit, struct form_value value, uint64_t *ret);

#define NO_SCOPE UINT32_MAX

/* A DIE whose name qualifies those of the DIEs between its two offsets. */
struct name_scope {
	uint32_t offset, end;
	uint32_t parent; /* its number, or NO_SCOPE */
};

struct name_scopes {
	VEC_FIELDS(struct name_scope);
};

struct found_die {
	struct index_die die;
	uint8_t action;
	struct form_value origin; /* of an inlined copy or an import */
};

struct found_list {
	VEC_FIELDS(struct found_die);
};

/* Replaces both lists with what the unit holds, in order. ERR_CORRUPT names no file. */
struct error *raw_unit__walk(const struct raw_unit *unit, struct name_scopes *scopes,
			     struct found_list *found);
/* The innermost scope around the DIE at @offset, or NULL. */
const struct name_scope *name_scopes__around(const struct name_scopes *scopes, uint64_t offset);
