#include "dwarf/variants.h"

#include "dwarf/die.h"
#include "lib/reader.h"
#include "value/view.h"

struct variant_reader {
	struct type_table *table;
	struct view view;
	VEC(struct alternative) alternatives;
	size_t nr_defaults;
	bool is_understood;
};

static void variant_reader__cleanup(struct variant_reader *reader)
{
	vec__cleanup(&reader->alternatives);
}

/* A tag of 128 bits comes as a block. */
static bool attribute__tag(Dwarf_Attribute *attribute, uint64_t *ret)
{
	Dwarf_Block block;

	if (attribute__constant(attribute, ret))
		return true;
	if (dwarf_formblock(attribute, &block) != 0 || block.length < sizeof(*ret))
		return false;
	memcpy(ret, block.data, sizeof(*ret));
	return true;
}

static struct error *variant_reader__add(Dwarf_Die *die, void *data)
{
	struct variant_reader *reader = data;
	struct alternative variant = {};
	Dwarf_Attribute attribute;
	Dwarf_Die member, next;

	if (dwarf_tag(die) != DW_TAG_variant)
		return NULL;
	variant.is_default = !dwarf_attr(die, DW_AT_discr_value, &attribute);
	if (dwarf_child(die, &member) != 0 || dwarf_siblingof(&member, &next) == 0 ||
	    !die_name(&member) || die_number(&member, DW_AT_data_member_location, 0) ||
	    dwarf_hasattr(die, DW_AT_discr_list) ||
	    (!variant.is_default && !attribute__tag(&attribute, &variant.tag))) {
		reader->is_understood = false;
		return NULL;
	}
	reader->nr_defaults += variant.is_default;
	variant.name = die_name(&member);
	variant.tag = low_bits(variant.tag, reader->view.tag.bits);
	return type_table__of(reader->table, &member, &variant.type) ?:
		       vec__push(&reader->alternatives, variant);
}

struct error *type_table__read_variants(struct type_table *table, Dwarf_Die *part,
					struct view **ret)
{
	SCOPED(variant_reader)
	struct variant_reader reader = { table, { .kind = VIEW_CHOICE }, .is_understood = true };
	struct type *tag_type = NULL;
	Dwarf_Die tag;

	if (die_reference(part, DW_AT_discr, &tag)) {
		TRY(type_table__of(table, &tag, &tag_type));
		reader.view.tag =
			(struct field){ die_number(&tag, DW_AT_data_member_location, 0) * 8,
					MIN(tag_type->size, sizeof(uint64_t)) * 8 };
	}
	TRY(die_each_child(part, variant_reader__add, &reader));
	/* The low half of a wide tag will do, unless the tag is a niche among other values. */
	if (!reader.is_understood || reader.nr_defaults > 1 ||
	    (reader.nr_defaults && tag_type && tag_type->size > sizeof(uint64_t)))
		return NULL;
	reader.view.nr_alternatives = reader.alternatives.len;
	TRY_ALLOC(reader.view.alternatives = arena__copy_vec(&table->arena, &reader.alternatives));
	TRY_ALLOC(*ret = arena__copy(&table->arena, &reader.view, 1, sizeof(reader.view)));
	return NULL;
}
