/* Unit headers, single DIEs, and their addresses. */
#include "dwarf/scan-unit.h"

#include "dwarf/scan.h"

bool raw_unit__read_header(struct raw_unit *unit, struct reader *section)
{
	struct encoding *encoding = &unit->encoding;
	const uint8_t *start = section->pos;
	struct reader header = read_contribution(section, &encoding->offset_size);
	uint8_t type = unit->place.in_types_section ? DW_UT_type : DW_UT_compile;

	encoding->version = reader__uint(&header, 2);
	if (encoding->version >= 5) {
		type = reader__uint(&header, 1);
		encoding->address_size = reader__uint(&header, 1);
	}
	unit->abbrev_offset = reader__uint(&header, encoding->offset_size);
	if (encoding->version < 5)
		encoding->address_size = reader__uint(&header, 1);
	if (type != DW_UT_compile && type != DW_UT_partial)
		unit->signature = reader__uint(&header, 8);
	if (type == DW_UT_type || type == DW_UT_split_type)
		unit->type_offset = reader__uint(&header, encoding->offset_size);
	if (header.failed)
		return false;
	unit->is_skeleton = type == DW_UT_skeleton;
	unit->data = (struct bytes){ start, header.end - start };
	unit->place.root = header.pos - start;
	return encoding->version >= 2 && encoding->version <= 5 && unit->data.size < UINT32_MAX &&
	       unit->type_offset < unit->data.size &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

static struct form_value *raw_die__slot(struct raw_die *die, uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_name:
		return &die->name;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return &die->linkage_name;
	case DW_AT_abstract_origin:
		return &die->origin;
	case DW_AT_specification:
	case DW_AT_extension:
	case DW_AT_signature:
		return die->origin.form ? NULL : &die->origin;
	case DW_AT_low_pc:
		return &die->low_pc;
	case DW_AT_high_pc:
		return &die->high_pc;
	case DW_AT_ranges:
		return &die->ranges;
	case DW_AT_byte_size:
		return &die->byte_size;
	case DW_AT_decl_line:
		return &die->decl_line;
	case DW_AT_export_symbols:
		return &die->export_symbols;
	case DW_AT_language:
		return &die->language;
	case DW_AT_stmt_list:
		return &die->stmt_list;
	case DW_AT_GNU_dwo_id:
		return &die->dwo_id;
	case DW_AT_str_offsets_base:
		return &die->str_offsets_base;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return &die->addr_base;
	case DW_AT_rnglists_base:
	case DW_AT_GNU_ranges_base:
		return &die->ranges_base;
	default:
		return NULL;
	}
}

bool raw_unit__read_die(const struct raw_unit *unit, uint64_t offset, struct raw_die *ret)
{
	struct bytes abbrevs = unit->encoding.sections->abbrev;
	struct reader reader = reader__at(unit->data, offset), specs;
	uint64_t code = reader__uleb(&reader);

	if (code >= unit->abbrevs->by_code.len || !unit->abbrevs->by_code.items[code].attributes)
		return false;
	*ret = (struct raw_die){ .abbrev = &unit->abbrevs->by_code.items[code] };
	specs = reader__at(abbrevs, ret->abbrev->attributes - abbrevs.data);
	for (;;) {
		uint64_t attribute = reader__uleb(&specs), form = reader__uleb(&specs);
		struct form_value value, *slot;

		if (!attribute && !form)
			return !reader.failed;
		value = encoding__read(&unit->encoding, &reader, form);
		if (form == DW_FORM_implicit_const)
			value.number = reader__sleb(&specs);
		slot = raw_die__slot(ret, attribute);
		if (slot)
			*slot = value;
	}
}

bool language_has_scopes(uint64_t language)
{
	switch (language) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
	case DW_LANG_Mips_Assembler:
		return false;
	default:
		return true;
	}
}

bool raw_unit__read_root(struct raw_unit *unit, const struct abbrev_table *abbrevs,
			 struct raw_die *ret)
{
	unit->abbrevs = abbrevs;
	if (!raw_unit__read_die(unit, unit->place.root, ret))
		return false;
	unit->root_tag = ret->abbrev->tag;
	unit->has_scopes = language_has_scopes(ret->language.number);
	unit->is_go = ret->language.number == DW_LANG_Go;
	unit->stmt_list = ret->stmt_list;
	if (unit->is_split)
		return true;
	unit->is_skeleton |= ret->dwo_id.form != 0;
	unit->linked = unit->encoding.sections;
	unit->encoding.str_offsets_base = ret->str_offsets_base.number;
	unit->addr_base = ret->addr_base.number;
	unit->ranges_base = ret->ranges_base.number;
	return !ret->low_pc.form || raw_unit__address(unit, ret->low_pc, &unit->base_address);
}

static const uint8_t *byte_at(struct bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? bytes.data + offset : NULL;
}

const uint8_t *raw_unit__follow(const struct raw_unit *unit, struct form_value reference)
{
	const struct debug_sections *sections = unit->encoding.sections;

	switch (reference.form) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		return byte_at(unit->data, reference.number);
	case DW_FORM_ref_addr:
		return byte_at(sections->info, reference.number);
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
		return sections->alt ? byte_at(sections->alt->info, reference.number) : NULL;
	default:
		return NULL;
	}
}
