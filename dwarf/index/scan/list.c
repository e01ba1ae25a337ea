/* Finds the units that a scan has to read. */
#include "dwarf/index/scan/internal.h"
#include "lib/search.h"

/* The headers of these DWARF 5 sections, after their lengths. */
#define STR_OFFSETS_HEADER_SIZE 4
#define RNGLISTS_HEADER_SIZE 8

static struct error *scan__add_unit(struct scan *scan, struct scan_unit unit)
{
	const struct raw_unit *raw = &unit.raw;

	/* Type units hold no code, and a dwz file's units count once they are imported. */
	unit.is_wanted =
		raw->place.file != ALT_FILE && (!raw->type_offset || scan->part == INDEX_GLOBALS);
	if (raw->type_offset)
		TRY(hashmap__set(&scan->signatures, raw->signature,
				 (void *)(raw->data.data + raw->type_offset)));
	return vec__push(&scan->units, unit);
}

static int compare_addresses(const void *a, const void *b)
{
	const struct scan_unit *const *x = a, *const *y = b;

	return COMPARE((uintptr_t)(*x)->raw.data.data, (uintptr_t)(*y)->raw.data.data);
}

static struct error *scan__sort_units(struct scan *scan)
{
	scan->by_address.len = 0;
	vec__for_each(unit, &scan->units)
		TRY(vec__push(&scan->by_address, unit));
	vec__sort(&scan->by_address, compare_addresses);
	return NULL;
}

struct error *scan__add_units(struct scan *scan, const struct node_list *only)
{
	size_t next = 0;

	vec__for_each(unit, &scan->debuginfo->index->catalog->units) {
		bool is_chosen =
			!only || (next < only->len && only->items[next] == scan->units.len);

		TRY(scan__add_unit(scan, *unit));
		if (is_chosen)
			next++;
		else
			vec__last(&scan->units)->is_wanted = false;
	}
	return scan__sort_units(scan);
}

static struct error *scan__add_line_table(struct scan *scan, struct index_unit place)
{
	struct raw_unit raw = { .place = place,
				.encoding = { .sections = &scan->debuginfo->main,
					      .str_offsets_base = place.str_offsets_base } };

	return place.line_table ? vec__push(&scan->units,
					    (struct scan_unit){ .raw = raw, .is_wanted = true }) :
				  NULL;
}

struct error *scan__add_line_tables(struct scan *scan)
{
	const struct index *index = scan->debuginfo->index;
	const struct index_table *functions = &index->tables[INDEX_FUNCTIONS];

	if (functions->counts) {
		array__for_each(place, functions->units, functions->counts->units)
			TRY(scan__add_line_table(scan, *place));
		return NULL;
	}
	vec__for_each(unit, &index->catalog->units)
		TRY(scan__add_line_table(scan, unit->raw.place));
	return NULL;
}

static uint64_t skeleton_offset(struct unit *unit, unsigned int name)
{
	Dwarf_Attribute attr;
	Dwarf_Word offset;

	return dwarf_formudata(dwarf_attr(&unit->skeleton, name, &attr), &offset) ? 0 : offset;
}

static struct error *scan__add_split_unit(struct scan *scan, uint32_t file, Dwarf_Die *root)
{
	const struct debug_sections *sections = debuginfo__sections(scan->debuginfo, file);
	struct package_offsets package = package_offsets__of(root->cu);
	struct raw_unit raw = { .is_split = true, .linked = &scan->debuginfo->main };
	struct reader reader;
	struct unit *unit;
	size_t length_size;

	TRY(debuginfo__unit_of(scan->debuginfo, root, &unit));
	/* A package may hold units of code that was not linked in. */
	if (!unit->is_split && dwarf_tag(root) != DW_TAG_type_unit)
		return NULL;
	raw.place.file = file;
	raw.place.offset = dwarf_dieoffset(root) - dwarf_cuoffset(root);
	raw.place.in_types_section = unit->version < 5 && !unit->is_split;
	raw.base_address = unit->base.v;
	raw.addr_base = raw.linked->addr.size - unit->addresses.size;
	raw.encoding.str_offsets_base = package.str_offsets;
	raw.ranges_base = skeleton_offset(unit, DW_AT_GNU_ranges_base);
	if (unit->version >= 5) {
		length_size = unit->offset_size == 8 ? 12 : 4;
		raw.encoding.str_offsets_base += length_size + STR_OFFSETS_HEADER_SIZE;
		raw.ranges_base = package.rnglists + length_size + RNGLISTS_HEADER_SIZE;
	}
	reader = reader__at(raw.place.in_types_section ? sections->types : sections->info,
			    raw.place.offset);
	TRY(debuginfo__read_unit_header(scan->debuginfo, &raw, &reader, &(struct unit_start){}));
	raw.abbrev_offset += package.abbrev;
	return scan__add_unit(scan, (struct scan_unit){ .raw = raw });
}

struct error *scan__add_split_units(struct scan *scan)
{
	struct debuginfo *debuginfo = scan->debuginfo;
	Dwarf_Die root;

	/* libdw finds each .dwo, and checks that it belongs to its skeleton. */
	vec__for_each(skeleton, &scan->units) {
		const struct index_unit *place = &skeleton->raw.place;
		struct unit *unit;

		if (!skeleton->is_skeleton)
			continue;
		TRY(index_unit__die(place, debuginfo, place->root, &root));
		TRY(debuginfo__unit_of(debuginfo, &root, &unit));
	}
	for (size_t i = 0; i < debuginfo->splits.len; i++) {
		Dwarf *dwarf = debuginfo->splits.items[i]->dwarf;

		for (Dwarf_CU *cu = NULL;
		     !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &root, NULL);)
			TRY(scan__add_split_unit(scan, FIRST_SPLIT_FILE + i, &root));
	}
	return scan__sort_units(scan);
}

struct scan_unit *scan__unit_at(const struct scan *scan, const uint8_t *die)
{
	struct scan_unit **units = scan->by_address.items;
	size_t after = PARTITION_POINT(i, scan->by_address.len,
				       (uintptr_t)units[i]->raw.data.data <= (uintptr_t)die);

	return after && bytes__hold(units[after - 1]->raw.data, die) ? units[after - 1] : NULL;
}
