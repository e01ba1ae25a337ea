#include "dwarf/runtime-types.h"

#include "dso/symbols/symtab.h"
#include "dwarf/die.h"

struct runtime_search {
	struct addr_range descriptions;
	struct runtime_type_list *list;
};

static struct error *runtime_search__add(Dwarf_Die *die, void *data)
{
	struct runtime_search *search = data;
	struct runtime_type type = { .id = dwarf_dieoffset(die) };
	Dwarf_Attribute attribute;

	if (!dwarf_attr(die, DW_AT_go_runtime_type, &attribute) ||
	    dwarf_formaddr(&attribute, &type.addr.v) != 0 || !type.addr.v)
		return NULL;
	/* Older linkers give an address, and newer ones an offset. */
	if (!addr_range__contains(search->descriptions, type.addr))
		type.addr.v += search->descriptions.start.v;
	type.name = die_name(die);
	return type.name ? vec__push(search->list, type) : NULL;
}

struct error *debuginfo__list_runtime_types(struct debuginfo *debuginfo,
					    struct runtime_type_list *list)
{
	struct runtime_search search = { .list = list };
	SCOPED(vec) struct symbol_list bounds = {};
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	TRY(dso__symbols_named(debuginfo__dso(debuginfo), "runtime.types", &bounds));
	TRY(dso__symbols_named(debuginfo__dso(debuginfo), "runtime.etypes", &bounds));
	if (bounds.len != 2)
		return NULL;
	search.descriptions = (struct addr_range){ bounds.items[0].addr, bounds.items[1].addr };
	while (!dwarf_get_units(debuginfo__dwarf(debuginfo), unit, &unit, NULL, NULL, &root,
				NULL)) {
		/* The linker puts all types in one of the runtime's units. */
		if (die_is_named(&root, "runtime"))
			TRY(die_each_child(&root, runtime_search__add, &search));
	}
	return NULL;
}
