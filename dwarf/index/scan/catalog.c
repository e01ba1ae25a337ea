/* Lists the units, and learns what their abbreviations and first entries say of them. */
#include <inttypes.h>

#include "dwarf/index/scan/internal.h"
#include "lib/search.h"

#define UNITS_PER_WORKER 64

struct error *debuginfo__read_unit_header(const struct debuginfo *debuginfo, struct raw_unit *raw,
					  struct reader *reader, struct unit_start *copy)
{
	struct bytes start = { reader->pos, MIN(reader__left(reader), sizeof(copy->bytes)) };

	if (start.size)
		TRY(dso__peek_debug_file(debuginfo->dso, start, copy->bytes));
	start.data = copy->bytes;
	raw->encoding.sections = debuginfo__sections(debuginfo, raw->place.file);
	if (raw_unit__read_header(raw, start, reader))
		return NULL;
	return debuginfo__corrupt(
		debuginfo, "the unit at 0x%" PRIx64 " has a bad header or an unknown version",
		raw->place.offset);
}

static struct error *catalog__add_section(struct catalog *catalog, uint32_t file, bool is_types)
{
	const struct debug_sections *sections = debuginfo__sections(catalog->debuginfo, file);
	struct bytes section = is_types ? sections->types : sections->info;
	struct reader reader = reader__at(section, 0);

	while (reader__left(&reader)) {
		struct raw_unit raw = { .place = { .offset = reader.pos - section.data,
						   .file = file,
						   .in_types_section = is_types } };

		TRY(vec__push(&catalog->starts, (struct unit_start){}));
		TRY(debuginfo__read_unit_header(catalog->debuginfo, &raw, &reader,
						vec__last(&catalog->starts)));
		TRY(vec__push(&catalog->units, (struct scan_unit){ .raw = raw }));
	}
	return NULL;
}

void catalog__delete(struct catalog *catalog)
{
	if (!catalog)
		return;
	vec__cleanup(&catalog->units);
	vec__cleanup(&catalog->starts);
	free(catalog);
}
DEFINE_SCOPED(catalog)

struct error *catalog__new(struct debuginfo *debuginfo, struct catalog **ret)
{
	SCOPED(catalog) struct catalog *catalog = calloc(1, sizeof(*catalog));

	TRY_ALLOC(catalog);
	catalog->debuginfo = debuginfo;
	TRY(catalog__add_section(catalog, MAIN_FILE, false));
	catalog->nr_main = catalog->units.len;
	TRY(catalog__add_section(catalog, MAIN_FILE, true));
	if (debuginfo->main.alt)
		TRY(catalog__add_section(catalog, ALT_FILE, false));
	*ret = TAKE(catalog);
	return NULL;
}

uint32_t catalog__unit_at(const struct catalog *catalog, uint64_t offset)
{
	const struct scan_unit *units = catalog->units.items;

	return PARTITION_POINT(i, catalog->nr_main,
			       units[i].raw.place.offset + units[i].raw.data.size <= offset);
}

double catalog__share(const struct catalog *catalog, const struct node_list *units)
{
	size_t size = 0;

	vec__for_each(unit, units)
		size += catalog->units.items[*unit].raw.data.size;
	return size ? (double)size / (double)catalog->debuginfo->main.info.size : 0;
}

/*
 * The attributes of the abbreviation @root_code; NULL if any can name or refer to something
 * elsewhere.
 */
static const uint8_t *abbrevs__study(struct reader reader, uint64_t root_code)
{
	const uint64_t harmless =
		~(UINT64_C(1) | UINT64_C(1) << DW_FORM_ref_addr | UINT64_C(1) << DW_FORM_ref_sig8 |
		  UINT64_C(1) << DW_FORM_indirect | UINT64_C(1) << DW_FORM_line_strp |
		  UINT64_C(1) << DW_FORM_implicit_const);
	const uint8_t *root = NULL;
	bool is_plain = true;

	for (uint64_t code; reader__left(&reader) && (code = reader__uleb(&reader));) {
		reader__uleb(&reader);
		reader__uint(&reader, 1);
		root = code == root_code ? reader.pos : root;
		for (;;) {
			uint64_t name, form;

			while (reader.end - reader.pos >= 2 && !(reader.pos[0] >> 7) &&
			       reader.pos[1] < 64 && harmless >> reader.pos[1] & 1)
				reader.pos += 2;
			name = reader__uleb(&reader);
			form = reader__uleb(&reader);
			if (!(name | form))
				break;
			if (form == DW_FORM_implicit_const)
				reader__uleb(&reader);
			else if (form < 64 && !(harmless >> form & 1))
				is_plain &= form == DW_FORM_line_strp && code == root_code;
		}
	}
	return is_plain && !reader.failed ? root : NULL;
}

/* False if @entry is cut short. */
static bool scan_unit__read_root(struct scan_unit *unit, struct reader specs, struct reader entry,
				 bool *is_plain)
{
	unit->lacks_code = true;
	for (;;) {
		uint64_t name = reader__uleb(&specs), form = reader__uleb(&specs), value;

		if (!(name | form))
			return !entry.failed;
		value = form == DW_FORM_implicit_const ?
				(uint64_t)reader__sleb(&specs) :
				encoding__read(&unit->raw.encoding, &entry, form).number;
		if (name == DW_AT_stmt_list)
			unit->raw.place.line_table = value + 1;
		if (name == DW_AT_str_offsets_base)
			unit->raw.place.str_offsets_base = value;
		unit->lacks_code &= name != DW_AT_low_pc && name != DW_AT_ranges;
		*is_plain &= entry.failed || (name != DW_AT_GNU_dwo_id &&
					      (name != DW_AT_language || value != DW_LANG_Go));
	}
}

static struct error *catalog__study_unit(void *data, UNUSED size_t worker, size_t number)
{
	const struct catalog *catalog = data;
	struct scan_unit *unit = &catalog->units.items[number];
	struct bytes abbrevs = catalog->debuginfo->main.abbrev;
	struct bytes start = { catalog->starts.items[number].bytes,
			       MIN(unit->raw.data.size, sizeof(struct unit_start)) };
	struct reader entry = reader__at(start, unit->raw.place.root), specs;
	bool is_plain = !unit->raw.is_skeleton && !unit->raw.type_offset;
	const uint8_t *root;

	unit->lacks_code = !reader__left(&entry);
	if (unit->lacks_code)
		return NULL;
	root = abbrevs__study(reader__at(abbrevs, unit->raw.abbrev_offset), reader__uleb(&entry));
	specs = reader__at(abbrevs, root ? root - abbrevs.data : 0);
	/* An entry that is longer, as with strings of its own, is read where it lies. */
	if (root &&
	    (scan_unit__read_root(unit, specs, entry, &is_plain) ||
	     scan_unit__read_root(unit, specs, reader__at(unit->raw.data, entry.pos - start.data),
				  &is_plain)) &&
	    is_plain)
		return NULL;
	return error__new(ERR_UNSUPPORTED, "a unit does not stand alone");
}

bool catalog__is_searchable(struct catalog *catalog)
{
	const struct debug_sections *sections = &catalog->debuginfo->main;
	size_t count = catalog->units.len;
	SCOPED(error) struct error *err = NULL;

	if (catalog->is_studied || sections->alt || count != catalog->nr_main ||
	    sections->str.size > UINT32_MAX)
		return catalog->is_searchable;
	err = parallel__run(parallel__nr_workers(count / UNITS_PER_WORKER), count,
			    catalog__study_unit, catalog);
	catalog->is_studied = true;
	catalog->is_searchable = !err;
	return !err;
}
