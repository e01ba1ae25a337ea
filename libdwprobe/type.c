/* Walking a value's type, and the view by which it is shown. */
#include "libdwprobe/internal.h"
#include "value/view.h"

static const struct type *type__import(const struct dwprobe_type *type)
{
	return (const struct type *)type;
}

static struct dwprobe_field field__export(struct field field)
{
	return (struct dwprobe_field){ field.bit_offset, field.bits };
}

static void view__describe(const struct view *view, struct dwprobe_type_info *info)
{
	static const enum dwprobe_view_kind kinds[] = {
		[VIEW_ONE] = DWPROBE_VIEW_ONE,	       [VIEW_SEQUENCE] = DWPROBE_VIEW_SEQUENCE,
		[VIEW_TEXT] = DWPROBE_VIEW_TEXT,       [VIEW_COUNT] = DWPROBE_VIEW_COUNT,
		[VIEW_TUPLE] = DWPROBE_VIEW_TUPLE,     [VIEW_CHOICE] = DWPROBE_VIEW_CHOICE,
		[VIEW_DYNAMIC] = DWPROBE_VIEW_DYNAMIC,
	};

	info->view = kinds[view->kind];
	info->inner = type__export(view->inner);
	info->pointer = field__export(view->pointer);
	info->offset = view->offset;
	info->length = field__export(view->length);
	info->length_is_end = view->length_is_end;
	info->fixed_length = view->fixed_length;
	info->tag = field__export(view->tag);
}

void dwprobe_type_get_info(const struct dwprobe_type *type, struct dwprobe_type_info *info,
			   size_t info_size)
{
	static const enum dwprobe_type_kind kinds[] = {
		[TYPE_VOID] = DWPROBE_TYPE_VOID,	 [TYPE_INT] = DWPROBE_TYPE_INT,
		[TYPE_BOOL] = DWPROBE_TYPE_BOOL,	 [TYPE_FLOAT] = DWPROBE_TYPE_FLOAT,
		[TYPE_ENUM] = DWPROBE_TYPE_ENUM,	 [TYPE_POINTER] = DWPROBE_TYPE_POINTER,
		[TYPE_ARRAY] = DWPROBE_TYPE_ARRAY,	 [TYPE_RECORD] = DWPROBE_TYPE_RECORD,
		[TYPE_FUNCTION] = DWPROBE_TYPE_FUNCTION,
	};
	const struct type *own = type__import(type);
	struct dwprobe_type_info ours = {
		.kind = kinds[own->kind],
		.name = own->name,
		.size = own->size,
		.is_signed = own->is_signed,
		.is_char = own->is_char,
		.is_union = own->is_union,
		.element = own->kind == TYPE_ARRAY ? type__export(own->target) : NULL,
		.count = own->count,
	};

	if (own->view)
		view__describe(own->view, &ours);
	abi__write_info(&ours, sizeof(ours), info, info_size);
}

static bool type__describe_part(const struct type *type, enum dwprobe_part_list list, size_t index,
				struct dwprobe_part_info *ret)
{
	if (list == DWPROBE_MEMBERS && index < type->nr_members) {
		const struct type_member *member = &type->members[index];

		*ret = (struct dwprobe_part_info){ member->name,
						   type__export(member->type),
						   { member->bit_offset, member->bit_size },
						   .is_virtual = member->is_virtual };
	} else if (list == DWPROBE_ENUMERATORS && index < type->nr_enumerators) {
		*ret = (struct dwprobe_part_info){ type->enumerators[index].name,
						   .value = type->enumerators[index].value };
	} else if (list == DWPROBE_ALTERNATIVES && type->view &&
		   index < type->view->nr_alternatives) {
		const struct alternative *choice = &type->view->alternatives[index];

		*ret = (struct dwprobe_part_info){ choice->name, type__export(choice->type),
						   .value = choice->tag,
						   .is_default = choice->is_default };
	} else {
		return false;
	}
	return true;
}

bool dwprobe_type_get_part(const struct dwprobe_type *type, enum dwprobe_part_list list,
			   size_t index, struct dwprobe_part_info *info, size_t info_size)
{
	struct dwprobe_part_info ours;

	if (!type__describe_part(type__import(type), list, index, &ours))
		return false;
	abi__write_info(&ours, sizeof(ours), info, info_size);
	return true;
}
