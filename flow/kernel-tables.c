#include "flow/kernel-tables.h"

#include <elf.h>

#include "dso/symbols/pointers.h"
#include "dso/symbols/symtab.h"
#include "flow/cache.h"

#define BUCKET_SHIFT 9
#define RECORDS_TO_SAMPLE 64
#define BUG_IS_WARNING 1
#define ALTERNATIVE_HAS_CALLBACK 0x80 /* in the last byte of arm64's feature */
#define NOPS_BEFORE_ENTRY 8
#define ENTRIES_TO_SAMPLE 8

/* A module keeps each in a section; vmlinux merges some into larger ones, between two symbols. */
struct extent {
	const char *section;
	const char *start_symbol, *end_symbol;
};

static const struct layout {
	struct extent extent;
	uint8_t record_sizes[5]; /* all that kernel versions and options give, 0 after the last */
	bool is_absolute; /* starts with an address, not with a self-relative 32-bit offset */
	bool has_target;  /* a second such offset follows */
} layouts[NR_KERNEL_TABLES] = {
	[TABLE_JUMP_LABELS] = {
		.extent = { "__jump_table", "__start___jump_table", "__stop___jump_table" },
		.record_sizes = { 16 },
		.has_target = true,
	},
	[TABLE_FIXUPS] = {
		.extent = { .section = "__ex_table" },
		.record_sizes = { 12, 8 },
		.has_target = true,
	},
	[TABLE_BUGS] = {
		.extent = { .section = "__bug_table" },
		.record_sizes = { 12, 8, 16, 6 },
	},
	[TABLE_STATIC_CALLS] = {
		.extent = { ".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites" },
		.record_sizes = { 8 },
	},
	[TABLE_ALTERNATIVES] = {
		.extent = { .section = ".altinstructions" },
		.record_sizes = { 14, 12, 13 },
		.has_target = true,
	},
	[TABLE_PARAVIRT] = {
		.extent = { .section = ".parainstructions" },
		.record_sizes = { 16 },
		.is_absolute = true,
	},
	[TABLE_FTRACE] = {
		.extent = { "__mcount_loc", "__start_mcount_loc", "__stop_mcount_loc" },
		.record_sizes = { 8 },
		.is_absolute = true,
	},
	[TABLE_BLACKLIST] = {
		.extent = { "_kprobe_blacklist", "__start_kprobe_blacklist", "__stop_kprobe_blacklist" },
		.record_sizes = { 8 },
		.is_absolute = true,
	},
	[TABLE_CFI_TRAPS] = {
		.extent = { "__kcfi_traps", "__start___kcfi_traps", "__stop___kcfi_traps" },
		.record_sizes = { 4 },
	},
};

#define NR_COMMON_UNPROBED_TEXTS 3

static const struct extent unprobed_texts[NR_UNPROBED_TEXTS] = {
	{ ".noinstr.text", "__noinstr_text_start", "__noinstr_text_end" },
	{ ".entry.text", "__entry_text_start", "__entry_text_end" },
	{ ".kprobes.text", "__kprobes_text_start", "__kprobes_text_end" },
	/* Only on arm64. */
	{ ".irqentry.text", "__irqentry_text_start", "__irqentry_text_end" },
	{ ".hyp.text", "__hyp_text_start", "__hyp_text_end" },
};

/* Where the compiler, and not the kernel's own tools, lists a module's entries for ftrace. */
static const struct extent patchable_entries = { .section = "__patchable_function_entries" };

static bool is_arm64(const struct dso *dso)
{
	return dso__arch(dso)->elf_machine == EM_AARCH64;
}

static struct error *extent__locate(const struct extent *extent, struct dso *dso,
				    struct addr_range *ret)
{
	const struct dso_section *section = dso__section(dso, extent->section);
	SCOPED(vec) struct symbol_list start = {}, end = {};

	*ret = section ? section->range : (struct addr_range){};
	if (section || !extent->start_symbol || dso__kind(dso) != DSO_KERNEL)
		return NULL;
	TRY(dso__symbols_named(dso, extent->start_symbol, &start));
	TRY(dso__symbols_named(dso, extent->end_symbol, &end));
	if (start.len && end.len && start.items[0].addr.v <= end.items[0].addr.v)
		*ret = (struct addr_range){ start.items[0].addr, end.items[0].addr };
	return NULL;
}

static uint64_t relative_at(const struct table_index *index, size_t offset)
{
	int32_t distance;

	memcpy(&distance, index->bytes.data + offset, sizeof(distance));
	return index->start.v + offset + distance;
}

static uint64_t address_at(const struct table_index *index, const struct layout *layout,
			   size_t offset)
{
	uint64_t addr;

	if (!layout->is_absolute)
		return relative_at(index, offset);
	memcpy(&addr, index->bytes.data + offset, sizeof(addr));
	return addr + index->bias;
}

static bool is_code(const struct dso *dso, uint64_t addr)
{
	const struct dso_section *section = dso__section_at(dso, (struct elf_addr){ addr });

	return section && section->is_code;
}

/* The right size is the one with which the records point at code. */
static size_t derive_record_size(const struct table_index *index, const struct layout *layout,
				 const struct dso *dso)
{
	size_t best = 0, fewest_strays = SIZE_MAX;

	if (!layout->record_sizes[1])
		return layout->record_sizes[0];
	for (const uint8_t *size = layout->record_sizes; *size && fewest_strays; size++) {
		size_t count = MIN(index->bytes.size / *size, RECORDS_TO_SAMPLE), strays = 0;

		if (index->bytes.size % *size)
			continue;
		for (size_t i = 0; i < count; i++)
			strays += !is_code(dso, address_at(index, layout, i * *size));
		if (strays * 2 <= count && strays < fewest_strays) {
			best = *size;
			fewest_strays = strays;
		}
	}
	return best;
}

static struct error *chain_records(struct table_index *index, const struct layout *layout,
				   struct arena *arena)
{
	/* The last record may lack its padding. */
	size_t needed = layout->is_absolute ? sizeof(uint64_t) : index->record_size;
	size_t count = (index->bytes.size + index->record_size - needed) / index->record_size;

	index->nr_buckets = 1;
	while (index->nr_buckets < count / 8)
		index->nr_buckets *= 2;
	TRY_ALLOC(index->buckets = arena__array(arena, uint32_t, index->nr_buckets));
	TRY_ALLOC(index->next = arena__array(arena, uint32_t, count));
	for (size_t i = 0; i < count; i++) {
		uint64_t key = address_at(index, layout, i * index->record_size) >> BUCKET_SHIFT;
		uint32_t *bucket = &index->buckets[key & (index->nr_buckets - 1)];

		index->next[i] = *bucket;
		*bucket = i + 1;
	}
	return NULL;
}

/* arm64's vmlinux holds zeros in place of addresses, and relocates itself when it boots. */
static struct error *fill_in_addresses(struct table_index *index, struct dso *dso,
				       struct arena *arena)
{
	struct bytes relocations;
	uint8_t *copy;
	Elf64_Rela rela;

	TRY(dso__read_section(dso, ".rela.dyn", &relocations));
	if (!relocations.size || index->bytes.size < sizeof(rela.r_addend))
		return NULL;
	TRY_ALLOC(copy = arena__copy(arena, index->bytes.data, index->bytes.size, 1));
	for (size_t at = 0; at + sizeof(rela) <= relocations.size; at += sizeof(rela)) {
		memcpy(&rela, relocations.data + at, sizeof(rela));
		if (rela.r_offset - index->start.v <= index->bytes.size - sizeof(rela.r_addend) &&
		    rela.r_info == dso__arch(dso)->relative_relocation)
			memcpy(copy + (rela.r_offset - index->start.v), &rela.r_addend,
			       sizeof(rela.r_addend));
	}
	index->bytes.data = copy;
	return NULL;
}

/* Since 6.3, arm64 can keep two words before each function for ftrace, and then lists those. */
static struct error *find_entry_bias(struct table_index *index, struct dso *dso)
{
	size_t total = index->bytes.size / sizeof(uint64_t), votes = 0;
	size_t count = MIN(total, ENTRIES_TO_SAMPLE);

	for (size_t i = 0; i < count; i++) {
		size_t offset = (total - 1 - i * total / count) * sizeof(uint64_t);
		struct elf_addr entry = { address_at(index, &layouts[TABLE_FTRACE], offset) +
					  NOPS_BEFORE_ENTRY };
		struct symbol symbol;

		TRY(dso__symbol_at(dso, entry, &symbol));
		votes += symbol.name && symbol.addr.v == entry.v;
	}
	index->bias = votes * 2 > count ? NOPS_BEFORE_ENTRY : 0;
	return NULL;
}

static struct error *open_table(struct dso *dso, enum kernel_table table,
				const struct table_index **ret)
{
	const struct layout *layout = &layouts[table];
	struct table_index *index;
	struct code_cache *cache;
	struct addr_range range;

	TRY(code_cache__of(dso, &cache));
	*ret = index = &cache->kernel.tables[table];
	if (index->loaded)
		return NULL;
	TRY(extent__locate(&layout->extent, dso, &range));
	if (table == TABLE_FTRACE && !range.end.v)
		TRY(extent__locate(&patchable_entries, dso, &range));
	index->start = range.start;
	if (range.end.v > range.start.v)
		TRY(dso__read(dso, range.start, range.end.v - range.start.v, &index->bytes));
	if (layout->is_absolute && is_arm64(dso))
		TRY(fill_in_addresses(index, dso, &cache->arena));
	if (table == TABLE_FTRACE && is_arm64(dso))
		TRY(find_entry_bias(index, dso));
	index->has_callbacks = table == TABLE_ALTERNATIVES && is_arm64(dso);
	index->record_size = derive_record_size(index, layout, dso);
	if (!index->record_size)
		return error__new(ERR_UNSUPPORTED, "%s: the records of %s have an unknown layout",
				  dso__path(dso), layout->extent.section);
	TRY(chain_records(index, layout, &cache->arena));
	index->loaded = true;
	return NULL;
}

static struct kernel_record read_record(const struct table_index *index, enum kernel_table table,
					size_t offset)
{
	struct kernel_record record = { .addr = { address_at(index, &layouts[table], offset) } };
	const uint8_t *bytes = index->bytes.data + offset;
	size_t size = index->record_size;

	if (layouts[table].has_target)
		record.target.v = relative_at(index, offset + sizeof(int32_t));
	if (table == TABLE_BUGS) {
		/* The flags follow the file and line, where those are kept. */
		record.is_warning = bytes[size >= 12 ? size - 2 : 4] & BUG_IS_WARNING;
	} else if (table == TABLE_ALTERNATIVES) {
		/* The feature before the two lengths grew from 16 to 32 bits in 6.3. */
		size_t lengths = size == 14 ? 12 : 10;

		record.size = bytes[lengths];
		record.target_size = bytes[lengths + 1];
		record.has_callback =
			index->has_callbacks && bytes[lengths - 1] & ALTERNATIVE_HAS_CALLBACK;
	}
	return record;
}

struct error *kernel_table__find(struct dso *dso, enum kernel_table table, struct addr_range range,
				 struct kernel_record_list *list)
{
	const struct table_index *index;
	uint64_t first = range.start.v >> BUCKET_SHIFT, nr_keys;

	TRY(open_table(dso, table, &index));
	if (range.end.v <= range.start.v)
		return NULL;
	nr_keys = MIN(((range.end.v - 1) >> BUCKET_SHIFT) - first + 1, index->nr_buckets);
	for (uint64_t key = first; key < first + nr_keys; key++) {
		for (uint32_t n = index->buckets[key & (index->nr_buckets - 1)]; n;
		     n = index->next[n - 1]) {
			size_t offset = (n - 1) * index->record_size;
			struct elf_addr addr = { address_at(index, &layouts[table], offset) };

			if (addr_range__contains(range, addr))
				TRY(vec__push(list, read_record(index, table, offset)));
		}
	}
	return NULL;
}

struct error *kernel_table__lists(struct dso *dso, enum kernel_table table, struct addr_range range,
				  bool *ret)
{
	SCOPED(vec) struct kernel_record_list records = {};

	TRY(kernel_table__find(dso, table, range, &records));
	*ret = records.len > 0;
	return NULL;
}

struct error *kernel_table__is_empty(struct dso *dso, enum kernel_table table, bool *ret)
{
	const struct table_index *index;

	TRY(open_table(dso, table, &index));
	*ret = !index->bytes.size;
	return NULL;
}

struct error *kernel__is_unprobed_text(struct dso *dso, struct elf_addr addr, bool *ret)
{
	size_t count = is_arm64(dso) ? NR_UNPROBED_TEXTS : NR_COMMON_UNPROBED_TEXTS;
	struct code_cache *cache;

	TRY(code_cache__of(dso, &cache));
	for (size_t i = 0; i < count && !cache->kernel.texts_loaded; i++)
		TRY(extent__locate(&unprobed_texts[i], dso, &cache->kernel.unprobed_texts[i]));
	cache->kernel.texts_loaded = true;
	*ret = false;
	array__for_each(range, cache->kernel.unprobed_texts, NR_UNPROBED_TEXTS)
		*ret |= addr_range__contains(*range, addr);
	return NULL;
}
