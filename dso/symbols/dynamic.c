/* Goes by program headers, as the dynamic linker does: a file can run without sections. */
#include "dso/symbols/dynamic.h"

#include "dso/internal.h"

#define ARM64_TLS_GAP 16

/* What the dynamic segment says. */
struct dynamic {
	bool is_library;
	struct bytes entries, relocations, calls, symbols, strings;
};

static struct bytes dso__stored_at(const struct dso *dso, uint64_t addr, size_t most)
{
	struct file_off offset;

	return dso__file_off(dso, (struct elf_addr){ addr }, &offset) ?
		       dso__read_offset(dso, offset, most) :
		       (struct bytes){};
}

static struct dynamic dso__dynamic(const struct dso *dso)
{
	const Elf64_Phdr *segment = dso__segment(dso, PT_DYNAMIC);
	uint64_t values[DT_NUM] = {}, tag;
	bool is_program = dso__has_fixed_addresses(dso);
	struct reader entries;

	if (!segment || dso->kind != DSO_USER)
		return (struct dynamic){};
	entries = reader__at(dso__stored_at(dso, segment->p_vaddr, segment->p_filesz), 0);
	while ((tag = reader__uint(&entries, sizeof(tag))) != DT_NULL) {
		uint64_t value = reader__uint(&entries, sizeof(value));

		/*
		 * Only a program has DT_DEBUG; an interpreter proves nothing, since glibc has one.
		 */
		is_program |= tag == DT_DEBUG || (tag == DT_FLAGS_1 && value & DF_1_PIE);
		if (tag < DT_NUM)
			values[tag] = value;
	}
	return (struct dynamic){
		.is_library = !entries.failed && !is_program,
		.entries = dso__stored_at(dso, segment->p_vaddr, segment->p_filesz),
		.relocations = dso__stored_at(dso, values[DT_RELA], values[DT_RELASZ]),
		.calls = dso__stored_at(dso, values[DT_JMPREL], values[DT_PLTRELSZ]),
		.symbols = dso__stored_at(dso, values[DT_SYMTAB], SIZE_MAX),
		.strings = dso__stored_at(dso, values[DT_STRTAB], values[DT_STRSZ]),
	};
}

/* Moves *@at past the next relocation of @type; false if there is none. */
static bool dynamic__next(const struct dynamic *dynamic, uint32_t type, size_t *at,
			  Elf64_Rela *rela, Elf64_Sym *symbol)
{
	while (*at + sizeof(*rela) <= dynamic->relocations.size) {
		size_t index;

		memcpy(rela, dynamic->relocations.data + *at, sizeof(*rela));
		*at += sizeof(*rela);
		index = ELF64_R_SYM(rela->r_info);
		if (ELF64_R_TYPE(rela->r_info) == type &&
		    index < dynamic->symbols.size / sizeof(*symbol)) {
			memcpy(symbol, dynamic->symbols.data + index * sizeof(*symbol),
			       sizeof(*symbol));
			return true;
		}
	}
	return false;
}

/* The first relocation of @type to something in this file: to *@target, or to anything if NULL. */
static bool dynamic__find(const struct dynamic *dynamic, uint32_t type,
			  const struct elf_addr *target, struct elf_addr *slot, uint64_t *value)
{
	Elf64_Rela rela;
	Elf64_Sym symbol;

	for (size_t at = 0;
	     dynamic->is_library && dynamic__next(dynamic, type, &at, &rela, &symbol);) {
		if (ELF64_R_SYM(rela.r_info) && symbol.st_shndx == SHN_UNDEF)
			continue;
		*value = symbol.st_value + rela.r_addend;
		slot->v = rela.r_offset;
		if (!target || (*value == target->v && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT))
			return true;
	}
	return false;
}

bool dso__tls_block(struct dso *dso, struct tls_block *ret)
{
	const Elf64_Phdr *tls = dso__segment(dso, PT_TLS);
	bool is_x86 = dso->arch->elf_machine == EM_X86_64;
	struct dynamic dynamic = dso__dynamic(dso);
	uint64_t mask, value;

	if (!tls || dso->kind != DSO_USER)
		return false;
	*ret = (struct tls_block){ .image = { { tls->p_vaddr }, { tls->p_vaddr + tls->p_memsz } } };
	if (dynamic.is_library) {
		if (!dynamic__find(&dynamic, is_x86 ? R_X86_64_TPOFF64 : R_AARCH64_TLS_TPREL, NULL,
				   &ret->slot, &value))
			return false;
		ret->has_slot = true;
		ret->offset = (int64_t)(0 - value);
		return true;
	}
	/* A program's block ends at the thread pointer on x86, and starts after it on arm64. */
	mask = MAX(tls->p_align, 1) - 1;
	if (is_x86)
		ret->offset = (int64_t)(0 - tls->p_memsz - ((-tls->p_vaddr - tls->p_memsz) & mask));
	else
		ret->offset = (int64_t)(ARM64_TLS_GAP + ((tls->p_vaddr - ARM64_TLS_GAP) & mask));
	return true;
}

bool dso__tls_request(struct dso *dso, uint64_t offset, struct tls_request *ret)
{
	bool is_x86 = dso->arch->elf_machine == EM_X86_64;
	const uint32_t types[] = { is_x86 ? R_X86_64_DTPMOD64 : R_AARCH64_TLS_DTPMOD,
				   is_x86 ? R_X86_64_TLSDESC : R_AARCH64_TLSDESC };
	struct dynamic dynamic = dso__dynamic(dso);
	int best = 0;
	Elf64_Rela rela;
	Elf64_Sym symbol;

	if (!dynamic.is_library ||
	    (dynamic.strings.size &&
	     memmem(dynamic.strings.data, dynamic.strings.size, "libc.so", sizeof("libc.so"))) ||
	    (dynamic.strings.size &&
	     memmem(dynamic.strings.data, dynamic.strings.size, "libc.musl", strlen("libc.musl"))))
		return false;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(types); i++) {
		dynamic.relocations = i == ARRAY_SIZE(types) ? dynamic.calls : dynamic.relocations;
		for (size_t at = 0; dynamic__next(&dynamic, types[i % 2], &at, &rela, &symbol);) {
			bool is_named = ELF64_R_SYM(rela.r_info);
			uint64_t start = symbol.st_value + rela.r_addend;
			/* Another binary may define a name too. The library then uses that one. */
			int rank = !is_named ? 2 : offset - start < symbol.st_size ? 3 : 1;

			if ((is_named && symbol.st_shndx == SHN_UNDEF) || rank <= best)
				continue;
			best = rank;
			*ret = (struct tls_request){ { rela.r_offset },
						     i % 2,
						     (int64_t)(offset - start) };
			/* The linker itself fills in the offset of a request without a name. */
			if (!is_named && !ret->is_descriptor) {
				struct reader word = reader__at(
					dso__stored_at(dso, rela.r_offset + sizeof(start),
						       sizeof(start)),
					0);

				ret->offset -= (int64_t)reader__uint(&word, sizeof(start));
			}
		}
	}
	return best;
}

bool dso__data_slot(struct dso *dso, struct elf_addr addr, struct elf_addr *ret)
{
	bool is_x86 = dso->arch->elf_machine == EM_X86_64;
	struct dynamic dynamic = dso__dynamic(dso);
	uint64_t value;

	return dynamic__find(&dynamic, is_x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT, &addr, ret,
			     &value);
}

static bool dynamic__find_named(const struct dynamic *dynamic, uint32_t type, const char *name,
				struct elf_addr *ret)
{
	Elf64_Rela rela;
	Elf64_Sym symbol;

	for (size_t at = 0; dynamic__next(dynamic, type, &at, &rela, &symbol);) {
		ret->v = rela.r_offset;
		if (symbol.st_name + strlen(name) < dynamic->strings.size &&
		    !memcmp(dynamic->strings.data + symbol.st_name, name, strlen(name) + 1))
			return true;
	}
	return false;
}

bool dso__import_slot(struct dso *dso, const char *name, struct elf_addr *ret)
{
	struct dynamic dynamic = dso__dynamic(dso);

	if (dso->arch->elf_machine == EM_X86_64)
		return dynamic__find_named(&dynamic, R_X86_64_GLOB_DAT, name, ret);
	if (dynamic__find_named(&dynamic, R_AARCH64_GLOB_DAT, name, ret))
		return true;
	/* arm64's start code calls this through the PLT, which binds it before main() runs. */
	dynamic.relocations = dynamic.calls;
	return strcmp(name, "__libc_start_main") == 0 &&
	       dynamic__find_named(&dynamic, R_AARCH64_JUMP_SLOT, name, ret);
}

struct error *dso__dynamic_strings(struct dso *dso, uint64_t wanted, struct string_list *list)
{
	struct dynamic dynamic = dso__dynamic(dso);
	struct reader entries = reader__at(dynamic.entries, 0);

	for (uint64_t tag; (tag = reader__uint(&entries, sizeof(tag))) != DT_NULL;) {
		uint64_t at = reader__uint(&entries, sizeof(at));

		if (tag == wanted && at < dynamic.strings.size &&
		    memchr(dynamic.strings.data + at, 0, dynamic.strings.size - at))
			TRY(vec__push(list, (const char *)dynamic.strings.data + at));
	}
	return NULL;
}
