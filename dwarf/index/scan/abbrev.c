/* Compiles abbreviations into the fewest steps that lead past a DIE. */
#include "dwarf/index/scan/unit.h"

/* Compilers number abbreviations from 1 without gaps; this only bounds the table. */
#define MAX_ABBREV_CODE (1 << 20)
#define MAX_ATTRIBUTES 1024
#define MAX_FORM 0x7fff

/* What the attributes of an abbreviation show. */
enum trait {
	HAS_CODE = 1,
	HAS_VALUE = 2,
	IS_DECLARATION = 4,
};

void abbrev_table__cleanup(struct abbrev_table *table)
{
	vec__cleanup(&table->by_code);
	vec__cleanup(&table->steps);
	table->source = NULL;
}

static enum die_action action_for(unsigned int tag, unsigned int traits, enum index_part part)
{
	bool for_globals = part == INDEX_GLOBALS;

	switch (tag) {
	case DW_TAG_subprogram:
		if (for_globals)
			return ACTION_SKIP;
		if (traits & HAS_CODE)
			return ACTION_BODY;
		return traits & IS_DECLARATION ? ACTION_TYPE : ACTION_SCOPE;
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
		return for_globals && !(traits & IS_DECLARATION) ? ACTION_DEFINITION : ACTION_TYPE;
	case DW_TAG_variable:
		return for_globals && (traits & HAS_VALUE) ? ACTION_VARIABLE : ACTION_SKIP;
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

static unsigned int wanted_attribute(unsigned int tag)
{
	if (tag == DW_TAG_inlined_subroutine)
		return DW_AT_abstract_origin;
	return tag == DW_TAG_imported_unit ? DW_AT_import : DW_AT_sibling;
}

/* Adds the steps of @abbrev, for which the table has room, and returns its traits. */
static unsigned int abbrev_table__add_steps(struct abbrev_table *table, struct reader *reader,
					    struct abbrev *abbrev)
{
	static const uint8_t traits_of[UINT8_MAX + 1] = {
		[DW_AT_low_pc] = HAS_CODE,
		[DW_AT_ranges] = HAS_CODE,
		[DW_AT_location] = HAS_VALUE,
		[DW_AT_const_value] = HAS_VALUE,
		[DW_AT_declaration] = IS_DECLARATION,
	};
	struct skip_step *steps = table->steps.items + table->steps.len;
	unsigned int wanted = wanted_attribute(abbrev->tag), traits = 0, nr_steps = 0, tail = 0;
	bool leaves_unit = false;

	for (int count = 0;; count++) {
		uint64_t name = reader__uleb(reader), form = reader__uleb(reader);
		int size = abbrev_table__form_size(table, form);
		bool stops = (size == FORM_SIZE_VARIES) | (name == wanted);

		if (form > MAX_FORM || count == MAX_ATTRIBUTES)
			reader__fail(reader);
		if (!(name | form) || reader->failed)
			break;
		if (form == DW_FORM_implicit_const)
			reader__uleb(reader);
		leaves_unit |= (form == DW_FORM_ref_addr) | (form == DW_FORM_ref_sig8) |
			       (form == DW_FORM_indirect);
		traits |= traits_of[MIN(name, UINT8_MAX)];
		/* Writing every step and keeping only some avoids an unpredictable branch. */
		steps[nr_steps] = (struct skip_step){ tail, form, name == wanted };
		nr_steps += stops;
		tail = stops ? 0 : tail + size;
	}
	abbrev->first_step = table->steps.len;
	abbrev->nr_steps = nr_steps;
	abbrev->tail = tail;
	table->steps.len += nr_steps;
	table->leaves_unit |= leaves_unit;
	return traits;
}

static void abbrev_table__add_shortcuts(struct abbrev_table *table, uint8_t code)
{
	const struct abbrev *abbrev = &table->by_code.items[code];
	const struct skip_step *step = &table->steps.items[abbrev->first_step];
	bool is_type = abbrev->action == ACTION_TYPE, is_skipped = abbrev->action == ACTION_SKIP;
	bool is_idle = is_type || is_skipped || abbrev->action == ACTION_PASS ||
		       abbrev->action == ACTION_SCOPE;
	bool jumps = (is_type || is_skipped) && abbrev->nr_steps == 1 && step->is_wanted &&
		     step->form == DW_FORM_ref4 && !abbrev->tail;
	size_t size = 1 + (jumps ? step->skip + sizeof(uint32_t) : abbrev->tail);
	bool has_shortcut = size < UINT8_MAX &&
			    (jumps || (is_idle && !abbrev->has_children && !abbrev->nr_steps));

	for (int has_scopes = 0; has_scopes < 2; has_scopes++) {
		has_shortcut &= !(has_scopes && is_type && abbrev->has_children);
		table->shortcuts[has_scopes].sizes[code] = has_shortcut ? size : 0;
		table->shortcuts[has_scopes].sibling_masks[code] = has_shortcut && jumps ? -1 : 0;
	}
}

static void abbrev_table__reset(struct abbrev_table *table, const struct encoding *encoding)
{
	table->source = NULL;
	table->leaves_unit = false;
	table->by_code.len = table->steps.len = 0;
	memset(table->shortcuts, 0, sizeof(table->shortcuts));
	if (table->layout == encoding__layout(encoding))
		return;
	table->layout = encoding__layout(encoding);
	for (size_t form = 0; form < ARRAY_SIZE(table->form_sizes); form++)
		table->form_sizes[form] = (int8_t)encoding__form_size(encoding, form);
}

struct error *raw_unit__compile(const struct raw_unit *unit, enum index_part part,
				struct abbrev_table *table)
{
	const struct encoding *encoding = &unit->encoding;
	struct reader reader = reader__at(encoding->sections->abbrev, unit->abbrev_offset);
	const uint8_t *source = reader.pos;
	uint64_t code;

	if (source && table->source == source && table->layout == encoding__layout(encoding))
		return NULL;
	abbrev_table__reset(table, encoding);
	while (reader__left(&reader) && (code = reader__uleb(&reader))) {
		struct abbrev *abbrev;

		if (code > MAX_ABBREV_CODE)
			return error__new(ERR_CORRUPT,
					  "it has an abbreviation with an absurd number");
		while (table->by_code.len <= code)
			TRY(vec__push(&table->by_code, (struct abbrev){}));
		TRY(vec__reserve(&table->steps, MAX_ATTRIBUTES));
		abbrev = &table->by_code.items[code];
		abbrev->tag = reader__uleb(&reader);
		abbrev->has_children = reader__uint(&reader, 1);
		abbrev->attributes = reader.pos;
		abbrev->action = action_for(abbrev->tag,
					    abbrev_table__add_steps(table, &reader, abbrev), part);
		if (reader.failed)
			return error__new(ERR_CORRUPT, "it has a bad abbreviation");
		if (code < 0x80)
			abbrev_table__add_shortcuts(table, code);
	}
	table->source = source;
	return NULL;
}
