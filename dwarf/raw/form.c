#include "dwarf/raw/form.h"

int encoding__form_size(const struct encoding *encoding, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding->address_size;
	case DW_FORM_ref_addr:
		return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding->offset_size;
	default:
		return FORM_SIZE_VARIES;
	}
}

static void read_varying(struct reader *reader, struct form_value *value)
{
	switch (value->form) {
	case DW_FORM_string:
		value->text = reader__string(reader);
		break;
	case DW_FORM_sdata:
		value->number = reader__sleb(reader);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value->number = reader__uleb(reader);
		break;
	case DW_FORM_exprloc:
	case DW_FORM_block:
		reader__bytes(reader, reader__uleb(reader));
		break;
	case DW_FORM_block1:
		reader__bytes(reader, reader__uint(reader, 1));
		break;
	case DW_FORM_block2:
		reader__bytes(reader, reader__uint(reader, 2));
		break;
	case DW_FORM_block4:
		reader__bytes(reader, reader__uint(reader, 4));
		break;
	default:
		reader__fail(reader);
	}
}

struct form_value encoding__read(const struct encoding *encoding, struct reader *reader,
				 uint64_t form)
{
	struct form_value value = { .form = form == DW_FORM_indirect ? reader__uleb(reader) :
								       form };
	int size = encoding__form_size(encoding, value.form);

	/* Constant sizes let the compiler turn the common cases into single loads. */
	if (size == 4)
		value.number = reader__uint(reader, 4);
	else if (size == 1)
		value.number = reader__uint(reader, 1);
	else if (size == 8)
		value.number = reader__uint(reader, 8);
	else if (size == FORM_SIZE_VARIES)
		read_varying(reader, &value);
	else if (size > 0 && size < 8)
		value.number = reader__uint(reader, size);
	else
		reader__bytes(reader, size);
	return value;
}

static const char *string_at(struct bytes strings, uint64_t offset)
{
	return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

const char *encoding__string(const struct encoding *encoding, struct form_value value)
{
	const struct debug_sections *sections = encoding->sections;
	uint64_t offset;

	switch (value.form) {
	case DW_FORM_string:
		return value.text;
	case DW_FORM_strp:
		return string_at(sections->str, value.number);
	case DW_FORM_line_strp:
		return string_at(sections->line_str, value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return sections->alt ? string_at(sections->alt->str, value.number) : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		if (!read_table_entry(sections->str_offsets, encoding->str_offsets_base,
				      value.number, encoding->offset_size, &offset))
			return NULL;
		return string_at(sections->str, offset);
	default:
		return NULL;
	}
}

uint64_t read_length(struct reader *reader, uint8_t *offset_size)
{
	uint64_t length = reader__uint(reader, 4);

	*offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	return *offset_size == 8 ? reader__uint(reader, 8) : length;
}

bool read_table_entry(struct bytes section, uint64_t base, uint64_t index, size_t size,
		      uint64_t *ret)
{
	struct reader reader = reader__at(section, base);

	if (index > section.size)
		return false;
	reader__bytes(&reader, index * size);
	*ret = reader__uint(&reader, size);
	return !reader.failed;
}
