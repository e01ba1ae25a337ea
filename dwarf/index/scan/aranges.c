/* The units that may have code at one address. */
#include "dwarf/index/scan/internal.h"

#define ARANGES_VERSION 2

/* The number of the next set's unit; catalog.nr_main if the set cannot be read. */
static uint32_t catalog__read_set(const struct catalog *catalog, struct reader *section,
				  struct elf_addr addr, bool *covers)
{
	const uint8_t *start = section->pos;
	uint8_t offset_size;
	uint64_t length = read_length(section, &offset_size);
	struct reader set = reader__at(reader__bytes(section, length), 0);
	uint64_t version = reader__uint(&set, 2), offset = reader__uint(&set, offset_size);
	uint64_t address_size = reader__uint(&set, 1), segment_size = reader__uint(&set, 1);

	*covers = false;
	if (set.failed || version != ARANGES_VERSION || address_size != sizeof(addr.v) ||
	    segment_size)
		return catalog->nr_main;
	/* The pairs are aligned to their size, from the start of the set. */
	reader__bytes(&set, (size_t)(start - set.pos) % (2 * address_size));
	while (reader__left(&set)) {
		uint64_t low = reader__uint(&set, address_size);

		*covers |= addr.v - low < reader__uint(&set, address_size);
	}
	return set.failed ? catalog->nr_main : catalog__unit_at(catalog, offset);
}

enum {
	IS_LISTED = 1,
	COVERS = 2, /* a unit may have several sets, and one is enough */
};

struct error *catalog__units_at(const struct catalog *catalog, struct elf_addr addr,
				struct node_list *units)
{
	struct reader section = reader__at(catalog->debuginfo->main.aranges, 0);
	SCOPED(heap) uint8_t *findings = calloc(catalog->nr_main + 1, 1);

	TRY_ALLOC(findings);
	while (reader__left(&section)) {
		bool covers;
		uint32_t unit = catalog__read_set(catalog, &section, addr, &covers);

		findings[unit] |= IS_LISTED | (covers ? COVERS : 0);
	}
	/* clang lists no units. */
	for (uint32_t i = 0; i < catalog->nr_main; i++) {
		if (findings[i] ? findings[i] & COVERS : !catalog->units.items[i].lacks_code)
			TRY(vec__push(units, i));
	}
	return NULL;
}
