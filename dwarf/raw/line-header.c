#include "dwarf/raw/line-header.h"

bool line_header__read(const struct encoding *unit, uint64_t offset, struct line_header *ret)
{
	struct reader section = reader__at(unit->sections->line, offset), table, fields;
	struct line_header header = { .encoding = *unit };
	struct encoding *encoding = &header.encoding;

	table = reader__at(reader__bytes(&section, read_length(&section, &encoding->offset_size)),
			   0);
	encoding->version = reader__uint(&table, 2);
	if (encoding->version >= 5) {
		encoding->address_size = reader__uint(&table, 1);
		reader__uint(&table, 1); /* the size of a segment selector */
	}
	fields = reader__at(reader__bytes(&table, reader__uint(&table, encoding->offset_size)), 0);
	header.instruction_size = reader__uint(&fields, 1);
	if (encoding->version >= 4)
		reader__uint(&fields, 1); /* operations per instruction, for VLIW machines */
	header.default_is_stmt = reader__uint(&fields, 1);
	header.line_base = (int8_t)reader__int(&fields, 1);
	header.line_range = reader__uint(&fields, 1);
	header.opcode_base = reader__uint(&fields, 1);
	header.nr_operands = reader__bytes(&fields, header.opcode_base - 1).data;
	header.names = fields;
	header.program = table;
	*ret = header;
	return !table.failed && !fields.failed && header.line_range && encoding->version >= 2 &&
	       encoding->version <= 5;
}

/* Before DWARF 5, a list ends with an empty name and its entry 0 is implied. */
static struct error *read_plain_list(struct reader *reader, bool of_files, struct line_files *list)
{
	struct line_file entry = {};

	do {
		TRY(vec__push(list, entry));
		entry.name = reader__string(reader);
		if (*entry.name && of_files) {
			entry.dir = reader__uleb(reader);
			reader__uleb(reader); /* its time */
			reader__uleb(reader); /* its size */
		}
	} while (*entry.name);
	return NULL;
}

/* A kernel lists half a million files, all in these two forms. */
static inline struct form_value read_cell(const struct encoding *encoding, struct reader *reader,
					  uint64_t form)
{
	if (form == DW_FORM_line_strp && encoding->offset_size == 4)
		return (struct form_value){ .form = form, .number = reader__uint(reader, 4) };
	if (form == DW_FORM_udata)
		return (struct form_value){ .form = form, .number = reader__uleb(reader) };
	return encoding__read(encoding, reader, form);
}

static struct error *read_described_list(const struct encoding *encoding, struct reader *reader,
					 struct line_files *list)
{
	struct {
		uint64_t content, form;
	} columns[UINT8_MAX];
	size_t nr_columns = reader__uint(reader, 1);

	array__for_each(column, columns, nr_columns) {
		column->content = reader__uleb(reader);
		column->form = reader__uleb(reader);
	}
	for (uint64_t left = reader__uleb(reader); left && !reader->failed; left--) {
		struct line_file entry = {};

		array__for_each(column, columns, nr_columns) {
			const uint8_t *start = reader->pos;
			struct form_value value = read_cell(encoding, reader, column->form);

			if (column->content == DW_LNCT_path)
				entry.name = encoding__string(encoding, value);
			else if (column->content == DW_LNCT_directory_index)
				entry.dir = value.number;
			else if (column->content == DW_LNCT_MD5 && column->form == DW_FORM_data16)
				entry.md5 = start;
		}
		if (!entry.name)
			reader__fail(reader);
		TRY(vec__push(list, entry));
	}
	return NULL;
}

struct error *line_header__read_names(const struct line_header *header, struct line_files *dirs,
				      struct line_files *files)
{
	struct reader reader = header->names;

	dirs->len = files->len = 0;
	if (header->encoding.version >= 5) {
		TRY(read_described_list(&header->encoding, &reader, dirs));
		TRY(read_described_list(&header->encoding, &reader, files));
	} else {
		TRY(read_plain_list(&reader, false, dirs));
		TRY(read_plain_list(&reader, true, files));
	}
	return reader.failed ? error__new(ERR_CORRUPT, "a line table has a bad list of files") :
			       NULL;
}
