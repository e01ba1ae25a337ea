/* Narrows a scan to the units that may have code at one address. */
#include "dwarf/index/scan/internal.h"

#define ARANGES_VERSION 2
/* clang lists no units. Scanning much of the file for one address is a waste of that work. */
#define LARGEST_SHARE 4

/* The next set's unit, or NULL if the set cannot be read. */
static struct scan_unit *scan__read_set(const struct scan *scan, struct reader *section,
					struct elf_addr addr, bool *covers)
{
	const uint8_t *start = section->pos;
	uint8_t offset_size;
	uint64_t length = read_length(section, &offset_size);
	struct reader set = reader__at(reader__bytes(section, length), 0);
	uint64_t version = reader__uint(&set, 2), offset = reader__uint(&set, offset_size);
	uint64_t address_size = reader__uint(&set, 1), segment_size = reader__uint(&set, 1);
	struct bytes unit = bytes__from(scan->debuginfo->main.info, offset);

	if (set.failed || version != ARANGES_VERSION || address_size != sizeof(addr.v) ||
	    segment_size)
		return NULL;
	/* The pairs are aligned to their size, from the start of the set. */
	reader__bytes(&set, (size_t)(start - set.pos) % (2 * address_size));
	for (*covers = false; reader__left(&set);) {
		uint64_t low = reader__uint(&set, address_size);

		*covers |= addr.v - low < reader__uint(&set, address_size);
	}
	return set.failed ? NULL : scan__unit_at(scan, unit.data);
}

/* Gives @verdict to each unit with a set that does, or does not, cover @addr. */
static void scan__want_listed(struct scan *scan, struct elf_addr addr, bool verdict)
{
	struct reader section = reader__at(scan->debuginfo->main.aranges, 0);

	while (reader__left(&section)) {
		bool covers;
		struct scan_unit *unit = scan__read_set(scan, &section, addr, &covers);

		if (unit && covers == verdict)
			unit->is_wanted = verdict;
	}
}

bool scan__narrow_to(struct scan *scan, struct elf_addr addr)
{
	size_t wanted = 0;

	/* A unit may have several sets, and one that covers is enough. */
	scan__want_listed(scan, addr, false);
	scan__want_listed(scan, addr, true);
	vec__for_each(unit, &scan->units)
		wanted += unit->is_wanted ? unit->raw.data.size : 0;
	return wanted <= scan->debuginfo->main.info.size / LARGEST_SHARE;
}
