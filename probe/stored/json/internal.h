/* What the writer and the reader of plans share. Each part keeps its two directions together. */
#pragma once

#include "lib/hashmap.h"
#include "lib/json-read.h"
#include "lib/json.h"
#include "probe/stored/json/json.h"

/* The largest object that a plan can ask a tracer to read. */
#define PLAN_MAX_OBJECT_SIZE 65536

extern const char *const dso_kind_names[DSO_USER + 1];
extern const char *const site_role_names[ROLE_COMPANION + 1];

/* Adds nothing for an anchor without a symbol. */
void anchor__write_json(struct anchor anchor, struct json parent);
struct anchor anchor__read_json(const struct json_in *parent);

/* Adds nothing for a NULL @expr, and gives NULL if there is no member @key. */
void expr__write_json(const struct expr *expr, const struct arch *arch, struct json parent,
		      const char *key);
const struct expr *expr__read_json(const struct json_in *parent, const char *key,
				   const struct arch *arch);

/* Whether it can be an operand: no string, and no object of more than 8 bytes. */
bool expr__is_number(const struct expr *expr);

/* Equal types are written once, after the types that they hold. */
struct type_writer {
	VEC(const struct type *) types; /* by ID */
	struct hashmap by_address, by_content;
	struct arena arena;
};

struct error *type_writer__id(struct type_writer *writer, const struct type *type, size_t *ret);
/* Writes all that have been given an ID. */
void type_writer__write(const struct type_writer *writer, struct json list);
/* Also serves SCOPED(type_writer). */
void type_writer__cleanup(struct type_writer *writer);

struct type_table {
	struct stored_type *items;
	size_t len;
};

struct type_table type_table__read_json(const struct json_in *list);
/* The type whose ID is the member @key; NULL after a failure. */
struct type *type_table__get(const struct type_table *table, const struct json_in *parent,
			     const char *key);
enum unavailable unavailable__read_json(const struct json_in *parent, const char *key);
/* The same for a type that @outer holds. The table ends before @outer, so none can hold itself. */
struct type *type_table__get_part(const struct type_table *table, const struct json_in *in,
				  const char *key, struct stored_type *outer);

/* The ID of a type that has been given one. */
size_t type_writer__known(const struct type_writer *writer, const struct type *type);
void view__write_json(const struct view *view, const struct type_writer *writer, struct json out);
/* The member "view" of @parent, which describes @outer. */
struct view *view__read_json(const struct type_table *table, const struct json_in *parent,
			     struct stored_type *outer);
