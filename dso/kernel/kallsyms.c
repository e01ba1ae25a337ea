/* /proc/kallsyms, and copies of it. */
#include "dso/kernel/kernel.h"
#include "lib/file.h"
#include "lib/path.h"

#define MAX_KALLSYMS_SIZE (UINT64_C(1) << 30)
/* Where the linker puts _text, so that addresses do not change from boot to boot. */
#define X86_TEXT_START UINT64_C(0xffffffff81000000)
#define ARM64_TEXT_START UINT64_C(0xffff800080000000)
#define X86_LOWEST_TEXT UINT64_C(0xffffffff80000000)
#define ARM64_LOWEST_TEXT UINT64_C(0xfff0000000000000)
#define MODULE_TEXT_START 0x10000
/* Nothing says where a module's last function ends. */
#define LAST_FUNCTION_SIZE 4096

void kallsyms__delete(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	strbuf__cleanup(&kallsyms->text);
	vec__cleanup(&kallsyms->entries);
	free(kallsyms);
}
DEFINE_SCOPED(kallsyms)

/* "ADDRESS TYPE NAME", and "[MODULE]" after a tab. */
static bool parse_entry(char *line, struct kallsyms_entry *ret)
{
	char *rest;
	char *module;

	*ret = (struct kallsyms_entry){ .addr = { strtoull(line, &rest, 16) } };
	if (rest == line || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	ret->type = rest[1];
	ret->name = strtok_r(rest + 3, " \t", &rest);
	module = ret->name ? strtok_r(NULL, " \t[]", &rest) : NULL;
	ret->module = module;
	/* The pages of kprobes and ftrace are no module, and may lie where one has been. */
	return ret->name && !(module && starts_with(module, "__builtin__"));
}

static struct error *kallsyms__load(const char *path, struct kallsyms **ret)
{
	SCOPED(kallsyms) struct kallsyms *kallsyms = calloc(1, sizeof(*kallsyms));
	char *rest, *line;

	TRY_ALLOC(kallsyms);
	TRY(file__read(path, MAX_KALLSYMS_SIZE, &kallsyms->text));
	rest = kallsyms->text.text;
	if (rest && starts_with(rest, "\xef\xbb\xbf"))
		rest += 3;
	while (rest && (line = strtok_r(rest, "\r\n", &rest))) {
		struct kallsyms_entry entry;

		if (!parse_entry(line, &entry))
			continue;
		TRY(vec__push(&kallsyms->entries, entry));
		if (!entry.module && (!strcmp(entry.name, "_text") ||
				      (!kallsyms->text_start.v && !strcmp(entry.name, "_stext")))) {
			kallsyms->text_start = entry.addr;
			kallsyms->text_symbol = entry.name;
		}
	}
	if (!kallsyms->entries.len)
		return error__new(ERR_CORRUPT, "%s is not a list of kernel symbols", path);
	*ret = TAKE(kallsyms);
	return NULL;
}

struct error *kernel__kallsyms(struct kernel *kernel, const struct kallsyms **ret)
{
	if (!kernel->symbols)
		TRY(kallsyms__load(kernel->kallsyms, &kernel->symbols));
	*ret = kernel->symbols;
	return NULL;
}

struct error *kallsyms__check_addresses(const struct kernel *kernel)
{
	if (kernel->symbols->text_start.v)
		return NULL;
	return error__new(
		ERR_UNSUPPORTED,
		"%s shows no addresses (only root sees them, and not with kptr_restrict=2)",
		kernel->kallsyms);
}

bool kallsyms_entry__is_text(const struct kallsyms_entry *entry)
{
	return strchr("tTwW", entry->type);
}

static bool belongs_to(const struct kallsyms_entry *entry, const struct dso *dso)
{
	if (dso->kind == DSO_KERNEL)
		return !entry->module;
	/* A module's data lies at a distance from its code that changes with each load. */
	return entry->module && kallsyms_entry__is_text(entry) && !strcmp(entry->module, dso->name);
}

static struct error *fill_table(struct dso *dso, const struct kallsyms *kallsyms, uint64_t first,
				uint64_t base)
{
	struct symbol_table *table = &dso->tables[TABLE_FULL];
	Elf64_Sym *symbols;
	uint32_t count = 1;

	vec__for_each(entry, &kallsyms->entries)
		count += belongs_to(entry, dso);
	TRY_ALLOC(symbols = arena__array(&dso->arena, Elf64_Sym, count));
	count = 1;
	vec__for_each(entry, &kallsyms->entries) {
		if (!belongs_to(entry, dso) || entry->addr.v < first)
			continue;
		symbols[count++] = (Elf64_Sym){
			.st_name = entry->name - kallsyms->text.text,
			.st_info = ELF64_ST_INFO(entry->type < 'a' ? STB_GLOBAL : STB_LOCAL,
						 kallsyms_entry__is_text(entry) ? STT_FUNC :
										  STT_OBJECT),
			.st_shndx = 1,
			.st_value = entry->addr.v - first + base,
		};
	}
	table->symbols = symbols;
	table->count = count;
	table->names = (struct bytes){ (uint8_t *)kallsyms->text.text, kallsyms->text.len + 1 };
	return NULL;
}

static struct error *find_address(struct dso *dso, const char *name, struct elf_addr *ret)
{
	struct symbol_table *table = &dso->tables[TABLE_FULL];
	SCOPED(vec) struct index_list found = {};

	TRY(symbol_table__named(table, name, strlen(name), &found));
	if (found.len)
		ret->v = table->symbols[found.items[0]].st_value;
	return NULL;
}

static struct error *add_sections(struct dso *dso, uint64_t base)
{
	const struct symbol_table *table = &dso->tables[TABLE_FULL];
	struct addr_range text = { { base }, { base } }, init = {};

	array__for_each(symbol, table->symbols, table->count) {
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			text.end.v = MAX(text.end.v, symbol->st_value + LAST_FUNCTION_SIZE);
	}
	if (dso->kind == DSO_KERNEL) {
		TRY(find_address(dso, "_etext", &text.end));
		TRY(find_address(dso, "_sinittext", &init.start));
		TRY(find_address(dso, "_einittext", &init.end));
	}
	if (init.start.v >= text.end.v && init.end.v > init.start.v)
		TRY(dso__add_section(dso, ".init.text", init, true));
	return dso__add_section(dso, ".text", text, true);
}

/* Where a kernel lies tells its architecture, except that RISC-V shares the place of x86-64. */
static unsigned int kallsyms__machine(const struct kallsyms *kallsyms)
{
	if (kallsyms->text_start.v < ARM64_LOWEST_TEXT)
		return EM_NONE;
	if (kallsyms->text_start.v < X86_LOWEST_TEXT)
		return EM_AARCH64;
	vec__for_each(entry, &kallsyms->entries) {
		if (starts_with(entry->name, "__riscv_"))
			return EM_RISCV;
	}
	return EM_X86_64;
}

struct error *dso__use_kallsyms(struct dso *dso)
{
	struct kernel *kernel = &dso->target->kernel;
	const struct kallsyms *kallsyms;
	uint64_t first = UINT64_MAX, base = MODULE_TEXT_START;

	TRY(kernel__kallsyms(kernel, &kallsyms));
	TRY(kallsyms__check_addresses(kernel));
	dso->arch = arch__by_machine(kallsyms__machine(kallsyms));
	if (!dso->arch)
		return error__new(ERR_UNSUPPORTED,
				  "%s is from an architecture that is not supported",
				  kernel->kallsyms);

	if (dso->kind == DSO_KERNEL) {
		first = kallsyms->text_start.v;
		base = dso->arch->elf_machine == EM_X86_64 ? X86_TEXT_START : ARM64_TEXT_START;
	} else {
		vec__for_each(entry, &kallsyms->entries) {
			if (belongs_to(entry, dso))
				first = MIN(first, entry->addr.v);
		}
	}
	if (first == UINT64_MAX)
		return error__new(ERR_NOT_FOUND, "%s does not list %s", kernel->kallsyms,
				  dso->name);
	TRY(fill_table(dso, kallsyms, first, base));
	return add_sections(dso, base);
}
