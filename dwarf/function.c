#include "dwarf/function.h"

#include <string.h>

static enum die_step match_definition(Dwarf_Die *die, void *symbol)
{
	if (dwarf_tag(die) != DW_TAG_subprogram)
		return dwarf_tag(die) == DW_TAG_namespace ? DIE_ENTER : DIE_SKIP;
	if (dwarf_hasattr(die, DW_AT_declaration))
		return DIE_SKIP;
	return strcmp(die_linkage_name(die) ?: die_name(die) ?: "", symbol) ? DIE_SKIP : DIE_MATCH;
}

struct error *die_find_function(Dwarf_Die *unit, const char *symbol, Dwarf_Die *ret, bool *found)
{
	return die_find_child(unit, match_definition, (void *)symbol, ret, found);
}

bool die_was_inlined(Dwarf_Die *function)
{
	uint64_t how = die_number(function, DW_AT_inline, DW_INL_not_inlined);

	return how == DW_INL_inlined || how == DW_INL_declared_inlined;
}
