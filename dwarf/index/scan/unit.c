/* Unit headers, single DIEs, and their addresses. */
#include "dwarf/index/scan/unit.h"

#include "dwarf/index/scan/scan.h"

bool raw_unit__read_header(struct raw_unit *unit, struct bytes start, struct reader *section)
{
	struct encoding *encoding = &unit->encoding;
	struct reader header = reader__at(start, 0);
	uint64_t length = read_length(&header, &encoding->offset_size);
	size_t length_size = header.pos - start.data;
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
	unit->place.root = header.pos - start.data;
	if (header.failed || length >= UINT32_MAX - length_size)
		return false;
	unit->is_skeleton = type == DW_UT_skeleton;
	unit->data = reader__bytes(section, length_size + length);
	return encoding->version >= 2 && encoding->version <= 5 &&
	       unit->place.root <= unit->data.size && unit->type_offset < unit->data.size &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

#define SLOT(member) (offsetof(struct raw_die, member) / sizeof(uint64_t))

/* Where in a raw_die an attribute goes. The others go to `ignored`, which is at 0. */
static struct form_value *raw_die__slot(struct raw_die *die, uint64_t attribute)
{
	static const uint8_t slots[] = {
		[DW_AT_name] = SLOT(name),
		[DW_AT_linkage_name] = SLOT(linkage_name),
		[DW_AT_abstract_origin] = SLOT(origin),
		[DW_AT_specification] = SLOT(declaration),
		[DW_AT_extension] = SLOT(declaration),
		[DW_AT_signature] = SLOT(declaration),
		[DW_AT_low_pc] = SLOT(low_pc),
		[DW_AT_high_pc] = SLOT(high_pc),
		[DW_AT_ranges] = SLOT(ranges),
		[DW_AT_byte_size] = SLOT(byte_size),
		[DW_AT_decl_line] = SLOT(decl_line),
		[DW_AT_export_symbols] = SLOT(export_symbols),
		[DW_AT_language] = SLOT(language),
		[DW_AT_stmt_list] = SLOT(stmt_list),
		[DW_AT_str_offsets_base] = SLOT(str_offsets_base),
		[DW_AT_addr_base] = SLOT(addr_base),
		[DW_AT_rnglists_base] = SLOT(ranges_base),
	};

	if (attribute < ARRAY_SIZE(slots))
		return (struct form_value *)((uint64_t *)die + slots[attribute]);
	switch (attribute) {
	case DW_AT_MIPS_linkage_name:
		return &die->linkage_name;
	case DW_AT_GNU_dwo_id:
		return &die->dwo_id;
	case DW_AT_GNU_addr_base:
		return &die->addr_base;
	default:
		return &die->ignored;
	}
}

/* Reads any number of up to 7 bytes in the same way, since its size cannot be predicted. */
static inline void raw_unit__read_value(const struct raw_unit *unit, struct reader *reader,
					uint64_t form, struct form_value *ret)
{
	size_t size = abbrev_table__form_size(unit->abbrevs, form);
	uint64_t word;

	if (size >= sizeof(word) || reader__left(reader) < sizeof(word)) {
		*ret = encoding__read(&unit->encoding, reader, form);
		return;
	}
	memcpy(&word, reader->pos, sizeof(word));
	reader->pos += size;
	ret->form = form;
	ret->number = le64toh(word) & ((UINT64_C(1) << 8 * size) - 1);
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
		struct form_value *slot = raw_die__slot(ret, attribute);

		if (!attribute && !form)
			break;
		raw_unit__read_value(unit, &reader, form, slot);
		if (form == DW_FORM_implicit_const)
			slot->number = reader__sleb(&specs);
	}
	if (!ret->origin.form)
		ret->origin = ret->declaration;
	return !reader.failed;
}

bool language_has_scopes(uint64_t language)
{
	switch (language) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case 0x2c: /* C17, which older headers lack */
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
	unit->has_scopes = language_has_scopes(ret->language.number);
	unit->is_go = ret->language.number == DW_LANG_Go;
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
