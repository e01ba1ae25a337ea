#include "dso/symbols/pointers.h"

#include <elf.h>

#include "dso/internal.h"
#include "lib/path.h"

#define MAX_STUB_SIZE 32

struct error *dso__read_section(struct dso *dso, const char *name, struct bytes *ret)
{
	const struct dso_section *section = dso__section(dso, name);

	*ret = (struct bytes){};
	if (!section)
		return NULL;
	return dso__read(dso, section->range.start, section->range.end.v - section->range.start.v,
			 ret);
}

static struct error *load_relocations(struct dso *dso, const char *section, struct hashmap *map)
{
	struct bytes bytes;

	TRY(dso__read_section(dso, section, &bytes));
	for (size_t at = 0; at + sizeof(Elf64_Rela) <= bytes.size; at += sizeof(Elf64_Rela)) {
		struct reader reader = reader__at(bytes, at);

		TRY(hashmap__set(map, reader__uint(&reader, 8), (void *)(bytes.data + at)));
	}
	return NULL;
}

static struct error *apply_relocation(struct dso *dso, const void *record, struct pointer *ret)
{
	struct bytes symbols, names;
	struct reader reader;
	Elf64_Rela rela;
	Elf64_Sym symbol;

	memcpy(&rela, record, sizeof(rela));
	if (!ELF64_R_SYM(rela.r_info)) {
		if (ELF64_R_TYPE(rela.r_info) == dso__arch(dso)->relative_relocation)
			ret->target.v = rela.r_addend;
		if (ELF64_R_TYPE(rela.r_info) == dso__arch(dso)->ifunc_relocation)
			ret->resolver.v = rela.r_addend;
		return NULL;
	}
	TRY(dso__read_section(dso, ".dynsym", &symbols));
	TRY(dso__read_section(dso, ".dynstr", &names));
	if (ELF64_R_SYM(rela.r_info) >= symbols.size / sizeof(symbol))
		return NULL;
	memcpy(&symbol, symbols.data + ELF64_R_SYM(rela.r_info) * sizeof(symbol), sizeof(symbol));
	reader = reader__at(names, symbol.st_name);
	ret->import = reader__string(&reader);
	if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
		ret->target.v = symbol.st_value + rela.r_addend;
	return NULL;
}

struct error *dso__pointer_at(struct dso *dso, struct elf_addr slot, struct pointer *ret)
{
	struct reader reader;
	struct bytes bytes;
	const void *record;

	if (!dso->has_dynamic_relocations) {
		TRY(load_relocations(dso, ".rela.dyn", &dso->dynamic_relocations));
		TRY(load_relocations(dso, ".rela.plt", &dso->dynamic_relocations));
		dso->has_dynamic_relocations = true;
	}
	*ret = (struct pointer){};
	record = hashmap__get(&dso->dynamic_relocations, slot.v);
	if (record)
		return apply_relocation(dso, record, ret);
	/* Fixed addresses, and the addends of packed relocations, are stored in place. */
	TRY(dso__read(dso, slot, sizeof(uint64_t), &bytes));
	reader = reader__at(bytes, 0);
	ret->target.v = reader__uint(&reader, sizeof(uint64_t));
	return NULL;
}

struct error *dso__plt_slot(struct dso *dso, struct elf_addr addr, struct elf_addr *ret)
{
	const struct dso_section *section = dso__section_at(dso, addr);
	struct bytes stub;

	*ret = (struct elf_addr){};
	if (!section ||
	    !(starts_with(section->name, ".plt") || starts_with(section->name, ".iplt")))
		return NULL;
	TRY(dso__read(dso, addr, MAX_STUB_SIZE, &stub));
	*ret = dso__arch(dso)->plt_slot(stub, addr);
	return NULL;
}
