#include "dso/symbols/symtab.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "dso/internal.h"
#include "dso/search/search.h"
#include "dso/symbols/pointers.h"
#include "lib/graph.h"
#include "lib/path.h"

#define VERSION_HIDDEN 0x8000
/* A symbol without a size is taken to reach the next one, looked for in steps up to a limit. */
#define STEP 4096
#define MAX_UNSIZED (UINT64_C(256) * STEP)

struct error *dso__load_own_symbols(struct dso *dso)
{
	struct symbol_table *own = &dso->tables[TABLE_OWN];

	if (own->count || !dso->image || dso->kind == DSO_KERNEL)
		return NULL;
	return symbol_table__load(own, dso->image, dso->kind == DSO_USER ? SHT_DYNSYM : SHT_SYMTAB);
}

static struct error *dso__load_symbols(struct dso *dso)
{
	struct symbol_table *full = &dso->tables[TABLE_FULL];
	const struct search_report *report;

	if (dso->has_tables)
		return NULL;
	TRY(dso__search_locally(dso));
	if (!dso->symbol_file || dso->report->symbols.type == BINARY_MINIDEBUGINFO)
		TRY(dso__search(dso, &report));
	TRY(dso__load_own_symbols(dso));
	if (dso->symbol_file && !(dso->kind == DSO_MODULE && dso->symbol_file == dso->image)) {
		TRY(symbol_table__load(full, dso->symbol_file, SHT_SYMTAB));
		if (!dso->target->options.no_cache)
			TRY(symbol_table__use_cache(full, dso->symbol_file));
	}
	if (dso->kind != DSO_USER && !full->count && !dso->tables[TABLE_OWN].count)
		return dso__search_failed(dso, "debuginfo or symbols");
	dso->has_tables = true;
	return NULL;
}

bool symbol_is_noise(const char *name)
{
	const char *dollar;

	/* Local labels, arm64's marks for code and data, and padding before kernel functions. */
	if (!*name || *name == '$' || (name[0] == '.' && name[1] == 'L') ||
	    (*name == '_' && (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))))
		return true;
	/* mold names its stubs and slots. */
	dollar = strrchr(name, '$');
	return dollar &&
	       (!strcmp(dollar, "$plt") || !strcmp(dollar, "$pltgot") || !strcmp(dollar, "$got"));
}

static bool kind_of(const struct dso *dso, const Elf64_Sym *entry, enum symbol_kind *ret)
{
	const struct dso_section *section;

	if (entry->st_shndx == SHN_UNDEF) {
		*ret = SYMBOL_UNDEFINED;
		return dso->kind == DSO_MODULE;
	}
	if (entry->st_shndx == SHN_ABS && dso->kind == DSO_MODULE)
		return false;
	section = dso__section_at(dso, (struct elf_addr){ entry->st_value });
	switch (ELF64_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
		*ret = SYMBOL_FUNCTION;
		return section;
	case STT_GNU_IFUNC:
		*ret = SYMBOL_IFUNC;
		return section;
	case STT_TLS:
		*ret = SYMBOL_TLS;
		return true;
	case STT_OBJECT:
		*ret = SYMBOL_DATA;
		return entry->st_shndx != SHN_ABS;
	case STT_NOTYPE:
		*ret = section && section->is_code ? SYMBOL_FUNCTION : SYMBOL_DATA;
		return entry->st_shndx != SHN_ABS;
	default:
		return false;
	}
}

static struct error *read_version(struct dso *dso, const struct symbol_table *table, uint32_t index,
				  struct symbol *symbol)
{
	const char *at = dso->image ? strchr(symbol->name, '@') : NULL;

	if (at) {
		symbol->is_default_version = at[1] == '@';
		symbol->version = at + 1 + symbol->is_default_version;
		TRY_ALLOC(symbol->name =
				  arena__strndup(&dso->arena, symbol->name, at - symbol->name));
	} else if (table->versym) {
		unsigned int number = table->versym[index] & ~VERSION_HIDDEN;

		symbol->is_default_version = !(table->versym[index] & VERSION_HIDDEN);
		symbol->version =
			number < table->versions.len ? table->versions.items[number] : NULL;
	}
	return NULL;
}

/* Whether the running file's own table, which knows the versions, lists @symbol too. */
static struct error *is_listed_twice(struct dso *dso, const struct symbol *symbol, bool *ret)
{
	struct symbol_table *own = &dso->tables[TABLE_OWN];
	SCOPED(vec) struct index_list same = {};

	TRY(symbol_table__named(own, symbol->name, strlen(symbol->name), &same));
	*ret = symbol->kind == SYMBOL_UNDEFINED;
	vec__for_each(index, &same) {
		*ret |= own->symbols[*index].st_value == symbol->addr.v &&
			own->symbols[*index].st_shndx != SHN_UNDEF;
	}
	return NULL;
}

static struct error *add_symbol(struct dso *dso, const struct symbol_table *table, uint32_t index,
				struct symbol_list *list)
{
	const Elf64_Sym *entry = &table->symbols[index];
	struct symbol symbol = {
		.name = symbol_table__name(table, index),
		.addr = { entry->st_value },
		.size = entry->st_size,
		.is_global = ELF64_ST_BIND(entry->st_info) != STB_LOCAL,
		.is_default_version = true,
	};
	bool is_repeat = false;

	if (symbol_is_noise(symbol.name) || !kind_of(dso, entry, &symbol.kind))
		return NULL;
	TRY(read_version(dso, table, index, &symbol));
	if (table == &dso->tables[TABLE_FULL])
		TRY(is_listed_twice(dso, &symbol, &is_repeat));
	return is_repeat ? NULL : vec__push(list, symbol);
}

static struct error *add_symbols(struct dso *dso, const struct symbol_table *table,
				 const struct index_list *indices, struct symbol_list *list)
{
	vec__for_each(index, indices)
		TRY(add_symbol(dso, table, *index, list));
	return NULL;
}

static struct error *add_starting_in(struct dso *dso, struct addr_range range,
				     struct symbol_list *list)
{
	array__for_each(table, dso->tables, NR_TABLES) {
		SCOPED(vec) struct index_list indices = {};

		TRY(symbol_table__starting_in(table, range, &indices));
		TRY(add_symbols(dso, table, &indices, list));
	}
	return NULL;
}

/* Assembly and start-up code often have no size. */
static struct error *infer_size(struct dso *dso, struct symbol *symbol)
{
	const struct dso_section *section = dso__section_at(dso, symbol->addr);
	SCOPED(vec) struct symbol_list later = {};
	uint64_t start = symbol->addr.v, size;

	if (symbol->size || symbol->kind > SYMBOL_IFUNC || !section)
		return NULL;
	size = MIN(section->range.end.v - start, MAX_UNSIZED);
	for (uint64_t from = 1; from < size && !later.len; from += STEP) {
		struct addr_range step = { { start + from }, { start + MIN(from + STEP, size) } };

		TRY(add_starting_in(dso, step, &later));
	}
	vec__for_each(next, &later)
		size = MIN(size, next->addr.v - start);
	symbol->size = size;
	return NULL;
}

static struct error *infer_sizes(struct dso *dso, struct symbol_list *list, size_t first)
{
	for (size_t i = first; i < list->len; i++)
		TRY(infer_size(dso, &list->items[i]));
	return NULL;
}

/* Where code takes an IFUNC's address, lld moves its symbol to a stub and calls it a function. */
static struct error *restore_ifuncs(struct dso *dso, struct symbol_list *list, size_t first)
{
	vec__for_each_from(symbol, list, first) {
		struct pointer pointer = {};
		struct elf_addr slot = {};

		if (symbol->kind == SYMBOL_FUNCTION && !symbol->size)
			TRY(dso__plt_slot(dso, symbol->addr, &slot));
		if (slot.v)
			TRY(dso__pointer_at(dso, slot, &pointer));
		if (pointer.resolver.v) {
			symbol->kind = SYMBOL_IFUNC;
			symbol->addr = pointer.resolver;
		}
	}
	return NULL;
}

struct error *dso__imports(struct dso *dso, const char *name, bool *ret)
{
	struct symbol_table *own = &dso->tables[TABLE_OWN];
	SCOPED(vec) struct index_list indices = {};

	TRY(dso__load_own_symbols(dso));
	TRY(symbol_table__named(own, name, strcspn(name, "@"), &indices));
	*ret = indices.len && own->symbols[indices.items[0]].st_shndx == SHN_UNDEF;
	return NULL;
}

struct error *dso__symbols_named(struct dso *dso, const char *name, struct symbol_list *list)
{
	size_t len = strcspn(name, "@"), first = list->len, kept = first;
	const char *version = name[len] ? name + len + strspn(name + len, "@") : NULL;

	TRY(dso__load_symbols(dso));
	array__for_each(table, dso->tables, NR_TABLES) {
		SCOPED(vec) struct index_list indices = {};

		TRY(symbol_table__named(table, name, len, &indices));
		TRY(add_symbols(dso, table, &indices, list));
	}
	for (size_t i = first; i < list->len; i++) {
		const struct symbol *symbol = &list->items[i];

		if (!version || (symbol->version && !strcmp(symbol->version, version)))
			list->items[kept++] = *symbol;
	}
	list->len = kept;
	TRY(restore_ifuncs(dso, list, first));
	return infer_sizes(dso, list, first);
}

static bool may_be_function(const Elf64_Sym *entry)
{
	unsigned int type = ELF64_ST_TYPE(entry->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

struct error *dso__functions_matching(struct dso *dso, const char *glob, struct symbol_list *list)
{
	size_t literal = strcspn(glob, "*?[\\"), first = list->len;

	TRY(dso__load_symbols(dso));
	array__for_each(table, dso->tables, NR_TABLES) {
		for (uint32_t i = 1; i < table->count; i++) {
			size_t len = list->len;

			if (!may_be_function(&table->symbols[i]) ||
			    strncmp(symbol_table__name(table, i), glob, literal) != 0)
				continue;
			TRY(add_symbol(dso, table, i, list));
			if (list->len > len && (vec__last(list)->kind > SYMBOL_IFUNC ||
						fnmatch(glob, vec__last(list)->name, 0)))
				list->len = len;
		}
	}
	TRY(restore_ifuncs(dso, list, first));
	return infer_sizes(dso, list, first);
}

struct error *dso__symbols_starting_in(struct dso *dso, struct addr_range range,
				       struct symbol_list *list)
{
	size_t first = list->len;

	TRY(dso__load_symbols(dso));
	TRY(add_starting_in(dso, range, list));
	return infer_sizes(dso, list, first);
}

struct error *dso__symbols_starting_at(struct dso *dso, struct elf_addr addr,
				       struct symbol_list *list)
{
	return dso__symbols_starting_in(dso, (struct addr_range){ addr, { addr.v + 1 } }, list);
}

struct error *dso__symbol_has_size(struct dso *dso, const struct symbol *symbol, uint64_t size,
				   uint64_t *printed, bool *ret)
{
	const struct dso_section *section = dso__section_at(dso, symbol->addr);
	uint64_t end = symbol->addr.v + symbol->size + STEP, next = UINT64_MAX;

	TRY(dso__load_symbols(dso));
	end = section ? MIN(end, section->range.end.v) : end;
	array__for_each(table, dso->tables, dso->kind == DSO_USER ? 0 : NR_TABLES) {
		SCOPED(vec) struct index_list later = {};

		TRY(symbol_table__starting_in(
			table, (struct addr_range){ { symbol->addr.v + 1 }, { end } }, &later));
		vec__for_each(index, &later) {
			const char *name = symbol_table__name(table, *index);
			enum symbol_kind kind;

			/* The padding before a function has a name of its own there. */
			if ((!symbol_is_noise(name) || *name == '_') &&
			    kind_of(dso, &table->symbols[*index], &kind))
				next = MIN(next, table->symbols[*index].st_value);
		}
	}
	*printed = next == UINT64_MAX ? symbol->size : next - symbol->addr.v;
	/* What follows the last symbol of a section depends on how that was loaded. */
	*ret = size == *printed || size == symbol->size ||
	       (next == UINT64_MAX && dso->kind != DSO_USER && size > symbol->size);
	return NULL;
}

struct error *dso__keep_symbols_of_size(struct dso *dso, struct symbol_list *list, uint64_t size,
					uint64_t *printed)
{
	size_t kept = 0;

	vec__for_each(symbol, list) {
		bool fits;

		TRY(dso__symbol_has_size(dso, symbol, size, printed, &fits));
		if (fits)
			list->items[kept++] = *symbol;
	}
	list->len = kept;
	return NULL;
}

struct error *dso__size_differs(const struct dso *dso, const char *name, uint64_t found,
				uint64_t wanted)
{
	return error__hint(
		error__new(ERR_MISMATCH, "%s has the size %#" PRIx64 " in %s, and not %#" PRIx64,
			   name, found, dso__name(dso), wanted),
		"the text is from another build; give that build's file with -k, -m or -x");
}

static bool is_mark(const struct symbol_table *table, uint32_t index, char letter)
{
	const char *name = symbol_table__name(table, index);

	return name[0] == '$' && name[1] == letter && (!name[2] || name[2] == '.');
}

/* Debug sections have marks too, whose offsets can pass for addresses. */
static bool marks_code(const struct dso *dso, const struct symbol_table *table,
		       const Elf64_Sym *mark)
{
	const struct elf_file *file =
		table == &dso->tables[TABLE_OWN] ? dso->image : dso->symbol_file;
	const Elf64_Shdr *section = file ? elf_file__section_header(file, mark->st_shndx) : NULL;

	return section && section->sh_flags & SHF_EXECINSTR;
}

struct error *dso__marked_data(struct dso *dso, struct addr_range range, struct range_list *list)
{
	SCOPED(vec) struct index_list found = {};

	TRY(dso__load_symbols(dso));
	array__for_each(table, dso->tables, NR_TABLES) {
		found.len = 0;
		TRY(symbol_table__starting_in(table, range, &found));
		vec__for_each(start, &found) {
			const Elf64_Sym *mark = &table->symbols[*start];
			struct addr_range data = { { mark->st_value }, range.end };

			if (!is_mark(table, *start, 'd') || !marks_code(dso, table, mark))
				continue;
			vec__for_each(end, &found) {
				uint64_t addr = table->symbols[*end].st_value;

				if (addr >= data.start.v && is_mark(table, *end, 'x'))
					data.end.v = MIN(data.end.v, addr);
			}
			TRY(vec__push(list, data));
		}
	}
	return NULL;
}

/* The innermost, and among aliases the one that people know: malloc, not __libc_malloc. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
	int order = COMPARE(a->addr.v, b->addr.v)				  ?:
			    COMPARE(a->size != 0, b->size != 0)			  ?:
			    COMPARE(a->is_default_version, b->is_default_version) ?:
			    COMPARE(a->is_global, b->is_global)			  ?:
			    COMPARE(strspn(b->name, "_"), strspn(a->name, "_"))	  ?:
			    COMPARE(strlen(b->name), strlen(a->name))		  ?:
			    strcmp(b->name, a->name);

	return order > 0;
}

static struct symbol best_of(const struct symbol_list *list)
{
	struct symbol best = {};

	vec__for_each(symbol, list) {
		if (!best.name || is_better(symbol, &best))
			best = *symbol;
	}
	return best;
}

/* Where no symbol's size reaches over @addr. */
static struct error *find_unsized(struct dso *dso, struct elf_addr addr, struct symbol *ret)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	SCOPED(vec) struct symbol_list earlier = {};
	uint64_t end = addr.v + 1, reach = 1;
	struct symbol best;

	if (section && section->is_code)
		reach = MIN(end - section->range.start.v, MAX_UNSIZED);
	for (uint64_t back = 0; back < reach && !earlier.len; back += STEP) {
		struct addr_range step = { { end - MIN(back + STEP, reach) }, { end - back } };

		TRY(add_starting_in(dso, step, &earlier));
	}
	best = best_of(&earlier);
	if (best.size)
		best = (struct symbol){};
	else if (best.name)
		TRY(infer_size(dso, &best));
	*ret = best;
	return NULL;
}

struct error *dso__symbol_at(struct dso *dso, struct elf_addr addr, struct symbol *ret)
{
	SCOPED(vec) struct symbol_list covering = {};

	TRY(dso__load_symbols(dso));
	array__for_each(table, dso->tables, NR_TABLES) {
		SCOPED(vec) struct index_list indices = {};

		TRY(symbol_table__covering(table, addr, dso->jit_map, &indices));
		vec__sort(&indices, compare_nodes);
		TRY(add_symbols(dso, table, &indices, &covering));
	}
	if (!covering.len)
		return find_unsized(dso, addr, ret);
	/* A runtime reuses the addresses of dropped code, and only appends to its map. */
	*ret = dso->jit_map ? *vec__last(&covering) : best_of(&covering);
	return NULL;
}
