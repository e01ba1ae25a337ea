#include "dso/dynamic.h"

#include <gelf.h>

static bool elf__find_segment(Elf *elf, uint32_t type, GElf_Phdr *ret)
{
	for (int i = 0; gelf_getphdr(elf, i, ret); i++) {
		if (ret->p_type == type)
			return true;
	}
	return false;
}

bool dso__is_library(struct dso *dso)
{
	Elf *elf = dso__unwind_elf(dso);
	Elf_Data *data;
	GElf_Phdr phdr;
	GElf_Dyn entry;

	if (dso__kind(dso) != DSO_USER || dso__has_fixed_addresses(dso) || !elf ||
	    !elf__find_segment(elf, PT_DYNAMIC, &phdr))
		return false;
	data = elf_getdata_rawchunk(elf, (int64_t)phdr.p_offset, phdr.p_filesz, ELF_T_DYN);
	/* Only a program has DT_DEBUG; an interpreter proves nothing, since glibc has one. */
	for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_DEBUG ||
		    (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
			return false;
	}
	return true;
}

/* The first relocation of @type to something in this file: to *@target, or to anything if NULL. */
static bool elf__find_relocation(Elf *elf, uint32_t type, const struct elf_addr *target,
				 struct elf_addr *slot, uint64_t *value)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *relocations, *symbols;
		GElf_Shdr shdr;
		GElf_Rela rela;
		GElf_Sym sym;

		if (!gelf_getshdr(section, &shdr) || shdr.sh_type != SHT_RELA ||
		    !(shdr.sh_flags & SHF_ALLOC))
			continue;
		relocations = elf_getdata(section, NULL);
		symbols = elf_getdata(elf_getscn(elf, shdr.sh_link), NULL);
		for (int i = 0; gelf_getrela(relocations, i, &rela); i++) {
			int index = (int)GELF_R_SYM(rela.r_info);

			if (GELF_R_TYPE(rela.r_info) != type ||
			    !gelf_getsym(symbols, index, &sym) ||
			    (index && sym.st_shndx == SHN_UNDEF))
				continue;
			*value = sym.st_value + rela.r_addend;
			slot->v = rela.r_offset;
			if (!target ||
			    (*value == target->v && GELF_ST_TYPE(sym.st_info) == STT_OBJECT))
				return true;
		}
	}
	return false;
}

bool dso__tls_block(struct dso *dso, struct tls_block *ret)
{
	bool is_x86 = dso__arch(dso)->elf_machine == EM_X86_64;
	Elf *elf = dso__unwind_elf(dso);
	uint64_t align, value;
	GElf_Phdr tls;

	if (!elf || !elf__find_segment(elf, PT_TLS, &tls))
		return false;
	*ret = (struct tls_block){};
	if (dso__is_library(dso)) {
		if (!elf__find_relocation(elf, is_x86 ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL,
					  NULL, &ret->slot, &value))
			return false;
		ret->has_slot = true;
		ret->offset = (int64_t)-value;
		return true;
	}
	/* A program's block ends at the thread pointer on x86, and starts two words after it on
	 * Arm. */
	align = MAX(tls.p_align, 1);
	if (is_x86)
		ret->offset =
			(int64_t) - (tls.p_memsz + ((-tls.p_vaddr - tls.p_memsz) & (align - 1)));
	else
		ret->offset = (int64_t)(16 + ((tls.p_vaddr - 16) & (align - 1)));
	return true;
}

bool dso__data_slot(struct dso *dso, struct elf_addr addr, struct elf_addr *ret)
{
	bool is_x86 = dso__arch(dso)->elf_machine == EM_X86_64;
	uint64_t value;

	return dso__is_library(dso) &&
	       elf__find_relocation(dso__unwind_elf(dso),
				    is_x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT, &addr, ret,
				    &value);
}
