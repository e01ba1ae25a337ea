/* The types of libstdc++, whose members start with _M_, and of libc++. */
#include "value/basic-type.h"
#include "value/lang/internal.h"

#define MAX_ALTERNATIVES 256

struct layout;

/* Leaves @ret without an inner type or alternatives if the members are not as expected. */
typedef struct error *view_maker(const struct layout *layout, struct type *type,
				 struct arena *arena, struct view *ret);

struct layout {
	const char *name;
	view_maker *make;
	const char *first, *second; /* see part__find() */
};

/* From a pointer, and a length or an end. */
static struct error *sequence__of(struct part start, struct part extent, struct view *ret)
{
	struct field end = part__pointer(extent);

	*ret = (struct view){ VIEW_SEQUENCE, .pointer = part__pointer(start),
			      .length = end.bits ? end : part__integer(extent),
			      .length_is_end = end.bits };
	if (!ret->pointer.bits)
		return NULL;
	TRY(type__fill(start.type) ?: type__fill(start.type->target));
	ret->inner = start.type->target->size ? start.type->target : NULL;
	return NULL;
}

static struct error *make_sequence(const struct layout *layout, struct type *type,
				   struct arena *arena UNUSED, struct view *ret)
{
	struct part start, extent;

	TRY(type__part(type, layout->first, &start) ?: type__part(type, layout->second, &extent));
	TRY(sequence__of(start, extent, ret));
	ret->inner = ret->length.bits ? ret->inner : NULL;
	return NULL;
}

/* One of a fixed length has that only in its type. */
static struct error *make_span(const struct layout *layout, struct type *type,
			       struct arena *arena UNUSED, struct view *ret)
{
	struct part start, extent;

	TRY(type__part(type, layout->first, &start) ?: type__part(type, layout->second, &extent));
	TRY(sequence__of(start, extent, ret));
	if (ret->length.bits)
		return NULL;
	ret->fixed_length = type->number_argument;
	if (!ret->fixed_length || ret->fixed_length > INT32_MAX)
		ret->inner = NULL;
	return NULL;
}

/* Wide characters are shown as the numbers that they are. */
static struct view view__as_text(struct view view)
{
	view.kind = view.inner && view.inner->size == 1 ? VIEW_TEXT : view.kind;
	return view;
}

static struct error *make_text(const struct layout *layout, struct type *type, struct arena *arena,
			       struct view *ret)
{
	TRY(make_sequence(layout, type, arena, ret));
	*ret = view__as_text(*ret);
	return NULL;
}

static struct error *array__view(struct part array, struct view *ret)
{
	*ret = (struct view){ VIEW_SEQUENCE, .offset = array.bit_offset / 8 };
	if (!array.type || array.type->kind != TYPE_ARRAY)
		return NULL;
	TRY(type__fill(array.type));
	ret->inner = array.type->target;
	ret->fixed_length = array.type->count;
	return NULL;
}

static struct error *make_array(const struct layout *layout, struct type *type,
				struct arena *arena UNUSED, struct view *ret)
{
	struct part array;

	return type__part(type, layout->first, &array) ?: array__view(array, ret);
}

/* By a flag. Either view may be NULL, for nothing. */
static struct error *choice__of_two(struct type *type, struct field flag,
				    const struct view *if_clear, const struct view *if_set,
				    struct arena *arena, struct view *ret)
{
	const struct view *views[] = { if_clear, if_set };

	*ret = (struct view){ VIEW_CHOICE, .tag = flag, .nr_alternatives = ARRAY_SIZE(views) };
	TRY_ALLOC(ret->alternatives = arena__array(arena, struct alternative, ARRAY_SIZE(views)));
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		ret->alternatives[i].tag = i;
		if (views[i])
			TRY(type__of_view(type, *views[i], arena, &ret->alternatives[i].type));
	}
	return NULL;
}

/* libc++ keeps short text in the object, with a byte for its length and for a flag. */
static struct error *make_packed_string(const struct layout *layout, struct type *type,
					struct arena *arena, struct view *ret)
{
	struct part both, data, size, short_data, short_size, is_long;
	struct view far, near;

	TRY(type__part(type, layout->first, &both));
	TRY(part__find(both, "__l.__data_", &data) ?: part__find(both, "__l.__size_", &size));
	TRY(part__find(both, "__s.__data_", &short_data));
	TRY(part__find(both, "__s.__size_", &short_size));
	TRY(part__find(both, "__s.__is_long_", &is_long));
	TRY(sequence__of(data, size, &far) ?: array__view(short_data, &near));
	near.length = part__integer(short_size);
	if (!far.inner || !far.length.bits || !near.inner || !near.length.bits)
		return NULL;
	/* Before version 15 the flag had no member: it is the bit nearest to the object's edge. */
	if (!is_long.type) {
		bool is_first = !short_size.bit_offset;

		is_long = (struct part){ short_size.type,
					 short_size.bit_offset + (is_first ? 0 : 7), 1 };
		near.length = (struct field){ short_size.bit_offset + is_first, 7 };
	}
	near = view__as_text(near);
	far = view__as_text(far);
	return choice__of_two(type, part__integer(is_long), &near, &far, arena, ret);
}

static struct error *make_optional(const struct layout *layout, struct type *type,
				   struct arena *arena, struct view *ret)
{
	struct part value, flag;
	struct view engaged;

	TRY(type__part(type, layout->first, &value) ?: type__part(type, layout->second, &flag));
	if (!value.type || !part__integer(flag).bits)
		return NULL;
	engaged = part__view(value);
	TRY(choice__of_two(type, part__integer(flag), NULL, &engaged, arena, ret));
	ret->is_smart_pointer = true;
	return NULL;
}

/* Its alternatives are a chain of unions, each of one and the rest. */
static struct error *make_variant(const struct layout *layout, struct type *type,
				  struct arena *arena, struct view *ret)
{
	SCOPED(vec) VEC(struct alternative) alternatives = {};
	struct part rest, index, value;

	TRY(type__part(type, layout->first, &rest) ?: type__part(type, layout->second, &index));
	while (alternatives.len < MAX_ALTERNATIVES) {
		struct alternative next = { .tag = alternatives.len };

		TRY(part__find(rest, "_M_first._M_storage __head.__value", &value));
		if (!value.type)
			break;
		if (type__is_called(value.type, "__aligned_membuf")) {
			TRY(type__fill(value.type));
			value.type = value.type->type_argument;
		}
		if (!value.type)
			return NULL;
		TRY_ALLOC(next.name = arena__printf(arena, "%zu", alternatives.len));
		TRY(type__of_view(type, part__view(value), arena, &next.type));
		next.type->view->is_smart_pointer = true;
		TRY(vec__push(&alternatives, next) ?: part__find(rest, "_M_rest __tail", &rest));
	}
	if (!part__integer(index).bits)
		return NULL;
	*ret = (struct view){ VIEW_CHOICE, .tag = part__integer(index),
			      .nr_alternatives = alternatives.len };
	TRY_ALLOC(ret->alternatives = arena__copy_vec(arena, &alternatives));
	return NULL;
}

static struct error *make_wrapper(const struct layout *layout, struct type *type,
				  struct arena *arena UNUSED, struct view *ret)
{
	struct part inner;

	TRY(type__part(type, layout->first, &inner));
	*ret = part__view(inner);
	return NULL;
}

/* It is shown as the pointer that it holds, as any other pointer is. */
static struct error *make_smart_pointer(const struct layout *layout, struct type *type,
					struct arena *arena, struct view *ret)
{
	TRY(make_wrapper(layout, type, arena, ret));
	ret->inner = ret->inner && ret->inner->kind == TYPE_POINTER ? ret->inner : NULL;
	ret->is_smart_pointer = true;
	return NULL;
}

static struct error *make_count(const struct layout *layout, struct type *type, struct arena *arena,
				struct view *ret)
{
	TRY(make_wrapper(layout, type, arena, ret));
	ret->inner = ret->inner && ret->inner->kind == TYPE_INT ? ret->inner : NULL;
	ret->kind = VIEW_COUNT;
	return NULL;
}

#define TREE_SIZE "_M_t._M_impl._M_node_count __tree_.__size_ __tree_.__pair3_.__value_"
#define TABLE_SIZE "_M_h._M_element_count __table_.__size_ __table_.__p2_.__value_"

static const struct layout layouts[] = {
	{ "basic_string", make_text, "_M_dataplus._M_p", "_M_string_length" },
	{ "basic_string", make_packed_string, "__rep_ __r_.__value_", NULL },
	{ "basic_string_view", make_text, "_M_str __data_ __data", "_M_len __size_ __size" },
	{ "vector", make_sequence, "_M_impl._M_start __begin_", "_M_impl._M_finish __end_" },
	{ "span", make_span, "_M_ptr __data_ __data", "_M_extent._M_extent_value __size_ __size" },
	{ "array", make_array, "_M_elems __elems_", NULL },
	{ "optional", make_optional, "_M_payload._M_payload._M_value _M_payload._M_payload __val_",
	  "_M_payload._M_engaged __engaged_" },
	{ "variant", make_variant, "_M_u __impl_.__data __impl.__data",
	  "_M_index __impl_.__index __impl.__index" },
	{ "atomic", make_wrapper, "_M_i _M_base._M_i _M_b._M_p _M_fp __a_.__a_value", NULL },
	{ "unique_ptr", make_smart_pointer, "_M_t._M_t._M_head_impl __ptr_.__value_ __ptr_", NULL },
	{ "shared_ptr", make_smart_pointer, "_M_ptr __ptr_", NULL },
	{ "list", make_count, "_M_impl._M_node._M_size __size_alloc_.__value_ __size_", NULL },
	{ "map", make_count, TREE_SIZE, NULL },
	{ "multimap", make_count, TREE_SIZE, NULL },
	{ "set", make_count, TREE_SIZE, NULL },
	{ "multiset", make_count, TREE_SIZE, NULL },
	{ "unordered_map", make_count, TABLE_SIZE, NULL },
	{ "unordered_multimap", make_count, TABLE_SIZE, NULL },
	{ "unordered_set", make_count, TABLE_SIZE, NULL },
	{ "unordered_multiset", make_count, TABLE_SIZE, NULL },
};

/* A reference reads as what it refers to. */
static struct error *reference__find_view(struct type *type, struct arena *arena)
{
	struct view view = { VIEW_ONE, type->target, .pointer = { 0, WORD_BITS } };

	TRY(type__find_view(type->target));
	view.is_borrowed = view.is_smart_pointer = true;
	return type->target->view ? type__set_view(type, view, arena) : NULL;
}

static struct error *find_view(struct type *type, struct arena *arena)
{
	if (type->is_reference)
		return reference__find_view(type, arena);
	array__for_each(layout, layouts, type->kind == TYPE_RECORD ? ARRAY_SIZE(layouts) : 0) {
		struct view view = {};

		if (!type__is_called(type, layout->name) || !type__is_from(type, "std"))
			continue;
		TRY(layout->make(layout, type, arena, &view));
		if (view.inner || view.nr_alternatives)
			return type__set_view(type, view, arena);
	}
	return NULL;
}

const struct language cplusplus_language = {
	.find_view = find_view,
	.locate_result = c__locate_result,
	.locate_parameter = c__locate_parameter,
};
