#include "dwarf/call-site.h"

struct call_search {
	const Dwarf_Die *callee;
	struct addr_list *returns;
	struct error *err;
};

static struct error *call_search__consider(struct call_search *search, Dwarf_Die *call,
					   unsigned int origin, unsigned int return_pc)
{
	Dwarf_Attribute attribute;
	struct elf_addr addr;
	Dwarf_Die callee;

	if (!dwarf_formref_die(dwarf_attr(call, origin, &attribute), &callee))
		return NULL;
	callee = die_origin(&callee);
	if (!die_equal(&callee, search->callee) ||
	    dwarf_formaddr(dwarf_attr(call, return_pc, &attribute), &addr.v))
		return NULL;
	return vec__push(search->returns, addr);
}

static enum die_step collect_call(Dwarf_Die *die, void *data)
{
	struct call_search *search = data;

	switch (dwarf_tag(die)) {
	case DW_TAG_call_site:
		search->err =
			call_search__consider(search, die, DW_AT_call_origin, DW_AT_call_return_pc);
		break;
	case DW_TAG_GNU_call_site:
		search->err =
			call_search__consider(search, die, DW_AT_abstract_origin, DW_AT_low_pc);
		break;
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
		return DIE_ENTER;
	default:
		break;
	}
	return search->err ? DIE_MATCH : DIE_SKIP;
}

struct error *instance__find_callers(struct instance *callee, struct addr_list *returns)
{
	struct call_search search = { &callee->origin, returns, NULL };

	return die_find_child(&callee->unit->die, collect_call, &search, NULL, NULL) ?: search.err;
}

bool instance__describes_calls(struct instance *body)
{
	return dwarf_hasattr(&body->scope.die, DW_AT_call_all_calls) ||
	       dwarf_hasattr(&body->scope.die, DW_AT_GNU_all_call_sites);
}
