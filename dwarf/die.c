#include "dwarf/die.h"

#include <inttypes.h>
#include <string.h>

#include "dwarf/raw/form.h"

struct error *die_corrupt(Dwarf_Die *die, const char *what)
{
	const char *cause = dwarf_errmsg(0);
	Dwarf_Die root;
	const char *unit = die_name(dwarf_diecu(die, &root, NULL, NULL));

	return error__new(ERR_CORRUPT,
			  "corrupt DWARF at offset %#" PRIx64 " in the unit %s: %s%s%s",
			  (uint64_t)dwarf_cuoffset(die), unit ?: "without a name", what,
			  cause ? ": " : "", cause ?: "");
}

struct search {
	die_matcher *match;
	void *data;
	Dwarf_Die result;
	bool found;
};

static struct error *search__below(struct search *search, Dwarf_Die *parent, unsigned int depth)
{
	Dwarf_Die die;
	int status;

	if (depth > DIE_MAX_DEPTH)
		return die_corrupt(parent, "entries are nested too deeply");
	for (status = dwarf_child(parent, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		enum die_step step = search->match(&die, search->data);

		if (step == DIE_MATCH) {
			search->result = die;
			search->found = true;
		} else if (step != DIE_SKIP) {
			TRY(search__below(search, &die, depth + 1));
		}
		if (search->found || step == DIE_DESCEND)
			return NULL;
	}
	return status < 0 ? die_corrupt(parent, "cannot list the children") : NULL;
}

struct error *die_find_child(Dwarf_Die *root, die_matcher *match, void *data, Dwarf_Die *ret,
			     bool *found)
{
	struct search search = { .match = match, .data = data };

	TRY(search__below(&search, root, 0));
	if (ret && search.found)
		*ret = search.result;
	if (found)
		*found = search.found;
	return NULL;
}

struct visit {
	die_visitor *visit;
	void *data;
	struct error *err;
};

static enum die_step match_failed_visit(Dwarf_Die *die, void *data)
{
	struct visit *visit = data;

	visit->err = visit->visit(die, visit->data);
	return visit->err ? DIE_MATCH : DIE_SKIP;
}

struct error *die_each_child(Dwarf_Die *parent, die_visitor *visit, void *data)
{
	struct visit state = { .visit = visit, .data = data };

	return die_find_child(parent, match_failed_visit, &state, NULL, NULL) ?: state.err;
}

struct descent {
	const Dwarf_Die *wanted;
	Dwarf_Die parent;
	bool has_parent;
};

/* A DIE lies below the last sibling that starts before it. */
static enum die_step match_on_the_way(Dwarf_Die *die, void *data)
{
	struct descent *descent = data;
	Dwarf_Die next;

	if (die_equal(die, descent->wanted))
		return DIE_MATCH;
	if (dwarf_siblingof(die, &next) == 0 && (char *)next.addr <= (char *)descent->wanted->addr)
		return DIE_SKIP;
	descent->parent = *die;
	descent->has_parent = true;
	return DIE_DESCEND;
}

bool die_find_parent(Dwarf_Die *die, Dwarf_Die *ret)
{
	struct descent descent = { .wanted = die };
	bool found = false;
	Dwarf_Die root;

	if (dwarf_diecu(die, &root, NULL, NULL))
		error__delete(die_find_child(&root, match_on_the_way, &descent, NULL, &found));
	*ret = descent.parent;
	return found && descent.has_parent;
}

/* libdw 0.188 lets a string's index lead to just past the section. */
static bool is_past_strings(Dwarf_Attribute *attribute, const char *text)
{
	unsigned int form = attribute->form;
	Dwarf *dwarf = dwarf_cu_getdwarf(attribute->cu);

	if (form != DW_FORM_strx && form != DW_FORM_GNU_str_index &&
	    (form < DW_FORM_strx1 || form > DW_FORM_strx4))
		return false;
	return !dwarf_getstring(dwarf, (uintptr_t)text - (uintptr_t)dwarf_getstring(dwarf, 0, NULL),
				NULL);
}

const char *attribute__string(Dwarf_Attribute *attribute)
{
	const char *text = dwarf_formstring(attribute);
	struct reader header;
	const uint8_t *unit;
	uint8_t offset_size;
	uint64_t length;
	Dwarf_Die root;

	if (!text || is_past_strings(attribute, text))
		return NULL;
	/* The string sections are known to end in a NUL, but a string in a unit may be cut. */
	if (attribute->form != DW_FORM_string)
		return text;
	if (!dwarf_cu_die(attribute->cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	unit = (const uint8_t *)root.addr - dwarf_cuoffset(&root);
	header = reader__at((struct bytes){ unit, dwarf_cuoffset(&root) }, 0);
	length = read_length(&header, &offset_size);
	return memchr(text, 0, header.pos + length - attribute->valp) ? text : NULL;
}

const char *die_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return attribute__string(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

const char *die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return attribute__string(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
}

bool die_is_named(Dwarf_Die *die, const char *name)
{
	const char *own = die_name(die);

	return own && strcmp(own, name) == 0;
}

bool die_flag(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute found;
	bool value;

	return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &value) == 0 && value;
}

bool attribute__constant(Dwarf_Attribute *attribute, uint64_t *ret)
{
	Dwarf_Sword signed_value;
	Dwarf_Word value;

	if (!attribute)
		return false;
	if (attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const) {
		if (dwarf_formsdata(attribute, &signed_value) != 0)
			return false;
		value = signed_value;
	} else if (dwarf_formudata(attribute, &value) != 0) {
		return false;
	}
	*ret = value;
	return true;
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t fallback)
{
	Dwarf_Attribute found;
	uint64_t value;

	return attribute__constant(dwarf_attr_integrate(die, attribute, &found), &value) ? value :
											   fallback;
}

bool die_reference(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *ret)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), ret) != NULL;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute link;

	for (int hops = 0; hops < DIE_MAX_DEPTH; hops++) {
		if (!dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &link), &next))
			break;
		origin = next;
	}
	return origin;
}

struct error *die_ranges(Dwarf_Die *die, struct range_list *list)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (start <= end)
			TRY(vec__push(list, (struct addr_range){ { start }, { end } }));
	}
	return next < 0 ? die_corrupt(die, "cannot read the address ranges") : NULL;
}
