/*
 * One part of the index, as a single block of memory without pointers, so that it can be mapped
 * from the cache. It maps names to entries, which are in the order of their units and offsets.
 */
#pragma once

#include "dwarf/internal.h"
#include "lib/address.h"
#include "lib/graph.h"
#include "lib/reader.h"
#include "lib/strbuf.h"

/* Raise this whenever the layout, or what the scanner puts in it, changes. */
#define INDEX_VERSION 4

/* Each part is built, or mapped, when a query first needs it. */
enum index_part {
	INDEX_FUNCTIONS,
	INDEX_GLOBALS, /* variables and types */
	INDEX_FILES,   /* by the last part of their path; the entries have no DIEs */
	NR_INDEX_PARTS,
};

struct index_unit {
	uint64_t offset; /* of its header */
	uint32_t file;	 /* see debuginfo__sections() */
	uint32_t first_entry;
	uint32_t root; /* the offset of its root DIE */
	uint32_t in_types_section;
	/* Enough to read its file names without the unit. */
	uint64_t line_table; /* the offset plus 1; 0 if it has none of its own */
	uint64_t str_offsets_base;
};

enum name_kind {
	NAME_PLAIN,
	NAME_TRANSPARENT, /* a scope that people leave out, such as an inline namespace */
	NAME_DOTTED,	  /* a Go name, which holds its package */
};

#define NO_NAME 0

/* The last part of a qualified name. Its parent has a lower number. */
struct index_name {
	uint64_t variant; /* tells namesakes apart; for a function, the hash of its mangled name */
	uint32_t parent;
	uint32_t text;	     /* an offset in the strings */
	uint32_t next;	     /* the next lower name in its bucket */
	uint32_t kind;	     /* enum name_kind */
	uint32_t first, end; /* its entries all lie in this range */
};

/* In INDEX_GLOBALS, what takes the place of a body's offset. */
enum {
	ENTRY_VARIABLE,
	ENTRY_TYPE
};

/* Offsets in the entry's unit. */
struct index_die {
	uint32_t offset;
	uint32_t body;
};

/* A range of live code. They are sorted by address. */
struct index_span {
	struct addr_range range;
	uint32_t entry;
	uint32_t overlapped; /* how many spans back the first one lies that reaches into this */
};

struct index_counts {
	uint32_t units, names, buckets, entries, dies, spans, string_bytes;
	uint32_t damaged;	    /* entries that lost their name to a bad reference */
	uint64_t units_stand_alone; /* none refers to another, or to another file */
};

struct index_table {
	struct bytes image;
	struct index_counts *counts; /* NULL until the table exists */
	struct index_unit *units;
	struct index_name *names;
	struct index_span *spans;
	struct index_die *dies;
	uint32_t *entry_names;
	uint32_t *buckets;
	char *strings;
};

/* More than this are worth a whole index. */
#define MAX_GLANCES 4

/* The functions of a few units. See dwarf/index/glance.h. */
struct glance {
	struct index_table table;
	struct node_list units;
};

struct index {
	struct index_table tables[NR_INDEX_PARTS];
	struct catalog *catalog; /* once something is scanned */
	struct glance glances[MAX_GLANCES];
	struct hashmap glances_by_word;
	bool is_borrowing; /* its glances are another's, as is each table without an image */
	size_t nr_glances, nr_searches, nr_lookups;
	enum {
		GLANCING_UNDECIDED,
		GLANCING_PAYS,
		GLANCING_IS_OVER,
	} glancing;
	struct hashmap function_names; /* an index_name to its printed form */
};

/* The DIE @offset bytes into @unit. */
static inline struct error *index_unit__die(const struct index_unit *unit,
					    struct debuginfo *debuginfo, uint64_t offset,
					    Dwarf_Die *ret)
{
	return debuginfo__die_at(debuginfo, unit->file, unit->in_types_section, unit->offset,
				 offset, ret);
}

/* A zeroed table of these sizes. */
struct error *index_table__init(struct index_table *table, const struct index_counts *counts);
/* Whether every size and number in @image is in bounds, and every chain ends. */
bool index_image__is_well_formed(struct bytes image);
/* Takes over the mapping of a well-formed table. False, and unmaps it, if it is of another part. */
bool index_table__adopt(struct index_table *table, enum index_part part, struct bytes image);
void index_table__cleanup(struct index_table *table);
/* These derive what lookups need from what was filled in: buckets, `first` and `end`, and order. */
void index_table__link_names(struct index_table *table);
void index_table__bound_names(struct index_table *table);
void index_table__order_spans(struct index_table *table);

/* The highest name that may have the key @key; `next` leads to the others. */
uint32_t index_table__bucket(const struct index_table *table, uint32_t key);
const struct index_unit *index_table__unit_of(const struct index_table *table, uint32_t entry);
/* The entry for the DIE at @offset in a file's .debug_info. False if it has none. */
bool index_table__find_die(const struct index_table *table, uint32_t file, uint64_t offset,
			   uint32_t *ret);
/* The spans that may cover @addr: from *ret, as many as the result says. */
size_t index_table__spans_near(const struct index_table *table, struct elf_addr addr,
			       const struct index_span **ret);

static inline const char *index_table__text(const struct index_table *table, uint32_t name)
{
	return table->strings + table->names[name].text;
}
