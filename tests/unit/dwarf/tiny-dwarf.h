/* A program with one DWARF unit, whose entries a test writes byte by byte. */
#pragma once

#include <stdio.h>

#include "dso/target.h"
#include "dwarf/debuginfo.h"
#include "dwarf/die.h"
#include "tests/unit/checks.h"

/* The codes of the abbreviations, with what follows each. */
#define END "\0"
#define BLOCK "\2"     /* a name, and children */
#define LABEL "\3"     /* a name */
#define INLINED "\4"   /* a name, and children */
#define VARIABLE "\5"  /* an expression, after a byte with its length */
#define BASE_TYPE "\6" /* a byte each for size and encoding */

#define FIRST_ENTRY 12 /* the offset of the root's first child */

struct tiny_dwarf {
	struct target *target;
	struct debuginfo *debuginfo;
	Dwarf_Die root;
};

static inline void tiny_dwarf__write(FILE *file, const char *entries, size_t size)
{
	static const struct {
		uint8_t unit[5], block[7], label[7], inlined[7], variable[7], type[9], end;
	} abbrevs = {
		{ 1, DW_TAG_compile_unit, true },
		{ 2, DW_TAG_lexical_block, true, DW_AT_name, DW_FORM_string },
		{ 3, DW_TAG_label, false, DW_AT_name, DW_FORM_string },
		{ 4, DW_TAG_inlined_subroutine, true, DW_AT_name, DW_FORM_string },
		{ 5, DW_TAG_variable, false, DW_AT_location, DW_FORM_exprloc },
		{ 6, DW_TAG_base_type, false, DW_AT_byte_size, DW_FORM_data1, DW_AT_encoding,
		  DW_FORM_data1 },
		0,
	};
	static const char names[] = "\0.debug_abbrev\0.debug_info";
	struct {
		Elf64_Ehdr header;
		Elf64_Shdr sections[4];
	} elf = { .header = { .e_ident = ELFMAG "\2\1\1",
			      .e_type = ET_DYN,
			      .e_machine = EM_X86_64,
			      .e_version = EV_CURRENT,
			      .e_shoff = sizeof(Elf64_Ehdr),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = 4,
			      .e_shstrndx = 1 } };
	const size_t sizes[] = { sizeof(names), sizeof(abbrevs), FIRST_ENTRY + size + 1 };
	uint32_t length = sizes[2] - sizeof(length);

	for (size_t i = 0, at = sizeof(elf); i < ARRAY_SIZE(sizes); at += sizes[i++])
		elf.sections[i + 1] =
			(Elf64_Shdr){ .sh_name = i ? 1 + (i - 1) * sizeof(".debug_abbrev") : 0,
				      .sh_type = i ? SHT_PROGBITS : SHT_STRTAB,
				      .sh_offset = at,
				      .sh_size = sizes[i] };
	fwrite(&elf, sizeof(elf), 1, file);
	fwrite(names, sizeof(names), 1, file);
	fwrite(&abbrevs, sizeof(abbrevs), 1, file);
	fwrite(&length, sizeof(length), 1, file);
	/* Version 4, its abbreviations at 0, addresses of 8 bytes, and the root. */
	fwrite("\4\0\0\0\0\0\10\1", FIRST_ENTRY - sizeof(length), 1, file);
	fwrite(entries, size, 1, file);
	fputc(0, file);
	assert_int_equal(fclose(file), 0);
}

/* @entries are the children of the root. */
static inline struct tiny_dwarf tiny_dwarf__open(const char *entries, size_t size)
{
	char path[] = P_tmpdir "/dwprobe-test-XXXXXX";
	struct tiny_dwarf dwarf;

	tiny_dwarf__write(fdopen(mkstemp(path), "w"), entries, size);
	assert_ok(target__new(&(struct target_options){ .exec = path, .no_cache = true },
			      &dwarf.target));
	assert_ok(debuginfo__new(target__main(dwarf.target), &dwarf.debuginfo));
	unlink(path);
	assert_non_null(
		dwarf_offdie(debuginfo__dwarf(dwarf.debuginfo), FIRST_ENTRY - 1, &dwarf.root));
	return dwarf;
}

#define TINY_DWARF(entries) tiny_dwarf__open(entries, sizeof(entries) - 1)

static inline void tiny_dwarf__cleanup(struct tiny_dwarf *dwarf)
{
	debuginfo__delete(dwarf->debuginfo);
	target__delete(dwarf->target);
}
