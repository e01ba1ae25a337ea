#include "probe/body/own-lines.h"

bool copy__is_made_of(const struct instance *copy, const struct instance *inner)
{
	/* gcc gives the call of a part the position of the function's own declaration. */
	while (inner != copy && inner->caller && inner->call_line == inner->decl_line &&
	       instance__same_function(inner, copy))
		inner = inner->caller;
	return inner == copy;
}

struct instance *copy__whole(struct instance *inner)
{
	while (inner->caller && copy__is_made_of(inner->caller, inner))
		inner = inner->caller;
	return inner;
}

struct error *copy__line_at(struct body *body, struct instance *copy, struct elf_addr addr,
			    struct source_frame *ret)
{
	const struct line_row *row = body__row_at(body, addr);
	struct instance *owner = NULL;

	*ret = (struct source_frame){};
	if (!copy)
		return NULL;
	if (row && row->line)
		TRY(body__owner(body, row, &owner));
	if (owner) {
		*ret = (struct source_frame){ .line = row->line, .column = row->column };
		TRY(unit__file(copy->unit, row->file, &ret->file));
	} else {
		TRY(instance__at(body->instance, addr, &owner));
	}
	for (; owner && !copy__is_made_of(copy, owner); owner = owner->caller)
		*ret = (struct source_frame){ .file = owner->call_file,
					      .line = owner->call_line,
					      .column = owner->call_column };
	if (owner)
		ret->function = copy->name;
	else
		*ret = (struct source_frame){};
	return NULL;
}
