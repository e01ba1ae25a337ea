/* Spells DWARF types as C does. */
#include <inttypes.h>

#include "dwarf/die.h"
#include "dwarf/type.h"

#define MAX_DERIVATIONS 32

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

static void spell_type_of(Dwarf_Die *owner, const char *declarator, unsigned int depth,
			  struct strbuf *out);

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
	spell_type_of(type, strbuf__text(&longer), depth + 1, out);
}

static void spell_type_of(Dwarf_Die *owner, const char *declarator, unsigned int depth,
			  struct strbuf *out)
{
	Dwarf_Die type;

	if (depth > MAX_DERIVATIONS || !die_reference(owner, DW_AT_type, &type)) {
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

void die_type_name(Dwarf_Die *die, struct strbuf *out)
{
	spell_type_of(die, "", 0, out);
}
