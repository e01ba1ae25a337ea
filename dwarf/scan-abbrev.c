/* Compiles abbreviations into the fewest steps that lead past a DIE. */
#include "dwarf/scan-unit.h"

/* Compilers number abbreviations from 1 without gaps; this only bounds the table. */
#define MAX_ABBREV_CODE (1 << 20)
#define MAX_ATTRIBUTES 1024
#define MAX_FORM 0x7fff

struct attribute_spec {
	uint16_t name, form;
};

/* An abbreviation as it is written. */
struct abbrev_spec {
	uint64_t tag;
	bool has_code, has_value, is_declaration;
	size_t nr_attributes;
	struct attribute_spec attributes[MAX_ATTRIBUTES];
};

void abbrev_table__cleanup(struct abbrev_table *table)
{
	vec__cleanup(&table->by_code);
	vec__cleanup(&table->steps);
	table->source = NULL;
}

static void abbrev_spec__read_attributes(struct abbrev_spec *spec, struct reader *reader)
{
	spec->has_code = spec->has_value = spec->is_declaration = false;
	for (spec->nr_attributes = 0;; spec->nr_attributes++) {
		uint64_t name = reader__uleb(reader), form = reader__uleb(reader);

		if (!name && !form)
			return;
		if (form == DW_FORM_implicit_const)
			reader__sleb(reader);
		if (form > MAX_FORM || spec->nr_attributes == MAX_ATTRIBUTES) {
			reader__fail(reader);
			return;
		}
		spec->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
		spec->has_value |= name == DW_AT_location || name == DW_AT_const_value;
		spec->is_declaration |= name == DW_AT_declaration;
		spec->attributes[spec->nr_attributes] = (struct attribute_spec){ name, form };
	}
}

static enum die_action abbrev_spec__action(const struct abbrev_spec *spec, enum index_part part)
{
	bool for_globals = part == INDEX_GLOBALS;

	switch (spec->tag) {
	case DW_TAG_subprogram:
		if (for_globals)
			return ACTION_SKIP;
		return spec->has_code ? ACTION_BODY : ACTION_SCOPE;
	case DW_TAG_inlined_subroutine:
		return ACTION_INLINE;
	case DW_TAG_namespace:
	case DW_TAG_module:
		return ACTION_SCOPE;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_interface_type:
		return for_globals && !spec->is_declaration ? ACTION_DEFINITION : ACTION_TYPE;
	case DW_TAG_variable:
		return for_globals && spec->has_value ? ACTION_VARIABLE : ACTION_SKIP;
	case DW_TAG_imported_unit:
		return for_globals ? ACTION_IMPORT : ACTION_SKIP;
	case DW_TAG_array_type:
	case DW_TAG_subroutine_type:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
		return ACTION_SKIP;
	default:
		return ACTION_PASS;
	}
}

static unsigned int wanted_attribute(const struct abbrev *abbrev)
{
	if (abbrev->action == ACTION_INLINE)
		return DW_AT_abstract_origin;
	if (abbrev->action == ACTION_IMPORT)
		return DW_AT_import;
	return abbrev->has_children && abbrev->action != ACTION_PASS ? DW_AT_sibling : 0;
}

static struct error *abbrev_table__add_steps(struct abbrev_table *table,
					     const struct encoding *encoding,
					     const struct abbrev_spec *spec, struct abbrev *abbrev)
{
	unsigned int wanted = wanted_attribute(abbrev);

	TRY(vec__reserve(&table->steps, spec->nr_attributes));
	abbrev->first_step = table->steps.len;
	array__for_each(attribute, spec->attributes, spec->nr_attributes) {
		int size = encoding__form_size(encoding, attribute->form);
		bool is_wanted = wanted && attribute->name == wanted;

		if (size != FORM_SIZE_VARIES && !is_wanted) {
			abbrev->tail += size;
			continue;
		}
		table->steps.items[table->steps.len++] =
			(struct skip_step){ abbrev->tail, attribute->form, is_wanted };
		abbrev->nr_steps++;
		abbrev->tail = 0;
	}
	return NULL;
}

struct error *raw_unit__compile(const struct raw_unit *unit, enum index_part part,
				struct abbrev_table *table)
{
	const struct encoding *encoding = &unit->encoding;
	struct reader reader = reader__at(encoding->sections->abbrev, unit->abbrev_offset);
	struct reader root = reader__at(unit->data, unit->place.root);
	uint64_t code, last_needed = part == INDEX_FILES ? reader__uleb(&root) : 0;
	const uint8_t *source = reader.pos;
	struct abbrev_spec spec;

	if (source && table->source == source && table->layout == encoding__layout(encoding))
		return NULL;
	table->source = NULL;
	table->by_code.len = table->steps.len = 0;
	while (reader__left(&reader) && (code = reader__uleb(&reader))) {
		struct abbrev abbrev = { .tag = spec.tag = reader__uleb(&reader) };

		abbrev.has_children = reader__uint(&reader, 1);
		abbrev.attributes = reader.pos;
		abbrev_spec__read_attributes(&spec, &reader);
		if (reader.failed || code > MAX_ABBREV_CODE)
			return error__new(ERR_CORRUPT, "it has a bad abbreviation");
		abbrev.action = abbrev_spec__action(&spec, part);
		TRY(abbrev_table__add_steps(table, encoding, &spec, &abbrev));
		while (table->by_code.len <= code)
			TRY(vec__push(&table->by_code, (struct abbrev){}));
		table->by_code.items[code] = abbrev;
		if (code == last_needed)
			return NULL;
	}
	table->source = source;
	table->layout = encoding__layout(encoding);
	return NULL;
}
