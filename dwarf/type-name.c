#include "dwarf/type-name.h"

#include <inttypes.h>
#include <string.h>

#define MAX_DERIVATIONS 32

/* 0 where a bound is absent or computed. */
static uint64_t subrange__count(Dwarf_Die *subrange)
{
	Dwarf_Sword usual_lower = 0;
	Dwarf_Attribute bound;
	uint64_t lower, upper;
	Dwarf_Die unit;

	dwarf_default_lower_bound(dwarf_srclang(dwarf_diecu(subrange, &unit, NULL, NULL)),
				  &usual_lower);
	lower = usual_lower;
	if ((dwarf_attr(subrange, DW_AT_lower_bound, &bound) &&
	     !attribute__constant(&bound, &lower)) ||
	    !attribute__constant(dwarf_attr(subrange, DW_AT_upper_bound, &bound), &upper))
		return die_number(subrange, DW_AT_count, 0);
	return upper - lower + 1;
}

static struct error *dimensions__add(Dwarf_Die *die, void *data)
{
	struct dimensions *dimensions = data;

	if (dwarf_tag(die) != DW_TAG_subrange_type)
		return NULL;
	if (dimensions->len == MAX_DIMENSIONS)
		return error__new(ERR_LIMIT, "an array has more than %d dimensions",
				  MAX_DIMENSIONS);
	dimensions->counts[dimensions->len++] = subrange__count(die);
	return NULL;
}

struct error *die_dimensions(Dwarf_Die *array, struct dimensions *ret)
{
	struct dimensions listed = {};

	TRY(die_each_child(array, dimensions__add, &listed));
	*ret = listed;
	if (die_number(array, DW_AT_ordering, DW_ORD_row_major) == DW_ORD_col_major) {
		for (unsigned int i = 0; i < listed.len; i++)
			ret->counts[i] = listed.counts[listed.len - 1 - i];
	}
	return NULL;
}

static void spell_type(Dwarf_Die type, const char *declarator, unsigned int depth,
		       struct strbuf *out);

static void spell_dimensions(Dwarf_Die *array, struct strbuf *out)
{
	struct dimensions dimensions = {};

	error__delete(die_dimensions(array, &dimensions));
	array__for_each(count, dimensions.counts, dimensions.len)
		strbuf__printf(out, "[%.0" PRIu64 "]", *count);
}

static const char *tag_keyword(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
		return "struct ";
	case DW_TAG_class_type:
		return "class ";
	case DW_TAG_union_type:
		return "union ";
	case DW_TAG_enumeration_type:
		return "enum ";
	case DW_TAG_const_type:
		return "const ";
	case DW_TAG_volatile_type:
		return "volatile ";
	case DW_TAG_atomic_type:
		return "_Atomic ";
	default:
		return "";
	}
}

static const char *pointer_sign(int tag)
{
	if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		return tag == DW_TAG_reference_type ? "&" : "&&";
	return tag == DW_TAG_pointer_type || tag == DW_TAG_ptr_to_member_type ? "*" : NULL;
}

/* @declarator is what stands around the variable's name so far, such as "*" or "(*)[4]". */
static void spell_derived(Dwarf_Die *type, const char *declarator, unsigned int depth,
			  struct strbuf *out)
{
	SCOPED(strbuf) struct strbuf longer = {};
	int tag = dwarf_tag(type);
	Dwarf_Die inner;

	if (pointer_sign(tag)) {
		strbuf__printf(&longer, "%s%s", pointer_sign(tag), declarator);
	} else if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type) {
		strbuf__printf(&longer, declarator[0] && declarator[0] != '[' ? "(%s)" : "%s",
			       declarator);
		if (tag == DW_TAG_array_type)
			spell_dimensions(type, &longer);
		else
			strbuf__puts(&longer, "()");
	} else if (die_reference(type, DW_AT_type, &inner) && pointer_sign(dwarf_tag(&inner))) {
		strbuf__printf(&longer, "%s%s", tag_keyword(tag), declarator);
		if (longer.len && !declarator[0])
			strbuf__truncate(&longer, longer.len - 1);
	} else {
		/* gcc qualifies both an array and its elements. */
		if (!strstr(strbuf__text(out), tag_keyword(tag)))
			strbuf__puts(out, tag_keyword(tag));
		strbuf__puts(&longer, declarator);
	}
	spell_type(die_type(type), strbuf__text(&longer), depth + 1, out);
}

static void spell_type(Dwarf_Die type, const char *declarator, unsigned int depth,
		       struct strbuf *out)
{
	if (depth > MAX_DERIVATIONS || !type.addr) {
		strbuf__puts(out, "void");
	} else {
		const char *name;
		int tag;

		die_reference(&type, DW_AT_signature, &type);
		name = die_name(&type);
		tag = dwarf_tag(&type);
		if (!name && tag != DW_TAG_structure_type && tag != DW_TAG_class_type &&
		    tag != DW_TAG_union_type && tag != DW_TAG_enumeration_type) {
			spell_derived(&type, declarator, depth, out);
			return;
		}
		if (die_number(&type, DW_AT_endianity, DW_END_default) == DW_END_big)
			strbuf__puts(out, "big-endian ");
		strbuf__printf(out, "%s%s", tag_keyword(tag), name ?: "{...}");
	}
	strbuf__printf(out, "%s%s", declarator[0] && declarator[0] != '[' ? " " : "", declarator);
}

void die_spell_type(Dwarf_Die type, struct strbuf *out)
{
	spell_type(type, "", 0, out);
}
