/* libdw reads call frames, but offers neither a frame's LSDA nor the format of that table. */
#include "flow/unwind.h"

#include <dwarf.h>

#include "flow/cache.h"
#include "lib/search.h"

#define FORMAT_MASK 0x0f
#define SORTED_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define SORTED_ENTRY_SIZE 8

/* A reader that knows the address of what it reads, for self-relative pointers. */
struct cursor {
	struct reader reader;
	uint64_t end_addr;
};

struct cie {
	uint8_t code_encoding;
	uint8_t lsda_encoding;
	bool has_augmentation;
};

static uint64_t cursor__addr(const struct cursor *cursor)
{
	return cursor->end_addr - reader__left(&cursor->reader);
}

static struct error *cursor__open(struct dso *dso, uint64_t addr, struct cursor *ret)
{
	const struct dso_section *section = dso__section_at(dso, (struct elf_addr){ addr });
	struct bytes bytes = {};

	if (section)
		TRY(dso__read(dso, (struct elf_addr){ addr }, section->range.end.v - addr, &bytes));
	*ret = (struct cursor){ reader__at(bytes, 0), addr + bytes.size };
	return NULL;
}

/* Splits off the next @size bytes. */
static struct cursor cursor__take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = { reader__at(reader__bytes(&cursor->reader, size), 0), 0 };

	part.reader.failed = cursor->reader.failed;
	part.end_addr = cursor__addr(cursor);
	return part;
}

static struct cursor cursor__take_record(struct cursor *cursor)
{
	uint64_t size = reader__uint(&cursor->reader, 4);

	if (size == UINT32_MAX)
		size = reader__uint(&cursor->reader, 8);
	return cursor__take(cursor, size);
}

static uint64_t read_number(struct reader *reader, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_uleb128:
		return reader__uleb(reader);
	case DW_EH_PE_sleb128:
		return reader__sleb(reader);
	case DW_EH_PE_udata2:
		return reader__uint(reader, 2);
	case DW_EH_PE_sdata2:
		return reader__int(reader, 2);
	case DW_EH_PE_udata4:
		return reader__uint(reader, 4);
	case DW_EH_PE_sdata4:
		return reader__int(reader, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader__uint(reader, 8);
	default:
		reader__fail(reader);
		return 0;
	}
}

static uint64_t cursor__pointer(struct cursor *cursor, uint8_t encoding)
{
	uint64_t here = cursor__addr(cursor), value;

	if (encoding == DW_EH_PE_omit)
		return 0;
	value = read_number(&cursor->reader, encoding & FORMAT_MASK);
	switch (encoding & ~(FORMAT_MASK | DW_EH_PE_indirect)) {
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_pcrel:
		return value ? here + value : 0;
	default:
		reader__fail(&cursor->reader);
		return 0;
	}
}

static bool parse_cie(struct cursor cursor, struct cie *ret)
{
	struct cursor record = cursor__take_record(&cursor);
	struct reader *reader = &record.reader;
	uint64_t id = reader__uint(reader, 4), version = reader__uint(reader, 1);
	const char *augmentation = reader__string(reader);

	*ret = (struct cie){ DW_EH_PE_absptr, DW_EH_PE_omit, augmentation[0] == 'z' };
	if (id || !ret->has_augmentation)
		return !id && !reader->failed;
	reader__uleb(reader); /* code alignment */
	reader__sleb(reader); /* data alignment */
	reader__uleb(reader); /* return register */
	reader__uleb(reader); /* size of the rest */
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			ret->code_encoding = reader__uint(reader, 1);
		else if (*letter == 'L')
			ret->lsda_encoding = reader__uint(reader, 1);
		else if (*letter == 'P')
			cursor__pointer(&record, reader__uint(reader, 1));
	}
	return version && !reader->failed;
}

static bool moves_cfa(uint8_t operation)
{
	return operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset ||
	       operation == DW_CFA_def_cfa_expression;
}

/* Gives an empty range for a CIE, and for a record that makes no sense. */
static struct error *parse_fde(struct dso *dso, struct cursor record, struct frame_info *ret)
{
	uint64_t here = cursor__addr(&record), cie_distance = reader__uint(&record.reader, 4);
	struct frame_info frame = {};
	struct cursor cie_cursor;
	struct cie cie;

	*ret = frame;
	if (!cie_distance)
		return NULL;
	TRY(cursor__open(dso, here - cie_distance, &cie_cursor));
	if (!parse_cie(cie_cursor, &cie))
		return NULL;
	frame.range.start.v = cursor__pointer(&record, cie.code_encoding);
	frame.range.end.v =
		frame.range.start.v + read_number(&record.reader, cie.code_encoding & FORMAT_MASK);
	if (cie.has_augmentation) {
		struct cursor data = cursor__take(&record, reader__uleb(&record.reader));

		frame.lsda.v = cursor__pointer(&data, cie.lsda_encoding);
	}
	frame.starts_in_frame = reader__left(&record.reader) && moves_cfa(*record.reader.pos);
	if (!record.reader.failed)
		*ret = frame;
	return NULL;
}

static struct error *load_header(struct dso *dso, struct frame_table *table)
{
	const struct dso_section *section = dso__section(dso, ".eh_frame_hdr");
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	struct cursor cursor;
	uint64_t count;

	if (!section)
		return NULL;
	TRY(cursor__open(dso, section->range.start.v, &cursor));
	version = reader__uint(&cursor.reader, 1);
	frames_encoding = reader__uint(&cursor.reader, 1);
	count_encoding = reader__uint(&cursor.reader, 1);
	entry_encoding = reader__uint(&cursor.reader, 1);
	cursor__pointer(&cursor, frames_encoding);
	count = cursor__pointer(&cursor, count_encoding);
	if (version == 1 && entry_encoding == SORTED_ENCODING && count <= UINT32_MAX) {
		table->header = section->range.start;
		table->sorted = reader__bytes(&cursor.reader, count * SORTED_ENTRY_SIZE);
	}
	return NULL;
}

static int compare_entries(const void *a, const void *b)
{
	const struct frame_entry *x = a, *y = b;

	return COMPARE(x->start.v, y->start.v);
}

static struct error *list_frames(struct dso *dso, struct frame_table *table)
{
	const struct dso_section *section = dso__section(dso, ".eh_frame");
	struct cursor cursor;

	if (!section)
		return NULL;
	TRY(cursor__open(dso, section->range.start.v, &cursor));
	while (reader__left(&cursor.reader)) {
		struct elf_addr record = { cursor__addr(&cursor) };
		struct frame_info frame;

		TRY(parse_fde(dso, cursor__take_record(&cursor), &frame));
		if (frame.range.end.v > frame.range.start.v)
			TRY(vec__push(&table->entries,
				      (struct frame_entry){ frame.range.start, record }));
	}
	vec__sort(&table->entries, compare_entries);
	return NULL;
}

static struct frame_entry entry_at(const struct frame_table *table, size_t index)
{
	struct frame_entry entry;
	struct reader reader;

	if (!table->sorted.size)
		return table->entries.items[index];
	reader = reader__at(table->sorted, index * SORTED_ENTRY_SIZE);
	entry.start.v = table->header.v + reader__int(&reader, 4);
	entry.record.v = table->header.v + reader__int(&reader, 4);
	return entry;
}

struct error *dso__frame_at(struct dso *dso, struct elf_addr addr, struct frame_info *ret)
{
	struct frame_table *table;
	struct code_cache *cache;
	struct cursor cursor;
	size_t count, after;

	TRY(code_cache__of(dso, &cache));
	table = &cache->frames;
	if (!table->loaded) {
		TRY(load_header(dso, table));
		if (!table->sorted.size)
			TRY(list_frames(dso, table));
		table->loaded = true;
	}
	count = table->sorted.size ? table->sorted.size / SORTED_ENTRY_SIZE : table->entries.len;
	after = PARTITION_POINT(i, count, entry_at(table, i).start.v <= addr.v);
	*ret = (struct frame_info){};
	if (!after)
		return NULL;
	TRY(cursor__open(dso, entry_at(table, after - 1).record.v, &cursor));
	TRY(parse_fde(dso, cursor__take_record(&cursor), ret));
	if (!addr_range__contains(ret->range, addr))
		*ret = (struct frame_info){};
	return NULL;
}

struct error *dso__landing_pads(struct dso *dso, const struct frame_info *frame,
				struct landing_pad_list *list, bool *understood)
{
	uint64_t start = frame->range.start.v, pad_base = start;
	struct cursor cursor, sites;
	uint8_t encoding;

	TRY(cursor__open(dso, frame->lsda.v, &cursor));
	encoding = reader__uint(&cursor.reader, 1);
	if (encoding != DW_EH_PE_omit)
		pad_base = cursor__pointer(&cursor, encoding);
	if (reader__uint(&cursor.reader, 1) != DW_EH_PE_omit)
		reader__uleb(&cursor.reader); /* where the types are */
	encoding = reader__uint(&cursor.reader, 1);
	sites = cursor__take(&cursor, reader__uleb(&cursor.reader));
	while (reader__left(&sites.reader)) {
		struct landing_pad site;
		uint64_t pad;

		site.calls.start.v = start + cursor__pointer(&sites, encoding);
		site.calls.end.v = site.calls.start.v + cursor__pointer(&sites, encoding);
		pad = cursor__pointer(&sites, encoding);
		site.pad.v = pad_base + pad;
		reader__uleb(&sites.reader); /* the action */
		if (pad && !sites.reader.failed)
			TRY(vec__push(list, site));
	}
	*understood = !sites.reader.failed;
	return NULL;
}
