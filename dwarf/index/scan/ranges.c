/* The code that a DIE covers, in every encoding from DWARF 2 to 5. */
#include "dwarf/index/scan/unit.h"

struct range_reader {
	const struct raw_unit *unit;
	struct reader reader;
	uint64_t base;
	struct range_list *list;
};

static bool raw_unit__indexed_address(const struct raw_unit *unit, uint64_t index, uint64_t *ret)
{
	return read_table_entry(unit->linked->addr, unit->addr_base, index,
				unit->encoding.address_size, ret);
}

bool raw_unit__address(const struct raw_unit *unit, struct form_value value, uint64_t *ret)
{
	switch (value.form) {
	case DW_FORM_addr:
		*ret = value.number;
		return true;
	case DW_FORM_addrx:
	case DW_FORM_addrx1:
	case DW_FORM_addrx2:
	case DW_FORM_addrx3:
	case DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return raw_unit__indexed_address(unit, value.number, ret);
	default:
		return false;
	}
}

static struct error *add_range(struct range_list *list, uint64_t start, uint64_t end)
{
	return start < end ? vec__push(list, (struct addr_range){ { start }, { end } }) : NULL;
}

static uint64_t range_reader__address(struct range_reader *ranges, bool is_indexed)
{
	uint64_t addr = 0;

	if (!is_indexed)
		return reader__uint(&ranges->reader, ranges->unit->encoding.address_size);
	if (!raw_unit__indexed_address(ranges->unit, reader__uleb(&ranges->reader), &addr))
		reader__fail(&ranges->reader);
	return addr;
}

static struct error *range_reader__read_pairs(struct range_reader *ranges)
{
	uint64_t sets_base = UINT64_MAX >> (64 - 8 * ranges->unit->encoding.address_size);

	for (;;) {
		uint64_t start = range_reader__address(ranges, false);
		uint64_t end = range_reader__address(ranges, false);

		if (!start && !end)
			return NULL;
		if (start == sets_base)
			ranges->base = end;
		else
			TRY(add_range(ranges->list, ranges->base + start, ranges->base + end));
	}
}

static struct error *range_reader__read_entries(struct range_reader *ranges)
{
	struct reader *reader = &ranges->reader;

	for (;;) {
		uint64_t kind = reader__uint(reader, 1), start = 0, end = 0;

		switch (kind) {
		case DW_RLE_end_of_list:
			return NULL;
		case DW_RLE_base_address:
		case DW_RLE_base_addressx:
			ranges->base = range_reader__address(ranges, kind == DW_RLE_base_addressx);
			break;
		case DW_RLE_start_end:
		case DW_RLE_startx_endx:
			start = range_reader__address(ranges, kind == DW_RLE_startx_endx);
			end = range_reader__address(ranges, kind == DW_RLE_startx_endx);
			break;
		case DW_RLE_start_length:
		case DW_RLE_startx_length:
			start = range_reader__address(ranges, kind == DW_RLE_startx_length);
			end = start + reader__uleb(reader);
			break;
		case DW_RLE_offset_pair:
			start = ranges->base + reader__uleb(reader);
			end = ranges->base + reader__uleb(reader);
			break;
		default:
			reader__fail(reader);
		}
		TRY(add_range(ranges->list, start, end));
	}
}

static struct error *range_reader__read(struct range_reader *ranges, struct form_value value)
{
	const struct raw_unit *unit = ranges->unit;
	struct bytes lists = unit->encoding.sections->rnglists;
	uint64_t offset = value.number;

	if (unit->encoding.version < 5) {
		offset += unit->is_split ? unit->ranges_base : 0;
		ranges->reader = reader__at(unit->linked->ranges, offset);
		return range_reader__read_pairs(ranges);
	}
	if (value.form == DW_FORM_rnglistx) {
		bool found = read_table_entry(lists, unit->ranges_base, value.number,
					      unit->encoding.offset_size, &offset);

		offset = found ? unit->ranges_base + offset : UINT64_MAX;
	}
	ranges->reader = reader__at(lists, offset);
	return range_reader__read_entries(ranges);
}

struct error *raw_unit__ranges(const struct raw_unit *unit, const struct raw_die *die,
			       struct range_list *list)
{
	struct range_reader ranges = { .unit = unit, .base = unit->base_address, .list = list };
	uint64_t start, end;

	list->len = 0;
	if (die->ranges.form) {
		TRY(range_reader__read(&ranges, die->ranges));
		return ranges.reader.failed ? error__new(ERR_CORRUPT, "it has a bad range list") :
					      NULL;
	}
	if (!die->low_pc.form || !die->high_pc.form)
		return NULL;
	if (!raw_unit__address(unit, die->low_pc, &start))
		return error__new(ERR_CORRUPT, "it has a bad address");
	if (!raw_unit__address(unit, die->high_pc, &end))
		end = start + die->high_pc.number;
	return add_range(list, start, end);
}
