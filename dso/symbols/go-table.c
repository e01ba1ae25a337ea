#include "dso/symbols/go-table.h"

#include "dso/symbols/symtab.h"
#include "lib/reader.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD sizeof(uint64_t)

static uint64_t number_at(struct bytes bytes, uint64_t offset, size_t size)
{
	struct reader reader = reader__at(bytes, offset);

	return reader__uint(&reader, size);
}

struct error *dso__go_arguments_size(struct dso *dso, struct elf_addr entry, uint64_t *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};
	uint64_t magic, low = 0, high;
	struct bytes table;
	size_t size;

	TRY(dso__symbols_named(dso, "runtime.pclntab", &symbols));
	TRY(dso__symbols_named(dso, "runtime.text", &symbols));
	if (symbols.len != 2)
		return NULL;
	TRY(dso__read(dso, symbols.items[0].addr, SIZE_MAX / 2, &table));
	magic = number_at(table, 0, sizeof(uint32_t));
	if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return NULL;
	/* Go 1.18 made offsets of the addresses, and added a word to the header. */
	size = magic == MAGIC_1_16 ? WORD : sizeof(uint32_t);
	entry.v -= magic == MAGIC_1_16 ? 0 : symbols.items[1].addr.v;
	high = MIN(number_at(table, WORD, WORD), table.size);
	table = bytes__from(table, number_at(table, (magic == MAGIC_1_16 ? 7 : 8) * WORD, WORD));
	/* Pairs of an entry and where it is described: by itself, a name, and then the size. */
	while (low < high) {
		uint64_t middle = (low + high) / 2,
			 start = number_at(table, 2 * middle * size, size);
		uint64_t description = number_at(table, (2 * middle + 1) * size, size);

		if (start == entry.v)
			*ret = number_at(table, description + size + sizeof(uint32_t),
					 sizeof(uint32_t));
		if (start < entry.v)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}
