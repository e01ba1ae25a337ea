#include "dwarf/location/loclist.h"

#include "dwarf/die.h"

/* gcc's -gvariable-location-views=incompat5 puts the views in the list itself. */
#define LLE_GNU_VIEW_PAIR 0x09

struct loclist {
	const struct unit *unit;
	struct reader entries;
	struct reader views; /* two numbers for each entry that has a range */
	uint64_t base;
	bool has_views;
	uint64_t
		view_before_padding; /* the latest; UINT64_MAX once the list has passed the label */
};

struct loclist_entry {
	enum {
		ENTRY_END,
		ENTRY_BASE,
		ENTRY_RANGE,
		ENTRY_DEFAULT
	} kind;
	uint64_t start, end;
	uint64_t start_view, end_view;
	struct bytes expression;
};

bool unit__address(const struct unit *unit, uint64_t index, uint64_t *ret)
{
	struct reader reader;

	if (index >= unit->addresses.size)
		return false;
	reader = reader__at(unit->addresses, index * unit->address_size);
	*ret = reader__uint(&reader, unit->address_size);
	return !reader.failed;
}

static uint64_t loclist__indexed_address(struct loclist *list)
{
	uint64_t address = 0;

	if (!unit__address(list->unit, reader__uleb(&list->entries), &address))
		reader__fail(&list->entries);
	return address;
}

static uint64_t loclist__address(struct loclist *list)
{
	return reader__uint(&list->entries, list->unit->address_size);
}

static void loclist__next_dwarf4(struct loclist *list, struct loclist_entry *entry)
{
	uint64_t start = loclist__address(list), end = loclist__address(list);

	if (start == UINT64_MAX) {
		entry->kind = ENTRY_BASE;
		list->base = end;
	} else if (start || end) {
		entry->kind = ENTRY_RANGE;
		entry->start = list->base + start;
		entry->end = list->base + end;
		entry->expression = reader__bytes(&list->entries, reader__uint(&list->entries, 2));
	}
}

/* Split DWARF 4 has the first few kinds of DWARF 5, with lengths of a fixed size. */
static void loclist__next_dwarf5(struct loclist *list, struct loclist_entry *entry)
{
	struct reader *reader = &list->entries;
	unsigned int code = reader__uint(reader, 1);
	bool is_gnu = list->unit->version < 5;

	if (code == LLE_GNU_VIEW_PAIR) {
		entry->start_view = reader__uleb(reader);
		entry->end_view = reader__uleb(reader);
		code = reader__uint(reader, 1);
	}
	entry->kind = ENTRY_RANGE;
	switch (code) {
	case DW_LLE_base_addressx:
	case DW_LLE_base_address:
		entry->kind = ENTRY_BASE;
		list->base = code == DW_LLE_base_address ? loclist__address(list) :
							   loclist__indexed_address(list);
		return;
	case DW_LLE_startx_endx:
		entry->start = loclist__indexed_address(list);
		entry->end = loclist__indexed_address(list);
		break;
	case DW_LLE_startx_length:
		entry->start = loclist__indexed_address(list);
		entry->end =
			entry->start + (is_gnu ? reader__uint(reader, 4) : reader__uleb(reader));
		break;
	case DW_LLE_offset_pair:
		entry->start = list->base + reader__uleb(reader);
		entry->end = list->base + reader__uleb(reader);
		break;
	case DW_LLE_start_end:
		entry->start = loclist__address(list);
		entry->end = loclist__address(list);
		break;
	case DW_LLE_start_length:
		entry->start = loclist__address(list);
		entry->end = entry->start + reader__uleb(reader);
		break;
	case DW_LLE_default_location:
		entry->kind = ENTRY_DEFAULT;
		break;
	default:
		reader__fail(reader);
		FALLTHROUGH;
	case DW_LLE_end_of_list:
		entry->kind = ENTRY_END;
		return;
	}
	entry->expression =
		reader__bytes(reader, is_gnu ? reader__uint(reader, 2) : reader__uleb(reader));
}

static bool loclist__next(struct loclist *list, struct loclist_entry *entry)
{
	*entry = (struct loclist_entry){ .kind = ENTRY_END };
	if (list->unit->version >= 5 || list->unit->is_split)
		loclist__next_dwarf5(list, entry);
	else
		loclist__next_dwarf4(list, entry);
	if (entry->kind == ENTRY_RANGE && list->has_views) {
		entry->start_view = reader__uleb(&list->views);
		entry->end_view = reader__uleb(&list->views);
	}
	return entry->kind != ENTRY_END && !list->entries.failed;
}

/*
 * gcc names one address for all that happens between two instructions. If padding and a label lie
 * between them, it is that of the padding, even for the views that count from 0 again at the label.
 */
static void loclist__skip_padding(struct loclist *list, struct padding padding, uint64_t *addr,
				  uint64_t view)
{
	if (*addr != padding.range.start.v || !list->has_views)
		return;
	if (view < padding.nr_views && view >= list->view_before_padding) {
		list->view_before_padding = view;
		return;
	}
	list->view_before_padding = UINT64_MAX;
	*addr = padding.range.end.v;
}

/* The first view of @instant that the entry covers, or UINT64_MAX. */
static uint64_t loclist_entry__first_view(const struct loclist_entry *entry, struct instant instant)
{
	uint64_t addr = instant.addr.v, view = instant.view;

	if (addr < entry->start || addr > entry->end)
		return UINT64_MAX;
	if (addr == entry->start)
		view = MAX(view, entry->start_view);
	if (view > instant.last_view || (addr == entry->end && view >= entry->end_view))
		return UINT64_MAX;
	return view;
}

bool attribute__is_loclist(const Dwarf_Attribute *attribute)
{
	return attribute->form == DW_FORM_sec_offset || attribute->form == DW_FORM_loclistx ||
	       attribute->form == DW_FORM_data4 || attribute->form == DW_FORM_data8;
}

/* Read in place: for split units, what dwarf_formudata() adds to an offset differs by version. */
static struct reader attribute__list(const struct unit *unit, const Dwarf_Attribute *attribute)
{
	struct reader value = { attribute->valp, attribute->valp + MAX_LEB128_SIZE, false }, table;
	size_t size = attribute->form == DW_FORM_data4 ? 4 :
		      attribute->form == DW_FORM_data8 ? 8 :
							 unit->offset_size;
	uint64_t offset;

	/* In a DWARF 5 .dwo, gcc counts the views from the end of the section's header. */
	if (attribute->code == DW_AT_GNU_locviews && unit->is_split && unit->version >= 5)
		return reader__at(unit->locations,
				  unit->loclists_base + reader__uint(&value, size));
	if (attribute->form != DW_FORM_loclistx)
		return reader__at(unit->locations, reader__uint(&value, size));
	table = reader__at(unit->locations, unit->loclists_base + reader__uleb(&value) * size);
	offset = reader__uint(&table, size);
	return table.failed ? table : reader__at(unit->locations, unit->loclists_base + offset);
}

struct error *loclist__find(const struct unit *unit, Dwarf_Die *die, Dwarf_Attribute *attribute,
			    struct instant instant, struct padding padding, struct bytes *ret)
{
	struct loclist list = { .unit = unit, .base = unit->base.v };
	struct bytes found = {}, fallback = {};
	uint64_t best_view = UINT64_MAX;
	struct loclist_entry entry;
	Dwarf_Attribute views;
	Dwarf_Block block;

	if (!attribute__is_loclist(attribute)) {
		if (dwarf_formblock(attribute, &block) != 0)
			return die_corrupt(die, "cannot read a location");
		*ret = (struct bytes){ block.data, block.length };
		return NULL;
	}
	list.entries = attribute__list(unit, attribute);
	list.has_views =
		attribute->code == DW_AT_location && dwarf_attr(die, DW_AT_GNU_locviews, &views);
	if (list.has_views)
		list.views = attribute__list(unit, &views);
	while (best_view != instant.view && loclist__next(&list, &entry)) {
		uint64_t view;

		if (entry.kind == ENTRY_RANGE && padding.range.end.v) {
			loclist__skip_padding(&list, padding, &entry.start, entry.start_view);
			loclist__skip_padding(&list, padding, &entry.end, entry.end_view);
		}
		view = loclist_entry__first_view(&entry, instant);
		if (entry.kind == ENTRY_DEFAULT)
			fallback = entry.expression;
		if (entry.kind == ENTRY_RANGE && view < best_view) {
			best_view = view;
			found = entry.expression;
		}
	}
	if (list.entries.failed || list.views.failed)
		return die_corrupt(die, "a location list is cut short");
	*ret = best_view == UINT64_MAX ? fallback : found;
	return NULL;
}
