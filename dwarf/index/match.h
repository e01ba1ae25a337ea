/* How the names that people type match the qualified names in the index. */
#pragma once

#include "dwarf/index/table.h"

#define MAX_NAME_PARTS 64
#define ANONYMOUS_NAMESPACE "(anonymous namespace)"
#define UNNAMED_TYPE "{unnamed}"

struct name_numbers {
	VEC_FIELDS(uint32_t);
};

/* The length of a name without its template arguments. */
size_t name_base_len(const char *text, bool is_dotted);
/* A hash that all spellings of a name's last part share. */
uint32_t name_key(const char *text, bool is_dotted);
uint64_t mangled_name_variant(const char *mangled);

/* Appends the names with entries that @text matches: as it stands, or else as a glob. */
struct error *index_table__match(const struct index_table *table, const char *text,
				 bool may_be_glob, struct name_numbers *list);
/* The same rules, for one qualified name that is in no table. */
struct error *name_matches(const char *name, const char *text, bool is_glob, bool *ret);
/* Appends the qualified name, without the scopes that people leave out. */
void index_table__print_name(const struct index_table *table, uint32_t name, bool with_arguments,
			     struct strbuf *buf);
