/* What the scanner's threads share, and what each keeps to itself. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "dwarf/index/match.h"
#include "dwarf/index/scan/scan.h"
#include "dwarf/index/scan/unit.h"
#include "dwarf/internal.h"
#include "lib/parallel.h"

/* The last part of a qualified name. Its strings are borrowed. */
struct scanned_name {
	const char *text;
	const char *mangled; /* if set, it gives the variant */
	uint64_t variant;
	uint32_t parent; /* in a request, a ticket */
	uint32_t hash, len;
	uint8_t kind;
	bool has_definition;
};

/* Gives each distinct name one number. A request gets a ticket; the next flush gives the number. */
struct name_set {
	VEC(struct scanned_name) names, requests;
	struct name_numbers by_ticket; /* ticket 0 stands for NO_NAME */
	VEC(uint32_t) ticket_hashes;
	uint32_t *slots;
	size_t nr_slots;
	size_t string_bytes;
};

struct error *name_set__request(struct name_set *set, struct scanned_name name, uint32_t *ret);
struct error *name_set__flush(struct name_set *set);
/* Adds all of @other, and appends the number that each of its names gets to the empty @numbers. */
struct error *name_set__merge(struct name_set *set, const struct name_set *other,
			      struct name_numbers *numbers);
/* Fills in the names and strings of @table. */
void name_set__export(const struct name_set *set, struct index_table *table);
void name_set__cleanup(struct name_set *set);

/* A unit that is ready for reading single DIEs. */
struct open_unit {
	struct raw_unit raw;
	struct name_scopes scopes;
};

void open_unit__delete(struct open_unit *unit);

struct scan_unit {
	struct raw_unit raw;
	atomic_bool is_wanted;
	bool is_done;
	bool is_skeleton;
	bool lacks_code;		       /* as far as the catalog knows */
	uint64_t line_table, str_offsets_base; /* for its index_unit */
	/* Opened by the first worker that follows a reference into it, and then only read. */
	struct open_unit *_Atomic opened;
	/* Where its results are. */
	uint32_t worker, first_entry, nr_entries, first_span, nr_spans;
};

/* A copy of the header of a unit, and of its first entry if that is short. */
struct unit_start {
	uint8_t bytes[2 * MAX_UNIT_HEADER_SIZE];
};

struct catalog {
	struct debuginfo *debuginfo;
	VEC(struct scan_unit) units;
	VEC(struct unit_start) starts;
	size_t nr_main; /* the first so many are those of the main .debug_info */
	bool is_studied, is_searchable;
};

struct name_memo {
	const void *key;
	uint32_t ticket;
	bool is_rust_impl;
};

#define MAX_MEMOS (1 << 16)

/* Aligned so that no two workers write to one cache line. */
struct scan_worker {
	_Alignas(128) struct scan *scan;

	/* The unit at hand. */
	struct open_unit unit;
	struct abbrev_table abbrevs;
	struct found_list found;
	struct range_list ranges, unit_ranges;
	uint64_t ghosts_end;
	struct line_files dirs, files;

	/* For references into other units. */
	struct hashmap shared_abbrevs;
	struct found_list unused;
	struct name_memo *memos;
	size_t nr_memos; /* in use: few enough to stay in the CPU's cache */
	struct arena texts;

	struct name_set names;
	VEC(uint32_t) entry_names;
	VEC(struct index_die) dies;
	VEC(struct index_span) spans; /* their entries count from the unit's first */
	uint32_t nr_damaged;
	bool met_far_references;
	struct name_numbers renumbered; /* its names, as numbered after the merge */
};

struct scan {
	struct debuginfo *debuginfo;
	enum index_part part;
	struct index_table *table;
	VEC(struct scan_unit) units;
	VEC(struct scan_unit *) by_address;
	VEC(struct scan_unit *) pending;
	VEC(size_t) batch_ends;	   /* in @pending */
	size_t next_report;	   /* the batch at which to show progress */
	struct hashmap signatures; /* to the type's DIE */
	pthread_mutex_t dso_lock;
	struct scan_worker workers[MAX_WORKERS];
};

/* Takes all units of the catalog, and wants @only, or with NULL those that matter. */
struct error *scan__add_units(struct scan *scan, const struct node_list *only);
/* Lists the units that have a line table, as the index of functions or the catalog knows them. */
struct error *scan__add_line_tables(struct scan *scan);
/* Lists the other halves of the skeletons that were met. */
struct error *scan__add_split_units(struct scan *scan);
/* Reads the header at @reader's position into @raw, which brings its file and any split bases. */
struct error *debuginfo__read_unit_header(const struct debuginfo *debuginfo, struct raw_unit *raw,
					  struct reader *reader, struct unit_start *copy);
/* NULL if @die lies in no unit. */
struct scan_unit *scan__unit_at(const struct scan *scan, const uint8_t *die);

/* A ticket for the qualified name of @die. ERR_CORRUPT if a reference is bad. */
struct error *scan_worker__name(struct scan_worker *worker, const uint8_t *die, uint32_t *ret);
/* A ticket for the name of a source file: the last part of @path. */
struct error *scan_worker__file_name(struct scan_worker *worker, const char *path, uint32_t *ret);
/* Adds the entries of @unit to the worker's. */
struct error *scan_worker__scan(struct scan_worker *worker, struct scan_unit *unit);
