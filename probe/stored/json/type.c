/* The table of types in a stored plan. */
#include <inttypes.h>

#include "probe/stored/json/internal.h"
#include "value/view.h"

/* Whoever shows a value walks its type, so both its depth and its unfolded size are bounded. */
#define MAX_TYPE_DEPTH 128
#define MAX_TYPE_PARTS (1 << 20)

static const char *const kind_names[] = {
	[TYPE_VOID] = "void",	[TYPE_INT] = "int",	  [TYPE_BOOL] = "bool",
	[TYPE_FLOAT] = "float", [TYPE_ENUM] = "enum",	  [TYPE_POINTER] = "pointer",
	[TYPE_ARRAY] = "array", [TYPE_RECORD] = "record", [TYPE_FUNCTION] = "function",
};

/* The maps hold IDs plus one, since NULL means absent. */
size_t type_writer__known(const struct type_writer *writer, const struct type *type)
{
	return (uintptr_t)hashmap__get(&writer->by_address, (uintptr_t)type) - 1;
}

static void type_writer__describe(const struct type_writer *writer, const struct type *type,
				  struct json out)
{
	struct json list = {};

	json__string(out, "kind", kind_names[type->kind]);
	json__string(out, "name", type->name);
	json__uint(out, "size", type->size);
	json__flag(out, "signed", type->is_signed);
	json__flag(out, "char", type->is_char);
	json__flag(out, "byte", type->is_byte);
	json__flag(out, "reference", type->is_reference);
	json__flag(out, "union", type->is_union);
	json__flag(out, "opaque", type__is_unshowable(type));
	if (type->kind == TYPE_ARRAY && type->target) {
		json__uint(out, "element", type_writer__known(writer, type->target));
		json__uint(out, "count", type->count);
	}
	if (type->view)
		view__write_json(type->view, writer, json__object(out, "view"));
	if (type->nr_members || type->nr_enumerators)
		list = json__array(out, type->nr_members ? "members" : "enumerators");
	array__for_each(member, type->members, type->nr_members) {
		struct json item = json__object(list, NULL);

		json__string(item, "name", member->name);
		json__uint(item, "type_id", type_writer__known(writer, member->type));
		json__uint(item, "bit_offset", member->bit_offset);
		if (member->bit_size)
			json__uint(item, "bit_size", member->bit_size);
		json__flag(item, "base", member->is_base);
		json__flag(item, "virtual", member->is_virtual);
	}
	array__for_each(enumerator, type->enumerators, type->nr_enumerators) {
		struct json item = json__object(list, NULL);

		json__string(item, "name", enumerator->name);
		json__hex(item, "value", enumerator->value);
	}
}

/* Each unit has its own copy of a type, so equal ones are told by their text. */
static struct error *type_writer__add(struct type_writer *writer, const struct type *type)
{
	SCOPED(json_doc) struct json_doc alone = {};
	const char *content;
	void *id;

	type_writer__describe(writer, type, json_doc__root(&alone, JSON_ONE_LINE));
	TRY(json_doc__end(&alone, &content));
	id = hashmap__get_string(&writer->by_content, content);
	if (!id) {
		TRY(vec__push(&writer->types, type));
		id = (void *)writer->types.len;
		content = arena__strdup(&writer->arena, content);
		TRY_ALLOC(content);
		TRY(hashmap__set_string(&writer->by_content, content, id));
	}
	return hashmap__set(&writer->by_address, (uintptr_t)type, id);
}

static struct error *type_writer__visit(struct type_writer *writer, const struct type *type,
					unsigned int depth)
{
	if (hashmap__get(&writer->by_address, (uintptr_t)type))
		return NULL;
	if (depth >= MAX_TYPE_DEPTH)
		return error__new(ERR_LIMIT, "a type nests more than %d deep", MAX_TYPE_DEPTH);
	if (type->kind == TYPE_ARRAY && type->target)
		TRY(type_writer__visit(writer, type->target, depth + 1));
	array__for_each(member, type->members, type->nr_members)
		TRY(type_writer__visit(writer, member->type, depth + 1));
	if (type->view && type->view->inner)
		TRY(type_writer__visit(writer, type->view->inner, depth + 1));
	for (size_t i = 0; type->view && i < type->view->nr_alternatives; i++) {
		if (type->view->alternatives[i].type)
			TRY(type_writer__visit(writer, type->view->alternatives[i].type,
					       depth + 1));
	}
	return type_writer__add(writer, type);
}

struct error *type_writer__id(struct type_writer *writer, const struct type *type, size_t *ret)
{
	TRY(type_writer__visit(writer, type, 0));
	*ret = type_writer__known(writer, type);
	return NULL;
}

void type_writer__write(const struct type_writer *writer, struct json list)
{
	vec__for_each(type, &writer->types)
		type_writer__describe(writer, *type, json__object(list, NULL));
}

void type_writer__cleanup(struct type_writer *writer)
{
	vec__cleanup(&writer->types);
	hashmap__cleanup(&writer->by_address);
	hashmap__cleanup(&writer->by_content);
	arena__cleanup(&writer->arena);
}

struct stored_type {
	struct type type;
	unsigned int depth;
	uint64_t nr_parts;
	bool has_choice; /* only one of its further parts is shown */
};

struct type *type_table__get(const struct type_table *table, const struct json_in *parent,
			     const char *key)
{
	struct json_in in = json_in__member(parent, key);
	uint64_t id = json_in__uint(&in, NULL, UINT64_MAX);

	if (id >= table->len)
		json_in__fail(&in, "names no type that comes before it");
	return json_in__failed(&in) ? NULL : &table->items[id].type;
}

struct type *type_table__get_part(const struct type_table *table, const struct json_in *in,
				  const char *key, struct stored_type *outer)
{
	struct type *type = type_table__get(table, in, key);
	const struct stored_type *part;

	if (!type)
		return NULL;
	part = container_of(type, struct stored_type, type);
	outer->depth = MAX(outer->depth, part->depth + 1);
	outer->nr_parts = outer->has_choice ? MAX(outer->nr_parts, part->nr_parts + 1) :
					      outer->nr_parts + part->nr_parts + 1;
	if (outer->depth >= MAX_TYPE_DEPTH || outer->nr_parts > MAX_TYPE_PARTS)
		json_in__fail(in, "makes its type too deep or too large");
	return type;
}

static void read_members(const struct type_table *table, const struct json_in *in,
			 struct stored_type *stored)
{
	struct json_in list = json_in__member(in, "members");
	struct type *type = &stored->type;

	type->nr_members = json_in__len(&list, MAX_TYPE_PARTS);
	type->members = json_in__alloc(in, type->nr_members, sizeof(*type->members));
	array__for_each(member, type->members, type->nr_members) {
		struct json_in item = json_in__item(&list, member - type->members);

		member->name = json_in__optional_string(&item, "name");
		member->type = type_table__get_part(table, &item, "type_id", stored);
		member->bit_offset = json_in__uint(&item, "bit_offset", INT64_MAX);
		member->bit_size = json_in__optional_uint(&item, "bit_size", 128);
		member->is_base = json_in__flag(&item, "base");
		member->is_virtual = json_in__flag(&item, "virtual");
	}
}

static void read_enumerators(const struct json_in *in, struct type *type)
{
	struct json_in list = json_in__member(in, "enumerators");

	type->nr_enumerators = json_in__len(&list, MAX_TYPE_PARTS);
	type->enumerators = json_in__alloc(in, type->nr_enumerators, sizeof(*type->enumerators));
	array__for_each(enumerator, type->enumerators, type->nr_enumerators) {
		struct json_in item = json_in__item(&list, enumerator - type->enumerators);

		enumerator->name = json_in__string(&item, "name");
		enumerator->value = json_in__hex(&item, "value");
	}
}

static void read_type(const struct type_table *table, const struct json_in *in,
		      struct stored_type *stored)
{
	struct type *type = &stored->type;

	type->kind = json_in__choice(in, "kind", kind_names, ARRAY_SIZE(kind_names));
	type->name = json_in__optional_string(in, "name") ?: "";
	type->size = json_in__uint(in, "size", INT64_MAX / 8);
	type->is_signed = json_in__flag(in, "signed");
	type->is_char = json_in__flag(in, "char");
	type->is_byte = json_in__flag(in, "byte");
	type->is_reference = json_in__flag(in, "reference");
	type->is_union = json_in__flag(in, "union");
	type->is_opaque = json_in__flag(in, "opaque");
	if (type->kind == TYPE_RECORD)
		read_members(table, in, stored);
	if (type->kind == TYPE_ENUM)
		read_enumerators(in, type);
	if (type->kind == TYPE_ARRAY) {
		type->target = type_table__get_part(table, in, "element", stored);
		type->count = json_in__uint(in, "count", UINT32_MAX);
	}
	stored->has_choice = json_in__has(in, "view");
	if (stored->has_choice)
		type->view = view__read_json(table, in, stored);
	if (!json_in__failed(in))
		type__measure(type);
	if (type->followed.size > MAX_FOLLOWED_SIZE || type->followed.nr_reads > MAX_FOLLOWED_READS)
		json_in__fail(in, "leads to more than a probe can read");
}

struct type_table type_table__read_json(const struct json_in *list)
{
	size_t len = json_in__len(list, MAX_TYPE_PARTS);
	struct type_table table = { json_in__alloc(list, len, sizeof(*table.items)), 0 };

	for (; table.len < len && !json_in__failed(list); table.len++) {
		struct json_in item = json_in__item(list, table.len);

		read_type(&table, &item, &table.items[table.len]);
	}
	return table;
}
