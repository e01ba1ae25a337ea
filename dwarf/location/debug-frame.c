#include "dwarf/location/debug-frame.h"

#include "dwarf/internal.h"
#include "dwarf/raw/window.h"
#include "lib/search.h"

/* About where searching from the start has cost as much as sorting. */
#define MAX_UNSORTED_LOOKUPS 64

/* One entry of the section, which is a CIE or an FDE. */
struct cfi_entry {
	struct bytes bytes;
	size_t id_at; /* where its CIE pointer is */
	uint8_t id_size;
	uint64_t id;
	struct reader rest;
};

static struct cfi_entry cfi_entry__read(struct reader *section)
{
	const uint8_t *start = section->pos;
	struct cfi_entry entry = {};
	uint64_t length = read_length(section, &entry.id_size);

	entry.id_at = section->pos - start;
	entry.rest = reader__at(reader__bytes(section, length), 0);
	entry.bytes = (struct bytes){ start, section->pos - start };
	entry.id = reader__int(&entry.rest, entry.id_size);
	return entry;
}

static struct error *cfi_table__read(struct cfi_table *table, struct bytes section)
{
	struct reader reader = reader__at(section, 0);

	while (reader__left(&reader)) {
		struct cfi_entry entry = cfi_entry__read(&reader);
		struct cfi_span span = { .offset = entry.bytes.data - section.data };

		span.range.start.v = reader__uint(&entry.rest, sizeof(uint64_t));
		span.range.end.v = span.range.start.v + reader__uint(&entry.rest, sizeof(uint64_t));
		/* Dropped code starts at 0. */
		if (entry.id != DW_CIE_ID_64 && !entry.rest.failed && span.range.start.v)
			TRY(vec__push(&table->spans, span));
	}
	return NULL;
}

static int compare_cfi_spans(const void *a, const void *b)
{
	const struct cfi_span *x = a, *y = b;

	return COMPARE(x->range.start.v, y->range.start.v) ?: COMPARE(x->offset, y->offset);
}

/* Both ways give the last span that starts at or before @addr. */
static const struct cfi_span *cfi_table__find(struct cfi_table *table, struct elf_addr addr)
{
	const struct cfi_span *spans = table->spans.items, *found = NULL;
	uint64_t nearest = UINT64_MAX;

	if (++table->nr_lookups == MAX_UNSORTED_LOOKUPS)
		vec__sort(&table->spans, compare_cfi_spans);
	if (table->nr_lookups >= MAX_UNSORTED_LOOKUPS) {
		size_t after =
			PARTITION_POINT(i, table->spans.len, spans[i].range.start.v <= addr.v);

		return after ? &spans[after - 1] : NULL;
	}
	array__for_each(span, spans, table->spans.len) {
		if (addr.v - span->range.start.v <= nearest) {
			nearest = addr.v - span->range.start.v;
			found = span;
		}
	}
	return found;
}

/* Opens a window of a section that holds only the FDE at @offset, after its CIE. */
static struct error *cfi_table__open(struct cfi_table *table, struct bytes section, uint64_t offset)
{
	struct reader reader = reader__at(section, offset);
	struct cfi_entry fde = cfi_entry__read(&reader), cie;
	struct strbuf *copy = &table->shown;

	reader = reader__at(section, fde.id);
	cie = cfi_entry__read(&reader);
	if (cie.rest.failed)
		return NULL;
	strbuf__truncate(copy, 0);
	strbuf__add(copy, (const char *)cie.bytes.data, cie.bytes.size);
	strbuf__add(copy, (const char *)fde.bytes.data, fde.bytes.size);
	TRY(strbuf__check(copy));
	memset(copy->text + cie.bytes.size + fde.id_at, 0, fde.id_size);
	TRY_ALLOC(table->window = window__new(table->image,
					      (struct bytes){ (uint8_t *)copy->text, copy->len }));
	return NULL;
}

struct error *cfi_table__at(struct cfi_table *table, struct debuginfo *debuginfo,
			    struct elf_addr addr, Dwarf_CFI **ret)
{
	const struct named_section section = { "frame", &debuginfo->main.frame };
	const struct cfi_span *span;

	*ret = NULL;
	if (!section.bytes->size)
		return NULL;
	if (!table->image) {
		TRY(cfi_table__read(table, *section.bytes));
		TRY(window_image__new(debuginfo->file->elf, &section, 1, &table->image));
	}
	if (!addr_range__contains(table->shown_range, addr)) {
		span = cfi_table__find(table, addr);
		if (!span || !addr_range__contains(span->range, addr))
			return NULL;
		window__delete(TAKE(table->window));
		table->shown_range = span->range;
		TRY(cfi_table__open(table, *section.bytes, span->offset));
	}
	*ret = dwarf_getcfi(table->window);
	return NULL;
}

void cfi_table__cleanup(struct cfi_table *table)
{
	window__delete(table->window);
	free(table->image);
	strbuf__cleanup(&table->shown);
	vec__cleanup(&table->spans);
}
