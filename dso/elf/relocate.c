#include "dso/elf/relocate.h"

#include "dso/dso.h"

static uint64_t end_of_sections(const struct elf_file *file)
{
	uint64_t end = 0;

	elf_file__for_each_section(scn, header, file) {
		if (header->sh_flags & SHF_ALLOC)
			end = header->sh_addr + header->sh_size;
	}
	return end;
}

struct error *relocate_symbols(struct elf_file *file, struct symbol_table *table)
{
	struct bytes wide_indices =
		elf_file__section_bytes(file, elf_file__section_of_type(file, SHT_SYMTAB_SHNDX));
	Elf64_Sym *symbols =
		arena__copy(&file->arena, table->symbols, table->count, sizeof(*symbols));
	uint64_t next_import = roundup(end_of_sections(file) + 1, IMPORT_SPACING) + IMPORT_SPACING;

	TRY_ALLOC(symbols);
	for (size_t i = 1; i < table->count; i++) {
		struct reader wide = reader__at(wide_indices, 4 * i);
		Elf64_Sym *symbol = &symbols[i];
		size_t index = symbol->st_shndx;
		const Elf64_Shdr *section;

		if (index == SHN_UNDEF) {
			symbol->st_value = next_import;
			next_import += IMPORT_SPACING;
			continue;
		}
		if (index == SHN_XINDEX)
			index = reader__uint(&wide, 4);
		else if (index >= SHN_LORESERVE)
			index = SHN_UNDEF;
		section = elf_file__section_header(file, index);
		if (section && (section->sh_flags & SHF_ALLOC))
			symbol->st_value += section->sh_addr;
		else
			symbol->st_shndx = SHN_ABS;
	}
	table->symbols = symbols;
	return NULL;
}

/* Where a relocation puts its value: @bits of it, after dropping @drop, at bit @shift. */
static const struct relocation_rule {
	uint16_t machine, type;
	uint8_t size, drop, bits, shift;
	bool is_relative;
	bool is_page; /* of adrp, which keeps the lowest two bits apart */
} rules[] = {
	{ EM_X86_64, R_X86_64_64, 8, 0, 64, 0, false, false },
	{ EM_X86_64, R_X86_64_PC32, 4, 0, 32, 0, true, false },
	{ EM_X86_64, R_X86_64_PLT32, 4, 0, 32, 0, true, false },
	{ EM_X86_64, R_X86_64_32, 4, 0, 32, 0, false, false },
	{ EM_X86_64, R_X86_64_32S, 4, 0, 32, 0, false, false },
	{ EM_X86_64, R_X86_64_PC64, 8, 0, 64, 0, true, false },
	{ EM_AARCH64, R_AARCH64_ABS64, 8, 0, 64, 0, false, false },
	{ EM_AARCH64, R_AARCH64_ABS32, 4, 0, 32, 0, false, false },
	{ EM_AARCH64, R_AARCH64_PREL64, 8, 0, 64, 0, true, false },
	{ EM_AARCH64, R_AARCH64_PREL32, 4, 0, 32, 0, true, false },
	{ EM_AARCH64, R_AARCH64_CALL26, 4, 2, 26, 0, true, false },
	{ EM_AARCH64, R_AARCH64_JUMP26, 4, 2, 26, 0, true, false },
	{ EM_AARCH64, R_AARCH64_CONDBR19, 4, 2, 19, 5, true, false },
	{ EM_AARCH64, R_AARCH64_TSTBR14, 4, 2, 14, 5, true, false },
	{ EM_AARCH64, R_AARCH64_ADR_PREL_PG_HI21, 4, 14, 19, 5, true, true },
	{ EM_AARCH64, R_AARCH64_ADD_ABS_LO12_NC, 4, 0, 12, 10, false, false },
	{ EM_AARCH64, R_AARCH64_LDST8_ABS_LO12_NC, 4, 0, 12, 10, false, false },
	{ EM_AARCH64, R_AARCH64_LDST16_ABS_LO12_NC, 4, 1, 11, 10, false, false },
	{ EM_AARCH64, R_AARCH64_LDST32_ABS_LO12_NC, 4, 2, 10, 10, false, false },
	{ EM_AARCH64, R_AARCH64_LDST64_ABS_LO12_NC, 4, 3, 9, 10, false, false },
	{ EM_AARCH64, R_AARCH64_LDST128_ABS_LO12_NC, 4, 4, 8, 10, false, false },
};

static void apply_rule(const struct relocation_rule *rule, uint8_t *place, uint64_t value)
{
	uint64_t mask = (UINT64_MAX >> (64 - rule->bits)) << rule->shift;
	uint64_t word = 0;

	memcpy(&word, place, rule->size);
	word = htole64((le64toh(word) & ~mask) | ((value >> rule->drop << rule->shift) & mask));
	memcpy(place, &word, rule->size);
}

static void relocate_place(const struct relocation_rule *rule, uint8_t *place, uint64_t addr,
			   uint64_t target)
{
	static const struct relocation_rule lowest_page_bits = {
		.size = 4, .drop = 12, .bits = 2, .shift = 29
	};
	uint64_t kept = rule->is_page ? ~UINT64_C(0xfff) : UINT64_MAX;
	uint64_t value = (target & kept) - (rule->is_relative ? addr & kept : 0);

	apply_rule(rule, place, value);
	if (rule->is_page)
		apply_rule(&lowest_page_bits, place, value);
}

/* Types without a rule only form the address of data, which no decoder here follows. */
static bool apply(const struct elf_file *file, const struct symbol_table *table,
		  const Elf64_Shdr *section, const Elf64_Rela *entry)
{
	struct bytes contents = elf_file__section_bytes(file, section);
	size_t symbol = ELF64_R_SYM(entry->r_info);

	array__for_each(rule, rules, ARRAY_SIZE(rules)) {
		if (rule->machine != file->header->e_machine ||
		    rule->type != ELF64_R_TYPE(entry->r_info))
			continue;
		if (symbol >= table->count || entry->r_offset > contents.size ||
		    rule->size > contents.size - entry->r_offset)
			return false;
		relocate_place(rule, (uint8_t *)contents.data + entry->r_offset,
			       section->sh_addr + entry->r_offset,
			       table->symbols[symbol].st_value + entry->r_addend);
		break;
	}
	return true;
}

/* libdwfl applies no PC-relative relocation, and none against an import, so it cannot do this. */
struct error *relocate_section(struct elf_file *file, const struct symbol_table *table,
			       size_t index)
{
	const Elf64_Shdr *section = elf_file__section_header(file, index);

	elf_file__for_each_section(scn, header, file) {
		struct bytes entries;
		Elf64_Rela entry;

		if (header->sh_type != SHT_RELA || header->sh_info != index)
			continue;
		entries = elf_file__section_bytes(file, header);
		for (size_t at = 0; at + sizeof(entry) <= entries.size; at += sizeof(entry)) {
			memcpy(&entry, entries.data + at, sizeof(entry));
			if (!apply(file, table, section, &entry))
				return error__new(ERR_CORRUPT, "%s has a bad relocation for %s",
						  file->path,
						  elf_file__section_name(file, section));
		}
	}
	return NULL;
}

static int lend_elf(UNUSED Dwfl_Module *module, void **data, UNUSED const char *name,
		    UNUSED Dwarf_Addr base, UNUSED char **path, Elf **ret)
{
	struct elf_file *file = *data;

	/* This only counts a reference, which dwfl_end() drops. */
	*ret = elf_begin(-1, file->unpacked.items ? ELF_C_READ : ELF_C_READ_MMAP_PRIVATE,
			 file->elf);
	return -1;
}

static int find_nothing(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
			UNUSED Dwarf_Addr base, UNUSED const char *path, UNUSED const char *link,
			UNUSED GElf_Word crc, UNUSED char **ret)
{
	return -1;
}

struct error *relocate_dwarf(struct elf_file *file, Dwfl **session)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = lend_elf,
		.find_debuginfo = find_nothing,
		.section_address = dwfl_offline_section_address,
	};
	Dwfl_Module *module;
	Dwarf_Addr bias;
	void **data;

	TRY_ALLOC(*session = dwfl_begin(&callbacks));
	TRY_ALLOC(module = dwfl_report_module(*session, file->path, 0, end_of_sections(file)));
	dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = file;
	if (dwfl_report_end(*session, NULL, NULL) || !dwfl_module_getdwarf(module, &bias))
		return error__new(ERR_CORRUPT, "cannot relocate the DWARF of %s: %s", file->path,
				  dwfl_errmsg(-1));
	return NULL;
}
