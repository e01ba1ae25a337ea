#include "dwarf/index/table.h"

#include "dwarf/index/match.h"
#include "lib/memory.h"
#include "lib/search.h"

static void *take(uint8_t *image, size_t *used, size_t count, size_t size)
{
	void *items = image ? image + *used : NULL;

	*used += count * size;
	return items;
}

/* Points the table's arrays into @image, which may be NULL, and returns their total size. */
static size_t index_table__lay_out(struct index_table *table, uint8_t *image,
				   const struct index_counts *counts)
{
	size_t used = 0;

	table->counts = take(image, &used, 1, sizeof(*counts));
	table->units = take(image, &used, counts->units, sizeof(*table->units));
	table->names = take(image, &used, counts->names, sizeof(*table->names));
	table->spans = take(image, &used, counts->spans, sizeof(*table->spans));
	table->dies = take(image, &used, counts->dies, sizeof(*table->dies));
	table->entry_names = take(image, &used, counts->entries, sizeof(*table->entry_names));
	table->buckets = take(image, &used, counts->buckets, sizeof(*table->buckets));
	table->strings = take(image, &used, counts->string_bytes, 1);
	return used;
}

struct error *index_table__init(struct index_table *table, const struct index_counts *counts)
{
	size_t size = index_table__lay_out(table, NULL, counts);
	uint8_t *image = memory__map(size);

	TRY_ALLOC(image);
	table->image = (struct bytes){ image, index_table__lay_out(table, image, counts) };
	*table->counts = *counts;
	return NULL;
}

static bool all_below(const uint32_t *numbers, size_t count, uint32_t limit)
{
	bool ok = true;

	for (size_t i = 0; i < count; i++)
		ok &= numbers[i] < limit;
	return ok;
}

static bool index_table__names_fit(const struct index_table *table)
{
	const struct index_counts *counts = table->counts;
	bool ok = counts->names && counts->buckets && counts->string_bytes &&
		  !table->strings[counts->string_bytes - 1];

	for (uint32_t i = 0; ok && i < counts->names; i++) {
		const struct index_name *name = &table->names[i];

		ok = MAX(name->parent, name->next) < MAX(i, 1) &&
		     name->text < counts->string_bytes && name->end <= counts->entries;
	}
	return ok && all_below(table->buckets, counts->buckets, counts->names) &&
	       all_below(table->entry_names, counts->entries, counts->names);
}

static bool index_table__entries_fit(const struct index_table *table)
{
	const struct index_counts *counts = table->counts;
	uint32_t last = 0;

	if (counts->entries && (!counts->units || table->units[0].first_entry))
		return false;
	array__for_each(unit, table->units, counts->units) {
		if (unit->first_entry < last)
			return false;
		last = unit->first_entry;
	}
	array__for_each(span, table->spans, counts->spans) {
		if (span->entry >= counts->entries)
			return false;
	}
	return last <= counts->entries;
}

bool index_image__is_well_formed(struct bytes image)
{
	const struct index_counts *counts = (const struct index_counts *)image.data;
	struct index_table table;

	if (image.size < sizeof(*counts) ||
	    index_table__lay_out(&table, NULL, counts) != image.size)
		return false;
	index_table__lay_out(&table, (uint8_t *)image.data, counts);
	return index_table__names_fit(&table) && index_table__entries_fit(&table);
}

bool index_table__adopt(struct index_table *table, enum index_part part, struct bytes image)
{
	const struct index_counts *counts = (const struct index_counts *)image.data;

	if (counts->dies != (part == INDEX_FILES ? 0 : counts->entries)) {
		memory__unmap(image);
		return false;
	}
	table->image = image;
	index_table__lay_out(table, (uint8_t *)image.data, counts);
	return true;
}

void index_table__cleanup(struct index_table *table)
{
	memory__unmap(table->image);
	*table = (struct index_table){};
}

static int compare_spans(const void *a, const void *b)
{
	const struct index_span *x = a, *y = b;

	return COMPARE(x->range.start.v, y->range.start.v) ?: COMPARE(x->entry, y->entry);
}

void index_table__order_spans(struct index_table *table)
{
	struct index_span *spans = table->spans;

	qsort(spans, table->counts->spans, sizeof(*spans), compare_spans);
	for (uint32_t i = 0, first = 0; i < table->counts->spans; i++) {
		while (spans[first].range.end.v <= spans[i].range.start.v)
			first++;
		spans[i].overlapped = i - first;
	}
}

void index_table__link_names(struct index_table *table)
{
	for (uint32_t i = 1; i < table->counts->names; i++) {
		struct index_name *name = &table->names[i];
		uint32_t key = name_key(index_table__text(table, i), name->kind == NAME_DOTTED);
		uint32_t *bucket = &table->buckets[key % table->counts->buckets];

		name->next = *bucket;
		*bucket = i;
	}
}

void index_table__bound_names(struct index_table *table)
{
	for (uint32_t i = 0; i < table->counts->entries; i++) {
		struct index_name *name = &table->names[table->entry_names[i]];

		name->first = name->end ? name->first : i;
		name->end = i + 1;
	}
}

uint32_t index_table__bucket(const struct index_table *table, uint32_t key)
{
	return table->buckets[key % table->counts->buckets];
}

const struct index_unit *index_table__unit_of(const struct index_table *table, uint32_t entry)
{
	return table->units - 1 +
	       PARTITION_POINT(i, table->counts->units, table->units[i].first_entry <= entry);
}

static bool unit_starts_by(const struct index_unit *unit, uint32_t file, uint64_t offset)
{
	return unit->file == file ? !unit->in_types_section && unit->offset <= offset :
				    unit->file < file;
}

bool index_table__find_die(const struct index_table *table, uint32_t file, uint64_t offset,
			   uint32_t *ret)
{
	const struct index_counts *counts = table->counts;
	size_t after =
		PARTITION_POINT(i, counts->units, unit_starts_by(&table->units[i], file, offset));
	const struct index_unit *unit = after ? &table->units[after - 1] : NULL;
	uint32_t end = after < counts->units ? table->units[after].first_entry : counts->entries;

	if (!unit || unit->file != file)
		return false;
	offset -= unit->offset;
	*ret = unit->first_entry +
	       PARTITION_POINT(i, end - unit->first_entry,
			       table->dies[unit->first_entry + i].offset < offset);
	return *ret < end && table->dies[*ret].offset == offset;
}

size_t index_table__spans_near(const struct index_table *table, struct elf_addr addr,
			       const struct index_span **ret)
{
	size_t end =
		PARTITION_POINT(i, table->counts->spans, table->spans[i].range.start.v <= addr.v);
	size_t count = end ? MIN((size_t)table->spans[end - 1].overlapped + 1, end) : 0;

	*ret = table->spans + end - count;
	return count;
}
