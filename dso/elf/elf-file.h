/* One 64-bit little-endian ELF file, mapped or unpacked into memory. */
#pragma once

#include <libelf.h>

#include "dso/data.h"
#include "dso/elf/unpack.h"
#include "lib/arena.h"

struct elf_file {
	Elf *elf;
	const Elf64_Ehdr *header;
	struct bytes contents; /* writable if the file is relocatable or was unpacked */
	const char *path;
	const char *build_id; /* in hex, or NULL */
	struct data_file data;
	struct byte_list unpacked;
	struct inflated *inflated;
	struct arena arena;
};

/* Also takes a file compressed with xz, gzip or zstd. A relocatable file is given addresses. */
struct error *elf_file__open(struct data_cache *cache, const char *path, struct elf_file **ret);
/* The same for compressed bytes that the file at @path embeds. */
struct error *elf_file__unpack(struct bytes packed, const char *path, struct elf_file **ret);
void elf_file__delete(struct elf_file *file);
DEFINE_SCOPED(elf_file)

/* Visits each section as @scn, with its header as @header. */
#define elf_file__for_each_section(scn, header, file)            \
	for (Elf_Scn *scn = elf_nextscn((file)->elf, NULL); scn; \
	     scn = elf_nextscn((file)->elf, scn))                \
		for (Elf64_Shdr *header = elf64_getshdr(scn); header; header = NULL)

/* "" if it has none. */
const char *elf_file__section_name(const struct elf_file *file, const Elf64_Shdr *header);
/* As stored. Empty if the section is absent, has no contents or lies outside the file. */
struct bytes elf_file__section_bytes(const struct elf_file *file, const Elf64_Shdr *header);
struct bytes elf_file__section(const struct elf_file *file, const char *name);
/* The first section of this SHT_ type, or NULL. */
const Elf64_Shdr *elf_file__section_of_type(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_file__section_header(const struct elf_file *file, size_t index);

bool elf_file__has_dwarf(const struct elf_file *file);
bool elf_file__has_code(const struct elf_file *file);
/* Whether its code is linked for the upper half of the address space. */
bool elf_file__is_kernel(const struct elf_file *file);
/* The value of @key in a module's .modinfo, or NULL. */
const char *elf_file__module_info(const struct elf_file *file, const char *key);

struct elf_note {
	uint32_t type;
	struct bytes name, body;
};

/* False at the end, and at a damaged note, which also sets reader->failed. */
bool elf_note__next(struct reader *reader, size_t alignment, struct elf_note *ret);
bool elf_note__is(const struct elf_note *note, const char *name, uint32_t type);
/* The build ID among @notes; empty if there is none. */
struct bytes elf_notes__build_id(struct bytes notes, size_t alignment);
/* *ret is NULL for an empty or absurdly long ID. */
struct error *build_id__format(struct arena *arena, struct bytes id, const char **ret);
