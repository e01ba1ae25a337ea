/* Go's strings, slices, maps and interfaces. */
#include "dso/symbols/symtab.h"
#include "lib/path.h"
#include "value/basic-type.h"
#include "value/lang/internal.h"

/* Of reflect.Kind, which the debuginfo repeats. */
enum go_kind {
	GO_SLICE = 23,
	GO_STRING = 24,
};

/* Past this many, the types that an interface can hold are shown by name and address alone. */
#define MAX_LAYOUTS 512
#define ITAB_TYPE_OFFSET 8

static struct error *sequence__find_view(struct type *type, struct arena *arena)
{
	struct view view = { .kind = type->go_kind == GO_STRING ? VIEW_TEXT : VIEW_SEQUENCE };
	struct part start, length;

	TRY(type__part(type, "str array", &start) ?: type__part(type, "len", &length));
	view.pointer = part__pointer(start);
	view.length = part__integer(length);
	if (!view.pointer.bits || !view.length.bits)
		return NULL;
	TRY(type__fill(start.type));
	view.inner = start.type->target;
	return type__set_view(type, view, arena);
}

/* No type of a program can have such a name. Go 1.24 changed its maps. */
static struct error *map__find_view(struct type *type, struct arena *arena)
{
	const char *name = type->target->own_name ?: "";
	struct part count;
	struct view view;

	if (!starts_with(name, "hash<") && !starts_with(name, "map<"))
		return NULL;
	TRY(type__part(type->target, "count used", &count));
	view = part__view(count);
	view.kind = VIEW_COUNT;
	view.pointer = (struct field){ 0, WORD_BITS };
	return part__integer(count).bits ? type__set_view(type, view, arena) : NULL;
}

/* The linker keeps a table for each type that the program converts to an interface. */
static struct error *dso__lists_itab(struct dso *dso, const char *type, const char *interface,
				     bool *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};

	for (const char *sign = ".:"; *sign && !symbols.len; sign++) {
		SCOPED(strbuf) struct strbuf name = {};

		strbuf__printf(&name, "go%citab.%s,%s", *sign, type, interface);
		TRY(strbuf__check(&name) ?: dso__symbols_named(dso, name.text, &symbols));
	}
	*ret = symbols.len;
	return NULL;
}

/* An empty interface can hold anything, so it gets the basic types and the program's own. */
static bool is_usual_in_any(const char *name)
{
	name += strspn(name, "*[]");
	return starts_with(name, "main.") || !name[strcspn(name, ".( {[")];
}

/* What is one pointer lies in the interface itself. Of a pointer, what it points at is shown. */
static struct error *interface__hold(struct type *interface, struct type *held, struct field data,
				     struct arena *arena, struct type **ret)
{
	struct view view = { VIEW_ONE, held, .pointer = data };
	struct part pointer = {};

	TRY(type__find_view(held));
	if (held->size == sizeof(uint64_t))
		TRY(part__only_pointer((struct part){ .type = held }, &pointer));
	if (held->kind == TYPE_FUNCTION)
		view = (struct view){ VIEW_ONE, pointer_type(arena, held),
				      .offset = data.bit_offset / 8 };
	else if (held->kind == TYPE_POINTER && *held->name == '*')
		view.inner = held->target;
	else if (pointer.type)
		view = (struct view){ VIEW_ONE, held, .offset = data.bit_offset / 8 };
	TRY_ALLOC(view.inner);
	return type__of_view(interface, view, arena, ret);
}

/* An enum of all the types that have a description at run time. */
static struct error *runtime_types__as_enum(struct type_source *source,
					    const struct runtime_type_list *types)
{
	struct type *names = arena__new(source->arena, struct type);

	TRY_ALLOC(names);
	*names = (struct type){ TYPE_ENUM, "type", sizeof(uint64_t), .nr_enumerators = types->len };
	TRY_ALLOC(names->enumerators = arena__array(source->arena, struct enumerator, types->len));
	for (size_t i = 0; i < types->len; i++)
		names->enumerators[i] =
			(struct enumerator){ types->items[i].name, types->items[i].addr.v };
	source->runtime_names = names;
	return NULL;
}

static struct error *interface__find_view(struct type *type, struct arena *arena)
{
	SCOPED(vec) VEC(struct alternative) alternatives = {};
	bool is_empty = type__is_called(type, "runtime.eface");
	struct view view = { VIEW_DYNAMIC, .offset = is_empty ? 0 : ITAB_TYPE_OFFSET };
	struct type_source *source = type->source;
	const struct runtime_type_list *types;
	struct part tag, data;

	TRY(type__part(type, "_type tab", &tag) ?: type__part(type, "data", &data));
	view.tag = part__pointer(tag);
	view.pointer = part__pointer(data);
	if (!view.tag.bits || !view.pointer.bits)
		return NULL;
	TRY(source->runtime_types(source, &types));
	if (!source->runtime_names)
		TRY(runtime_types__as_enum(source, types));
	TRY(vec__push(&alternatives, (struct alternative){ .name = "nil" }));
	vec__for_each(known, types) {
		struct alternative next = { known->name, .tag = known->addr.v };
		bool is_likely = is_empty && is_usual_in_any(known->name);
		struct type *held;

		if (!is_empty)
			TRY(dso__lists_itab(source->dso, known->name, type->name, &is_likely));
		if (!is_likely || alternatives.len > MAX_LAYOUTS)
			continue;
		TRY(source->runtime_type(source, known, &held));
		TRY(interface__hold(type, held, view.pointer, arena, &next.type));
		TRY(vec__push(&alternatives, next));
	}
	view.inner = source->runtime_names;
	view.nr_alternatives = alternatives.len;
	TRY_ALLOC(view.alternatives = arena__copy_vec(arena, &alternatives));
	return type__set_view(type, view, arena);
}

static struct error *find_view(struct type *type, struct arena *arena)
{
	if (type->kind == TYPE_POINTER)
		return map__find_view(type, arena);
	if (type->go_kind == GO_STRING || type->go_kind == GO_SLICE)
		return sequence__find_view(type, arena);
	if (type__is_called(type, "runtime.iface") || type__is_called(type, "runtime.eface"))
		return interface__find_view(type, arena);
	return NULL;
}

const struct language go_language = {
	.find_view = find_view,
	.locate_result = go__locate_result,
	.locate_parameter = go__locate_parameter,
	.mend_location = go__mend_location,
	.dot_follows_pointers = true,
};
