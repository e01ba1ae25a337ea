/* The views of a stored plan's types. */
#include "value/view.h"

#include "probe/stored/json/internal.h"

#define MAX_ALTERNATIVES 65536

static const char *const kind_names[] = {
	[VIEW_ONE] = "one",	    [VIEW_SEQUENCE] = "sequence", [VIEW_TEXT] = "text",
	[VIEW_COUNT] = "count",	    [VIEW_TUPLE] = "tuple",	  [VIEW_CHOICE] = "choice",
	[VIEW_DYNAMIC] = "dynamic",
};

static void field__write_json(struct field field, struct json parent, const char *key)
{
	struct json out;

	if (!field.bits)
		return;
	out = json__object(parent, key);
	json__uint(out, "bit_offset", field.bit_offset);
	json__uint(out, "bit_size", field.bits);
}

void view__write_json(const struct view *view, const struct type_writer *writer, struct json out)
{
	struct json list = {};

	json__string(out, "kind", kind_names[view->kind]);
	if (view->inner)
		json__uint(out, "type_id", type_writer__known(writer, view->inner));
	field__write_json(view->pointer, out, "pointer");
	json__uint(out, "offset", view->offset);
	field__write_json(view->length, out, "length");
	json__flag(out, "length_is_end", view->length_is_end);
	if (view->fixed_length)
		json__uint(out, "fixed_length", view->fixed_length);
	json__uint(out, "capacity", view->capacity);
	field__write_json(view->tag, out, "tag");
	if (view->nr_alternatives)
		list = json__array(out, "alternatives");
	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		struct json item = json__object(list, NULL);

		json__optional_string(item, "name", alternative->name);
		if (!alternative->is_default)
			json__hex(item, "tag", alternative->tag);
		if (alternative->type)
			json__uint(item, "type_id", type_writer__known(writer, alternative->type));
	}
}

static struct field field__read_json(const struct json_in *parent, const char *key)
{
	struct json_in in = json_in__member(parent, key);
	struct field field = {};

	if (in.node) {
		field.bit_offset = json_in__uint(&in, "bit_offset", PLAN_MAX_OBJECT_SIZE * 8UL);
		field.bits = json_in__uint(&in, "bit_size", 64 - field.bit_offset % 8);
	}
	return field;
}

static void read_alternatives(const struct type_table *table, const struct json_in *in,
			      struct stored_type *outer, struct view *view)
{
	struct json_in list = json_in__member(in, "alternatives");

	view->nr_alternatives = json_in__len(&list, MAX_ALTERNATIVES);
	view->alternatives = json_in__alloc(in, view->nr_alternatives, sizeof(*view->alternatives));
	array__for_each(alternative, view->alternatives, view->nr_alternatives) {
		struct json_in item = json_in__item(&list, alternative - view->alternatives);

		alternative->name = json_in__optional_string(&item, "name");
		alternative->is_default = !json_in__has(&item, "tag");
		if (!alternative->is_default)
			alternative->tag = json_in__hex(&item, "tag");
		if (json_in__has(&item, "type_id"))
			alternative->type = type_table__get_part(table, &item, "type_id", outer);
	}
}

struct view *view__read_json(const struct type_table *table, const struct json_in *parent,
			     struct stored_type *outer)
{
	struct json_in in = json_in__member(parent, "view");
	struct view *view = json_in__alloc(parent, 1, sizeof(*view));

	if (!view)
		return NULL;
	view->kind = json_in__choice(&in, "kind", kind_names, ARRAY_SIZE(kind_names));
	if (view->kind != VIEW_TUPLE && view->kind != VIEW_CHOICE)
		view->inner = type_table__get_part(table, &in, "type_id", outer);
	if (view->inner)
		view->pointer = field__read_json(&in, "pointer");
	view->offset = json_in__uint(&in, "offset", INT32_MAX);
	view->length = field__read_json(&in, "length");
	view->length_is_end = json_in__flag(&in, "length_is_end");
	view->fixed_length = json_in__optional_uint(&in, "fixed_length", INT32_MAX);
	view->capacity = json_in__uint(&in, "capacity", PLAN_MAX_OBJECT_SIZE);
	view->tag = field__read_json(&in, "tag");
	if (view__is_choice(view))
		read_alternatives(table, &in, outer, view);
	return view;
}
