/* Rust's slices, tuples and enums, and the types of its standard library. */
#include <ctype.h>

#include "lib/path.h"
#include "value/basic-type.h"
#include "value/format.h"
#include "value/lang/internal.h"

#define LIBRARY "core alloc std"
#define TUPLE_PREFIX "__"

static bool is_boxed(const char *name)
{
	return starts_with(name, "alloc::boxed::Box<") || starts_with(name, "Box<");
}

/*
 * What a pointer's name says that it points at: "str, Global>" for a box, and "[u8]" for "&[u8]".
 */
static const char *pointee_name(const char *name)
{
	if (*name != '&')
		return strchr(name, '<') ? strchr(name, '<') + 1 : "";
	return name + strlen(starts_with(name, "&mut ") ? "&mut " : "&");
}

/* VIEW_ONE for what has a size of its own. */
static enum view_kind pointee_kind(const char *name)
{
	static const char *const texts[] = { "str", "std::path::Path", "std::ffi::os_str::OsStr" };

	name = pointee_name(name);
	array__for_each(text, texts, ARRAY_SIZE(texts)) {
		if (starts_with(name, *text) && strchr(",>", name[strlen(*text)]))
			return VIEW_TEXT;
	}
	return *name == '[' ? VIEW_SEQUENCE : VIEW_ONE;
}

/* @pointer has a length beside its address. @member is where the elements lie, or NULL. */
static struct error *wide_pointer__view(struct part pointer, enum view_kind kind,
					const char *member, struct view *ret)
{
	struct part start, length, first = {};

	TRY(part__find(pointer, "data_ptr", &start) ?: part__find(pointer, "length", &length));
	*ret = (struct view){ kind, .pointer = part__pointer(start),
			      .length = part__integer(length) };
	if (kind == VIEW_ONE || !ret->pointer.bits || !ret->length.bits)
		return NULL;
	TRY(type__fill(start.type));
	first.type = start.type->target;
	if (member)
		TRY(part__find(first, member, &first));
	ret->offset = first.bit_offset / 8;
	ret->inner = first.type && kind == VIEW_TEXT ? integer_type(1, false) : first.type;
	return NULL;
}

/* Rc and Arc keep their counts before the value. */
static struct error *counted__view(struct type *type, const char *member, struct view *ret)
{
	struct part pointer, value;

	TRY(type__part(type, "ptr.pointer", &pointer));
	if (!part__pointer(pointer).bits)
		return wide_pointer__view(pointer, pointee_kind(type->own_name), member, ret);
	/* Old versions describe a wide pointer as a plain one. */
	if (type->size != sizeof(uint64_t))
		return NULL;
	TRY(type__fill(pointer.type) ?: type__part(pointer.type->target, member, &value));
	*ret = part__view(value);
	ret->pointer = part__pointer(pointer);
	ret->is_smart_pointer = true;
	return NULL;
}

/* Its pointer has lost its type in newer versions. */
static struct error *vec__view(struct part vec, enum view_kind kind, struct view *ret)
{
	struct part start, length;

	TRY(part__find(vec, "buf", &start) ?: part__only_pointer(start, &start));
	TRY(part__find(vec, "len", &length));
	*ret = (struct view){ kind, .pointer = part__pointer(start),
			      .length = part__integer(length) };
	ret->inner = ret->pointer.bits && ret->length.bits ? vec.type->type_argument : NULL;
	return NULL;
}

static const struct layout {
	const char *name;
	enum view_kind kind;
	const char *paths; /* to the Vec, the length, or what it wraps; see part__find() */
} layouts[] = {
	{ "Vec", VIEW_SEQUENCE, NULL },
	{ "String", VIEW_TEXT, "vec" },
	{ "OsString", VIEW_TEXT, "inner.inner" },
	{ "PathBuf", VIEW_TEXT, "inner.inner.inner" },
	{ "HashMap", VIEW_COUNT, "base.table.table.items base.table.items" },
	{ "HashSet", VIEW_COUNT, "base.map.table.table.items map.base.table.items" },
	{ "BTreeMap", VIEW_COUNT, "length" },
	{ "BTreeSet", VIEW_COUNT, "map.length" },
	{ "Cell", VIEW_ONE, "value.value" },
	{ "RefCell", VIEW_ONE, "value.value" },
	{ "Mutex", VIEW_ONE, "data.value" },
	{ "RwLock", VIEW_ONE, "data.value" },
	{ "Pin", VIEW_ONE, "pointer __pointer" },
};

static struct error *library_type__view(struct type *type, struct view *ret)
{
	struct part part = { .type = type };

	if (type__is_called(type, "Rc") || type__is_called(type, "Arc"))
		return type__is_from(type, LIBRARY) ? counted__view(type, "value data", ret) : NULL;
	array__for_each(layout, layouts, ARRAY_SIZE(layouts)) {
		if (!type__is_called(type, layout->name) || !type__is_from(type, LIBRARY))
			continue;
		if (layout->paths)
			TRY(type__part(type, layout->paths, &part));
		if (layout->kind == VIEW_SEQUENCE || layout->kind == VIEW_TEXT)
			return vec__view(part, layout->kind, ret);
		*ret = part__view(part);
		ret->kind = layout->kind;
		ret->is_smart_pointer = layout->kind == VIEW_ONE;
	}
	return NULL;
}

static bool type__is_tuple(const struct type *type)
{
	array__for_each(member, type->members, type->nr_members) {
		if (!member->name || !starts_with(member->name, TUPLE_PREFIX) ||
		    !isdigit((unsigned char)member->name[strlen(TUPLE_PREFIX)]))
			return false;
	}
	return type->nr_members;
}

/* As in serde, a tuple struct of one member stands for that member. */
static struct view tuple__view(const struct type *type)
{
	if (type->nr_members > 1 || *type->own_name == '(')
		return (struct view){ .kind = VIEW_TUPLE };
	return part__view((struct part){ type->members->type, type->members->bit_offset, 0 });
}

static struct error *enum__find_view(struct type *type, struct arena *arena)
{
	struct view view = { VIEW_CHOICE, .tag = { 0, type->size * 8 },
			     .nr_alternatives = type->nr_enumerators };

	if (!is_integer_size(type->size))
		return NULL;
	TRY_ALLOC(view.alternatives =
			  arena__array(arena, struct alternative, type->nr_enumerators));
	for (size_t i = 0; i < type->nr_enumerators; i++)
		view.alternatives[i] =
			(struct alternative){ type->enumerators[i].name,
					      .tag = low_bits(type->enumerators[i].value,
							      view.tag.bits) };
	return type__set_view(type, view, arena);
}

static struct error *variants__find_view(struct type *type)
{
	array__for_each(variant, type->variants->alternatives, type->variants->nr_alternatives) {
		TRY(type__fill(variant->type));
		variant->type = variant->type->nr_members ? variant->type : NULL;
	}
	type->view = type->variants;
	return NULL;
}

/* A reference stays an address unless it leads to something that has a view. */
static struct error *pointer__find_view(struct type *type, struct arena *arena)
{
	struct view view = { VIEW_ONE, type->target, .pointer = { 0, WORD_BITS },
			     .is_smart_pointer = true, .is_borrowed = *type->own_name == '&' };

	if (view.is_borrowed)
		TRY(type__find_view(type->target));
	return (view.is_borrowed ?
			type->target->view != NULL :
			is_boxed(type->own_name) && pointee_kind(type->own_name) != VIEW_TEXT) ?
		       type__set_view(type, view, arena) :
		       NULL;
}

static struct error *find_view(struct type *type, struct arena *arena)
{
	struct view view = {};

	if (!type->own_name)
		return NULL;
	if (type->kind == TYPE_POINTER)
		return pointer__find_view(type, arena);
	if (type->kind == TYPE_ENUM)
		return enum__find_view(type, arena);
	if (type->variants)
		return variants__find_view(type);
	if (!strcmp(type->own_name, "()"))
		return type__set_view(type, (struct view){ .kind = VIEW_TUPLE }, arena);
	if (type__is_tuple(type))
		return type__set_view(type, tuple__view(type), arena);
	if (*type->own_name == '&' || is_boxed(type->own_name))
		TRY(wide_pointer__view((struct part){ .type = type }, pointee_kind(type->own_name),
				       NULL, &view));
	else
		TRY(library_type__view(type, &view));
	return view.inner ? type__set_view(type, view, arena) : NULL;
}

const struct language rust_language = {
	.find_view = find_view,
	.locate_result = rust__locate_result,
	.tuple_prefix = TUPLE_PREFIX,
	.dot_follows_pointers = true,
};
