#include "dwarf/declaration.h"

#include <string.h>

#include "lib/strbuf.h"

/* Bounds the bases, imports and using directives of one search; damaged ones can form cycles. */
#define MAX_DETOURS 4096
#define MAX_SCOPES 64

/* Where the DIE of something that is defined apart stands among its scopes. */
static Dwarf_Die die_as_declared(Dwarf_Die *die)
{
	Dwarf_Die declared = die_origin(die);
	Dwarf_Attribute attribute;

	dwarf_formref_die(dwarf_attr(&declared, DW_AT_specification, &attribute), &declared);
	return declared;
}

static struct error *die_list_scopes(Dwarf_Die die, struct die_list *list)
{
	Dwarf_Die parent;

	for (die = die_as_declared(&die); list->len < MAX_SCOPES && die_find_parent(&die, &parent);
	     die = die_as_declared(&parent))
		TRY(vec__push(list, parent));
	return NULL;
}

struct error *instance__enclosing(struct instance *instance, struct die_list *list)
{
	Dwarf_Die root;

	TRY(vec__push(list, instance->origin));
	if (unit__is_cplusplus(instance->unit) || instance->unit->language == DW_LANG_Rust)
		TRY(die_list_scopes(instance->origin, list));
	if (!dwarf_diecu(&instance->origin, &root, NULL, NULL))
		return die_corrupt(&instance->origin, "a function lies in no unit");
	return vec__push(list, root);
}

struct search {
	const char *name; /* its first part is looked for */
	size_t len;
	enum declared kinds;
	struct declaration result;
	Dwarf_Die enumeration; /* the last that was entered */
	struct die_list detours;
	unsigned int *nr_detours;
	struct error *err;
};

static bool tag_is_class(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static enum declared die_declares(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_variable ||
	    (tag == DW_TAG_member && dwarf_hasattr(die, DW_AT_declaration)))
		return dwarf_hasattr(die, DW_AT_specification) ? 0 : DECLARED_VARIABLE;
	if (tag == DW_TAG_enumerator)
		return DECLARED_ENUMERATOR;
	if (tag_is_class(tag) || tag == DW_TAG_enumeration_type)
		return DECLARED_TAG;
	return tag == DW_TAG_typedef || tag == DW_TAG_base_type ? DECLARED_TYPEDEF : 0;
}

static struct error *search__run(struct search *search, Dwarf_Die *scope);

/* "a::b" is b in whichever a has it: a namespace can be opened many times. */
static enum die_step search__qualified(struct search *search, Dwarf_Die scope)
{
	struct search inner = { search->name + search->len + strlen("::"), .kinds = search->kinds,
				.nr_detours = search->nr_detours };

	if (dwarf_tag(&scope) == DW_TAG_typedef)
		dwarf_peel_type(&scope, &scope);
	die_reference(&scope, DW_AT_signature, &scope);
	inner.enumeration = scope;
	search->err = search__run(&inner, &scope);
	search->result = inner.result;
	return search->err || inner.result.kind ? DIE_MATCH : DIE_SKIP;
}

static enum die_step search__add_detour(struct search *search, Dwarf_Die *die,
					unsigned int attribute)
{
	Dwarf_Die target;

	if (!die_reference(die, attribute, &target))
		return DIE_SKIP;
	if (attribute == DW_AT_type)
		dwarf_peel_type(&target, &target);
	die_reference(&target, DW_AT_signature, &target);
	search->err = vec__push(&search->detours, target);
	return search->err ? DIE_MATCH : DIE_SKIP;
}

static enum die_step match_declaration(Dwarf_Die *die, void *data)
{
	struct search *search = data;
	enum declared kind = die_declares(die);
	int tag = dwarf_tag(die);
	bool is_last = !search->name[search->len];
	const char *name = kind || tag == DW_TAG_namespace ? die_name(die) : NULL;

	if (name && !strncmp(name, search->name, search->len) && !name[search->len]) {
		if (!is_last && (tag == DW_TAG_namespace || kind & DECLARED_TYPE))
			return search__qualified(search, *die);
		if (is_last && kind & search->kinds) {
			search->result = (struct declaration){ kind, *die, search->enumeration };
			return DIE_MATCH;
		}
	}
	switch (tag) {
	case DW_TAG_enumeration_type:
		search->enumeration = *die;
		return search->kinds & DECLARED_ENUMERATOR && !die_flag(die, DW_AT_enum_class) ?
			       DIE_ENTER :
			       DIE_SKIP;
	case DW_TAG_namespace:
		return !name || die_flag(die, DW_AT_export_symbols) ? DIE_ENTER : DIE_SKIP;
	case DW_TAG_lexical_block:
		return DIE_ENTER;
	case DW_TAG_inheritance:
		return search__add_detour(search, die, DW_AT_type);
	case DW_TAG_imported_unit:
	case DW_TAG_imported_module:
		return search__add_detour(search, die, DW_AT_import);
	default:
		return DIE_SKIP;
	}
}

/* Up to the first "::" that is outside template arguments. */
static size_t first_part_len(const char *name)
{
	size_t len = 0;

	for (int depth = 0; name[len] && (depth || strncmp(name + len, "::", 2) != 0); len++)
		depth += (name[len] == '<') - (name[len] == '>');
	return len;
}

/* A scope's own names hide those that it takes in. */
static struct error *search__run(struct search *search, Dwarf_Die *scope)
{
	search->len = first_part_len(search->name);
	search->err = vec__push(&search->detours, *scope);
	for (size_t i = 0; i < search->detours.len && !search->err && !search->result.kind &&
			   ++*search->nr_detours < MAX_DETOURS;
	     i++) {
		Dwarf_Die next = search->detours.items[i];
		bool is_known = false;

		array__for_each(earlier, search->detours.items, i)
			is_known |= die_equal(earlier, &next);
		if (!is_known)
			search->err =
				die_find_child(&next, match_declaration, search, NULL, NULL) ?:
					search->err;
	}
	vec__cleanup(&search->detours);
	return search->err;
}

struct error *die_find_declaration(Dwarf_Die *scope, const char *name, enum declared kinds,
				   struct declaration *ret)
{
	struct search search = { name, .kinds = kinds, .nr_detours = &(unsigned int){ 0 } };

	TRY(search__run(&search, scope));
	*ret = search.result;
	return NULL;
}

struct error *debuginfo__find_declaration(struct debuginfo *debuginfo, const char *name,
					  enum declared kinds, struct declaration *ret)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die root, split;
	uint8_t type;

	*ret = (struct declaration){};
	while (!ret->kind && !dwarf_get_units(debuginfo__dwarf(debuginfo), unit, &unit, NULL, &type,
					      &root, &split)) {
		Dwarf_Die *scope = type == DW_UT_skeleton ? &split : &root;

		if (scope->addr)
			TRY(die_find_declaration(scope, name, kinds, ret));
	}
	return NULL;
}

static struct error *die_print_qualified(Dwarf_Die *die, struct strbuf *out)
{
	SCOPED(vec) struct die_list scopes = {};

	TRY(die_list_scopes(*die, &scopes));
	for (size_t i = scopes.len; i--;) {
		if (die_name(&scopes.items[i]))
			strbuf__printf(out, "%s::", die_name(&scopes.items[i]));
	}
	strbuf__puts(out, die_name(die) ?: "");
	return strbuf__check(out);
}

struct error *debuginfo__define_variable(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	SCOPED(vec) struct die_list definitions = {};
	SCOPED(strbuf) struct strbuf wanted = {};
	Dwarf_Die declaration = *die;

	if (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value))
		return NULL;
	TRY(die_print_qualified(die, &wanted));
	TRY(index__find_variables(debuginfo, die_name(die), &definitions));
	vec__for_each(definition, &definitions) {
		Dwarf_Die declared = die_as_declared(definition);
		SCOPED(strbuf) struct strbuf name = {};

		if (die_equal(&declared, &declaration)) {
			*die = *definition;
			break;
		}
		TRY(die_print_qualified(definition, &name));
		if (die_flag(&declaration, DW_AT_external) && !strcmp(name.text, wanted.text))
			*die = *definition;
	}
	return NULL;
}

bool die_static_address(Dwarf_Die *die, struct elf_addr *ret)
{
	Dwarf_Attribute attribute, indexed;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) || count != 1)
		return false;
	ret->v = ops->number;
	return ops->atom == DW_OP_addr ||
	       (ops->atom == DW_OP_addrx && !dwarf_getlocation_attr(&attribute, ops, &indexed) &&
		!dwarf_formaddr(&indexed, &ret->v));
}
