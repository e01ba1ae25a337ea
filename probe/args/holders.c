#include "probe/args/holders.h"

#include "probe/args/lookup.h"

/* False unless the variable is all of a register, or lies at a fixed distance from one. */
static bool holder__place(struct holder *holder, const struct location *location)
{
	const struct expr *base = location->expr;

	if (!base || location->is_on_entry ||
	    (location->kind != LOC_VALUE && location->kind != LOC_MEMORY))
		return false;
	holder->is_in_memory = location->kind == LOC_MEMORY;
	if (holder->is_in_memory)
		base = expr__split_offset(base, &holder->offset);
	else if (base->kind == EXPR_BITS && !base->bits.offset &&
		 base->bits.width >= holder->type->size * 8)
		base = base->bits.from;
	holder->reg = base->reg;
	return base->kind == EXPR_REG;
}

static struct error *place__list_holders(const struct place *place, struct holder_list *list)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(lookup) struct lookup lookup = lookup__at(place, &arena);
	SCOPED(vec) struct string_list names = {};

	TRY(lookup__names(&lookup, SET_LOCALS, &names));
	vec__for_each(name, &names) {
		struct holder holder = { .name = *name, .instance = place->instance };
		struct parameter found;
		Dwarf_Die global;

		TRY(lookup__find(&lookup, *name, &found, &global));
		holder.type = found.type;
		if (found.name && holder__place(&holder, &found.location))
			TRY(vec__push(list, holder));
	}
	return NULL;
}

struct error *body__list_holders(struct body *body, const struct insn *insn,
				 struct holder_list *list)
{
	struct instance *instance;
	struct place place;

	if (!body->instance)
		return NULL;
	TRY(body__read_lines(body));
	TRY(body__holder(body, insn, &instance));
	for (; instance; instance = instance->caller) {
		TRY(place__init_at_insn(&place, body, instance, ROLE_LINE, insn, insn));
		TRY(place__list_holders(&place, list));
	}
	return NULL;
}
