#include "dwarf/location/loclist.h"

#include "dwarf/die.h"
#include "dwarf/internal.h"

/* gcc's -gvariable-location-views=incompat5 puts the views in the list itself. */
#define LLE_GNU_VIEW_PAIR 0x09

/* A list is read in chapters of this many entries, once a search has passed several. */
#define CHAPTER_ENTRIES 16
#define LONG_SEARCH (4 * CHAPTER_ENTRIES)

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

/* Where a part of a list starts, and the addresses that it speaks of. */
struct chapter {
	struct loclist list;
	uint64_t lowest, highest;
};

struct contents {
	size_t nr_chapters;
	struct chapter *chapters;
};

static uint64_t loclist__key(const struct loclist *list)
{
	const void *identity[] = { list->unit, list->entries.pos, list->views.pos };

	return hash_bytes(identity, sizeof(identity));
}

/* A damaged list gets none. */
static struct error *loclist__note_contents(struct loclist list)
{
	struct debuginfo *debuginfo = list.unit->debuginfo;
	SCOPED(vec) VEC(struct chapter) chapters = {};
	uint64_t key = loclist__key(&list);
	struct loclist_entry entry;
	struct contents *contents;

	for (size_t i = 0;; i++) {
		struct chapter *chapter;

		if (i % CHAPTER_ENTRIES == 0)
			TRY(vec__push(&chapters, (struct chapter){ list, UINT64_MAX, 0 }));
		if (!loclist__next(&list, &entry))
			break;
		chapter = vec__last(&chapters);
		if (entry.kind == ENTRY_DEFAULT)
			entry.end = UINT64_MAX;
		if (entry.kind == ENTRY_BASE)
			continue;
		chapter->lowest = MIN(chapter->lowest, MIN(entry.start, entry.end));
		chapter->highest = MAX(chapter->highest, MAX(entry.start, entry.end));
	}
	if (list.entries.failed || list.views.failed)
		return NULL;
	TRY_ALLOC(contents = arena__new(&debuginfo->arena, struct contents));
	TRY_ALLOC(contents->chapters = arena__copy_vec(&debuginfo->arena, &chapters));
	contents->nr_chapters = chapters.len;
	return hashmap__set(&debuginfo->loclist_contents, key, contents);
}

struct search {
	struct instant instant;
	struct padding padding;
	uint64_t best_view;
	struct bytes found, fallback;
};

/* Reads up to @limit entries, and says how many. */
static size_t search__read(struct search *search, struct loclist *list, size_t limit)
{
	struct loclist_entry entry;
	size_t count = 0;

	for (; count < limit && search->best_view != search->instant.view &&
	       loclist__next(list, &entry);
	     count++) {
		uint64_t view;

		if (entry.kind == ENTRY_RANGE && search->padding.range.end.v) {
			loclist__skip_padding(list, search->padding, &entry.start,
					      entry.start_view);
			loclist__skip_padding(list, search->padding, &entry.end, entry.end_view);
		}
		view = loclist_entry__first_view(&entry, search->instant);
		if (entry.kind == ENTRY_DEFAULT)
			search->fallback = entry.expression;
		if (entry.kind == ENTRY_RANGE && view < search->best_view) {
			search->best_view = view;
			search->found = entry.expression;
		}
	}
	return count;
}

static void search__read_chapters(struct search *search, const struct contents *contents)
{
	uint64_t addr = search->instant.addr.v, view_before_padding = 0;
	uint64_t lowest =
		search->padding.range.end.v ? MIN(addr, search->padding.range.start.v) : addr;

	array__for_each(chapter, contents->chapters, contents->nr_chapters) {
		struct loclist list;

		if (chapter->lowest > addr || chapter->highest < lowest)
			continue;
		list = chapter->list;
		list.view_before_padding = view_before_padding;
		search__read(search, &list, CHAPTER_ENTRIES);
		view_before_padding = list.view_before_padding;
	}
}

static struct error *search__run(struct search *search, const struct loclist *start, Dwarf_Die *die)
{
	const struct contents *contents =
		hashmap__get(&start->unit->debuginfo->loclist_contents, loclist__key(start));
	struct loclist list = *start;
	size_t count;

	if (contents) {
		search__read_chapters(search, contents);
		return NULL;
	}
	count = search__read(search, &list, SIZE_MAX);
	if (list.entries.failed || list.views.failed)
		return die_corrupt(die, "a location list is cut short");
	return count < LONG_SEARCH ? NULL : loclist__note_contents(*start);
}

struct error *loclist__find(const struct unit *unit, Dwarf_Die *die, Dwarf_Attribute *attribute,
			    struct instant instant, struct padding padding, struct bytes *ret)
{
	struct search search = { instant, padding, .best_view = UINT64_MAX };
	struct loclist list = { .unit = unit, .base = unit->base.v };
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
	TRY(search__run(&search, &list, die));
	*ret = search.best_view == UINT64_MAX ? search.fallback : search.found;
	return NULL;
}
