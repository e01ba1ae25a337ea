#include "dso/elf/symbol-table.h"

#include "dso/elf/relocate.h"
#include "lib/cache.h"
#include "lib/hashmap.h"
#include "lib/memory.h"

/* Each step along a chain is a cache miss, so a page here holds only a few functions. */
#define PAGE_BITS 9
#define PAGE (UINT64_C(1) << PAGE_BITS)
#define MAX_SMALL_SIZE 4096
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
/* About where scanning the tags has cost as much as hashing every name. */
#define MAX_NAME_SCANS 128
#define MIN_CACHED_SYMBOLS 30000
#define CACHE_VERSION 2
#define SYMBOLS_PER_NAME_HEAD 8
#define SYMBOLS_PER_PAGE_HEAD 4

/* Chains from the cache are not trusted to end, or to stay inside the table. */
#define chain__for_each(i, table, chains, first)                                   \
	for (uint32_t i = (first), before_ = 0; i > before_ && i < (table)->count; \
	     before_ = i, i = (chains)->links[i])

static struct error *load_versions(struct symbol_table *table, struct elf_file *file)
{
	const Elf64_Shdr *header = elf_file__section_of_type(file, SHT_GNU_verdef);
	struct bytes definitions = elf_file__section_bytes(file, header);
	struct bytes numbers =
		elf_file__section_bytes(file, elf_file__section_of_type(file, SHT_GNU_versym));
	Elf64_Verdef version = { .vd_next = 1 };

	if (numbers.size / 2 < table->count || (uintptr_t)numbers.data % 2)
		return NULL;
	table->versym = (const uint16_t *)numbers.data;
	for (size_t at = 0; version.vd_next && at + sizeof(version) <= definitions.size;
	     at += version.vd_next) {
		struct reader aux;
		uint32_t name;

		memcpy(&version, definitions.data + at, sizeof(version));
		aux = reader__at(definitions, at + version.vd_aux);
		name = reader__uint(&aux, 4);
		if (aux.failed || name >= table->names.size || (version.vd_flags & VER_FLG_BASE))
			continue;
		while (table->versions.len <= version.vd_ndx)
			TRY(vec__push(&table->versions, NULL));
		table->versions.items[version.vd_ndx] = (const char *)table->names.data + name;
	}
	return NULL;
}

struct error *symbol_table__load(struct symbol_table *table, struct elf_file *file, uint32_t type)
{
	const Elf64_Shdr *header = elf_file__section_of_type(file, type);
	struct bytes entries = elf_file__section_bytes(file, header);
	struct bytes names;

	if (!header || !header->sh_size)
		return NULL;
	names = elf_file__section_bytes(file, elf_file__section_header(file, header->sh_link));
	if (!entries.size || (uintptr_t)entries.data % 8 || entries.size > UINT32_MAX ||
	    !names.size || names.data[names.size - 1])
		return error__new(ERR_CORRUPT, "the symbol table of %s is damaged", file->path);
	table->symbols = (const Elf64_Sym *)entries.data;
	table->count = entries.size / sizeof(Elf64_Sym);
	table->names = names;
	if (file->header->e_type == ET_REL)
		TRY(relocate_symbols(file, table));
	return type == SHT_DYNSYM ? load_versions(table, file) : NULL;
}

void symbol_table__cleanup(struct symbol_table *table)
{
	vec__cleanup(&table->versions);
	vec__cleanup(&table->large);
	free(table->name_tags);
	if (table->cached.data) {
		memory__unmap(table->cached);
	} else {
		free(table->by_name.heads);
		free(table->by_page.heads);
	}
	*table = (struct symbol_table){};
}

const char *symbol_table__name(const struct symbol_table *table, uint32_t index)
{
	uint32_t offset = table->symbols[index].st_name;

	return offset < table->names.size ? (const char *)table->names.data + offset : "";
}

/* Sizes them for about @load symbols to a head, and returns the bytes that they take. */
static size_t chains__measure(struct chains *chains, uint32_t count, uint32_t load)
{
	chains->bits = 64 - __builtin_clzll(count / load + 1);
	return (((size_t)1 << chains->bits) + count) * sizeof(uint32_t);
}

static void chains__place(struct chains *chains, void *memory)
{
	chains->heads = memory;
	chains->links = chains->heads + ((size_t)1 << chains->bits);
}

static struct error *chains__init(struct chains *chains, uint32_t count, uint32_t load)
{
	void *memory = calloc(1, chains__measure(chains, count, load));

	TRY_ALLOC(memory);
	chains__place(chains, memory);
	return NULL;
}

static uint32_t *chains__head(const struct chains *chains, uint64_t key)
{
	return &chains->heads[(key * GOLDEN_RATIO) >> (64 - chains->bits)];
}

/* The null symbol needs no link, so its slot heads the chain of symbols longer than a page. */
static uint32_t *chains__large(const struct chains *chains)
{
	return &chains->links[0];
}

static void chains__push(struct chains *chains, uint32_t *head, uint32_t index)
{
	chains->links[index] = *head;
	*head = index;
}

/* Hashes the first eight bytes, up to a NUL or an "@", without a loop over them. */
static uint8_t name_tag(const char *name, size_t readable)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t word = 0, blanked, ends;

	if (readable >= sizeof(word))
		memcpy(&word, name, sizeof(word));
	else
		memcpy(&word, name, readable);
	word = le64toh(word);
	blanked = word & ~(ones * '@');
	ends = (blanked - ones) & ~blanked & (ones << 7);
	word &= ((ends & -ends) >> 7) - 1;
	return (word * GOLDEN_RATIO) >> 56;
}

static struct error *symbol_table__tag_names(struct symbol_table *table)
{
	const char *names = (const char *)table->names.data;
	const Elf64_Sym *symbols = table->symbols;
	size_t size = table->names.size, count = table->count;
	uint8_t *tags = malloc(count);

	TRY_ALLOC(tags);
	for (size_t i = 0; i < count; i++) {
		size_t offset = MIN(symbols[i].st_name, size - 1);

		tags[i] = name_tag(names + offset, size - offset);
	}
	table->name_tags = tags;
	return NULL;
}

static struct error *symbol_table__hash_names(struct symbol_table *table)
{
	struct chains *chains = &table->by_name;

	TRY(chains__init(chains, table->count, SYMBOLS_PER_NAME_HEAD));
	for (uint32_t i = table->count - 1; i; i--) {
		const char *name = symbol_table__name(table, i);
		size_t len = strchrnul(name, '@') - name;

		chains__push(chains, chains__head(chains, hash_bytes(name, len)), i);
	}
	return NULL;
}

static struct error *add_if_named(const struct symbol_table *table, uint32_t index,
				  const char *name, size_t len, struct index_list *list)
{
	const char *other = symbol_table__name(table, index);

	if (strncmp(other, name, len) != 0 || (other[len] && other[len] != '@'))
		return NULL;
	return vec__push(list, index);
}

struct error *symbol_table__named(struct symbol_table *table, const char *name, size_t len,
				  struct index_list *list)
{
	const struct chains *chains = &table->by_name;
	const uint8_t *tags, *hit;
	uint8_t tag = name_tag(name, len);

	if (!table->count)
		return NULL;
	if (!chains->heads && ++table->nr_name_scans > MAX_NAME_SCANS)
		TRY(symbol_table__hash_names(table));
	if (chains->heads) {
		chain__for_each(i, table, chains, *chains__head(chains, hash_bytes(name, len)))
			TRY(add_if_named(table, i, name, len, list));
		return NULL;
	}
	if (!table->name_tags)
		TRY(symbol_table__tag_names(table));
	tags = table->name_tags;
	for (hit = tags + 1; (hit = memchr(hit, tag, tags + table->count - hit)); hit++)
		TRY(add_if_named(table, hit - tags, name, len, list));
	return NULL;
}

static struct error *symbol_table__index_pages(struct symbol_table *table)
{
	struct chains chains = {};

	if (table->by_page.heads)
		return NULL;
	TRY(chains__init(&chains, table->count, SYMBOLS_PER_PAGE_HEAD));
	for (uint32_t i = table->count - 1; i; i--) {
		const Elf64_Sym *symbol = &table->symbols[i];

		if (symbol->st_shndx == SHN_ABS || ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
			continue;
		chains__push(&chains,
			     symbol->st_size > MAX_SMALL_SIZE ?
				     chains__large(&chains) :
				     chains__head(&chains, symbol->st_value >> PAGE_BITS),
			     i);
	}
	table->by_page = chains;
	return NULL;
}

static struct error *symbol_table__store(struct symbol_table *table, const struct cache_key *key,
					 size_t name_size, size_t page_size)
{
	SCOPED(heap) uint8_t *both = malloc(name_size + page_size);

	TRY_ALLOC(both);
	TRY(symbol_table__hash_names(table));
	TRY(symbol_table__index_pages(table));
	memcpy(both, table->by_name.heads, name_size);
	memcpy(both + name_size, table->by_page.heads, page_size);
	cache__store(key, (struct bytes){ both, name_size + page_size });
	return NULL;
}

struct error *symbol_table__use_cache(struct symbol_table *table, const struct elf_file *file)
{
	struct cache_key key = { .kind = "symbols",
				 .build_id = file->build_id,
				 .identity = data_file__identity(&file->data) + CACHE_VERSION,
				 .source = file->path };
	size_t name_size = chains__measure(&table->by_name, table->count, SYMBOLS_PER_NAME_HEAD);
	size_t page_size = chains__measure(&table->by_page, table->count, SYMBOLS_PER_PAGE_HEAD);
	struct bytes cached = {};

	/* An embedded file has no identity of its own. */
	if (table->count < MIN_CACHED_SYMBOLS || !file->data.cache)
		return NULL;
	if (!cache__load(&key, false, &cached) || cached.size != name_size + page_size) {
		memory__unmap(cached);
		return symbol_table__store(table, &key, name_size, page_size);
	}
	table->cached = cached;
	chains__place(&table->by_name, (void *)cached.data);
	chains__place(&table->by_page, (void *)(cached.data + name_size));
	return NULL;
}

static int compare_indices(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* What a lookup by address wants: a start in @range, and an end past @beyond unless that is 0. */
struct wanted {
	struct addr_range range;
	uint64_t beyond;
};

static bool wanted__takes(struct wanted wanted, uint64_t start, uint64_t size)
{
	return addr_range__contains(wanted.range, (struct elf_addr){ start }) &&
	       (!wanted.beyond || wanted.beyond - start <= size);
}

static struct error *add_from_chain(const struct symbol_table *table, uint32_t first,
				    struct wanted wanted, struct index_list *list)
{
	chain__for_each(i, table, &table->by_page, first) {
		if (wanted__takes(wanted, table->symbols[i].st_value, table->symbols[i].st_size))
			TRY(vec__push(list, i));
	}
	return NULL;
}

/* The chain of the large symbols is long, and is asked again and again. */
static struct error *add_large(struct symbol_table *table, struct wanted wanted,
			       struct index_list *list)
{
	chain__for_each(i, table, &table->by_page,
			table->large.len ? 0 : *chains__large(&table->by_page))
		TRY(vec__push(&table->large,
			      (struct large_symbol){ table->symbols[i].st_value,
						     table->symbols[i].st_size, i }));
	vec__for_each(symbol, &table->large) {
		if (wanted__takes(wanted, symbol->start, symbol->size))
			TRY(vec__push(list, symbol->index));
	}
	return NULL;
}

static struct error *add_from_pages(struct symbol_table *table, struct wanted wanted,
				    struct index_list *list)
{
	uint64_t last = (wanted.range.end.v - 1) >> PAGE_BITS;

	for (uint64_t page = wanted.range.start.v >> PAGE_BITS; page <= last; page++)
		TRY(add_from_chain(table, *chains__head(&table->by_page, page), wanted, list));
	/* Two pages can share a chain. */
	vec__sort_unique(list, compare_indices);
	return NULL;
}

struct error *symbol_table__starting_in(struct symbol_table *table, struct addr_range range,
					struct index_list *list)
{
	struct wanted wanted = { .range = range };

	if (!table->count || range.start.v >= range.end.v)
		return NULL;
	TRY(symbol_table__index_pages(table));
	TRY(add_large(table, wanted, list));
	return add_from_pages(table, wanted, list);
}

struct error *symbol_table__covering(struct symbol_table *table, struct elf_addr addr,
				     bool with_outer, struct index_list *list)
{
	struct wanted wanted = { .range.end = { addr.v + 1 }, .beyond = addr.v + 1 };
	size_t before = list->len;

	if (!table->count || !wanted.beyond)
		return NULL;
	TRY(symbol_table__index_pages(table));
	/* The innermost symbol is the one that starts last. */
	for (uint64_t back = 0; back <= MIN(addr.v, MAX_SMALL_SIZE); back += PAGE) {
		uint64_t page = (addr.v - back) >> PAGE_BITS;

		wanted.range.start.v = page << PAGE_BITS;
		TRY(add_from_chain(table, *chains__head(&table->by_page, page), wanted, list));
		if (list->len > before && !with_outer)
			return NULL;
	}
	wanted.range.start.v = 0;
	return add_large(table, wanted, list);
}
