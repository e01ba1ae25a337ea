#include "dso/elf/elf-file.h"

#include <stdio.h>

#include "dso/elf/inflate.h"
#include "lib/path.h"

/* Not 0, where DWARF cannot tell code from what the linker dropped. */
#define MODULE_BASE 0x10000
#define MAX_MODULE_SECTION (UINT64_C(1) << 30)
#define MAX_BUILD_ID_SIZE 64

static struct error *check_header(struct bytes start, uint64_t file_size, const char *path)
{
	Elf64_Ehdr header;

	if (start.size < EI_NIDENT || memcmp(start.data, ELFMAG, SELFMAG) != 0)
		return error__new(ERR_CORRUPT, "%s is not an ELF file", path);
	if (start.data[EI_CLASS] == ELFCLASS32)
		return error__new(ERR_UNSUPPORTED,
				  "%s is a 32-bit file; only 64-bit ones are supported", path);
	if (start.data[EI_DATA] == ELFDATA2MSB)
		return error__new(ERR_UNSUPPORTED,
				  "%s is big-endian; only little-endian files are supported", path);
	if (start.size < sizeof(header) || start.data[EI_CLASS] != ELFCLASS64)
		return error__new(ERR_CORRUPT, "%s has a damaged ELF header", path);

	memcpy(&header, start.data, sizeof(header));
	if (header.e_shoff > file_size ||
	    header.e_shnum * sizeof(Elf64_Shdr) > file_size - header.e_shoff)
		return error__new(ERR_CORRUPT, "%s is cut short: its section table is missing",
				  path);
	if (header.e_shoff % 8 || header.e_phoff % 8)
		return error__new(ERR_CORRUPT, "%s has misaligned ELF headers", path);
	return NULL;
}

static struct error *elf_file__load_packed(struct elf_file *file, struct bytes packed)
{
	struct byte_list *out = &file->unpacked;
	struct error *err = unpack(packed, out);

	if (err)
		return error__wrap(err, "cannot unpack %s", file->path);
	TRY(check_header((struct bytes){ out->items, out->len }, out->len, file->path));
	file->elf = elf_memory((char *)out->items, out->len);
	return NULL;
}

static struct error *elf_file__load(struct elf_file *file)
{
	Elf64_Ehdr header;
	struct bytes start = { (const uint8_t *)&header, 0 };
	size_t size = file->data.status.st_size;
	int fd = -1;

	/* A file in /proc has size 0, and reading some of those takes their contents away. */
	TRY(data_file__read(&file->data, (struct file_off){}, &header, MIN(sizeof(header), size),
			    &start.size));
	if (is_packed(start) && size > MAX_UNPACKED_FILE)
		return error__new(ERR_LIMIT, "%s is too large to unpack", file->path);
	if (is_packed(start)) {
		SCOPED(heap) uint8_t *packed = malloc(size);

		TRY_ALLOC(packed);
		TRY(data_file__read(&file->data, (struct file_off){}, packed, size, &size));
		return elf_file__load_packed(file, (struct bytes){ packed, size });
	}
	TRY(check_header(start, size, file->path));
	TRY(data_file__get(&file->data, &fd));
	/*
	 * Writable, and not only for a module's relocations: the kernel puts the breakpoints of all
	 * active uprobes into any read-only private mapping, where they would pass for code.
	 */
	file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	/*
	 * libdw looks for .dwo files beside the descriptor's file, so one that may have skeleton
	 * units keeps it. Any other is whole in memory from here on.
	 */
	if (file->elf) {
		file->contents.data = (const uint8_t *)elf_rawfile(file->elf, &file->contents.size);
		if (header.e_type != ET_REL && elf_file__section(file, ".debug_addr").size)
			return NULL;
		elf_cntl(file->elf, ELF_C_FDDONE);
	}
	data_file__put(&file->data);
	return NULL;
}

/* A module and its debug file have the same loaded sections, so they get the same addresses. */
static struct error *elf_file__lay_out(struct elf_file *file)
{
	uint64_t next = MODULE_BASE;

	elf_file__for_each_section(scn, header, file) {
		uint64_t alignment = MIN(MAX(header->sh_addralign, 16), 4096);

		header->sh_addr = 0;
		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		if (header->sh_size > MAX_MODULE_SECTION)
			return error__new(ERR_CORRUPT, "%s has a section of absurd size",
					  file->path);
		header->sh_addr = roundup(next, alignment);
		/* The gap keeps the end of one section from being the start of the next. */
		next = header->sh_addr + header->sh_size + 1;
	}
	return NULL;
}

static struct bytes elf_file__range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct reader reader = reader__at(file->contents, offset);

	return reader__bytes(&reader, size);
}

static struct bytes elf_file__find_build_id(const struct elf_file *file)
{
	const Elf64_Phdr *segments = elf64_getphdr(file->elf);
	struct bytes id = {};
	size_t count = 0;

	elf_file__for_each_section(scn, header, file) {
		if (header->sh_type == SHT_NOTE && !id.size)
			id = elf_notes__build_id(elf_file__section_bytes(file, header),
						 header->sh_addralign);
	}
	if (file->header->e_shoff || elf_getphdrnum(file->elf, &count))
		return id;
	array__for_each(segment, segments, count) {
		if (segment->p_type == PT_NOTE && !id.size)
			id = elf_notes__build_id(
				elf_file__range(file, segment->p_offset, segment->p_filesz),
				segment->p_align);
	}
	return id;
}

static struct error *elf_file__finish(struct elf_file *file)
{
	file->header = file->elf ? elf64_getehdr(file->elf) : NULL;
	if (file->header)
		file->contents.data = (const uint8_t *)elf_rawfile(file->elf, &file->contents.size);
	if (!file->header || !file->contents.data)
		return error__new(ERR_CORRUPT, "cannot read %s: %s", file->path, elf_errmsg(-1));
	if (file->header->e_type == ET_REL)
		TRY(elf_file__lay_out(file));
	return build_id__format(&file->arena, elf_file__find_build_id(file), &file->build_id);
}

static struct elf_file *elf_file__new(const char *path)
{
	SCOPED(elf_file) struct elf_file *file = calloc(1, sizeof(*file));

	elf_version(EV_CURRENT);
	if (!file)
		return NULL;
	file->path = arena__strdup(&file->arena, path);
	return file->path ? TAKE(file) : NULL;
}

struct error *elf_file__open(struct data_cache *cache, const char *path, struct elf_file **ret)
{
	SCOPED(elf_file) struct elf_file *file = elf_file__new(path);

	TRY_ALLOC(file);
	TRY(data_file__open(&file->data, cache, file->path));
	TRY(elf_file__load(file));
	TRY(elf_file__finish(file));
	*ret = TAKE(file);
	return NULL;
}

struct error *elf_file__unpack(struct bytes packed, const char *path, struct elf_file **ret)
{
	SCOPED(elf_file) struct elf_file *file = elf_file__new(path);

	TRY_ALLOC(file);
	TRY(elf_file__load_packed(file, packed));
	TRY(elf_file__finish(file));
	*ret = TAKE(file);
	return NULL;
}

void elf_file__delete(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	inflated__delete(file->inflated);
	data_file__close(&file->data);
	vec__cleanup(&file->unpacked);
	arena__cleanup(&file->arena);
	free(file);
}

const char *elf_file__section_name(const struct elf_file *file, const Elf64_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return "";
	return elf_strptr(file->elf, names, header->sh_name) ?: "";
}

struct bytes elf_file__section_bytes(const struct elf_file *file, const Elf64_Shdr *header)
{
	if (!header || header->sh_type == SHT_NOBITS)
		return (struct bytes){};
	return elf_file__range(file, header->sh_offset, header->sh_size);
}

static const Elf64_Shdr *elf_file__section_named(const struct elf_file *file, const char *name)
{
	elf_file__for_each_section(scn, header, file) {
		if (!strcmp(elf_file__section_name(file, header), name))
			return header;
	}
	return NULL;
}

struct bytes elf_file__section(const struct elf_file *file, const char *name)
{
	return elf_file__section_bytes(file, elf_file__section_named(file, name));
}

const Elf64_Shdr *elf_file__section_of_type(const struct elf_file *file, uint32_t type)
{
	elf_file__for_each_section(scn, header, file) {
		if (header->sh_type == type)
			return header;
	}
	return NULL;
}

const Elf64_Shdr *elf_file__section_header(const struct elf_file *file, size_t index)
{
	return elf64_getshdr(elf_getscn(file->elf, index));
}

bool elf_file__has_dwarf(const struct elf_file *file)
{
	const Elf64_Shdr *header = elf_file__section_named(file, ".debug_info") ?:
					   elf_file__section_named(file, ".zdebug_info");

	return header && header->sh_type != SHT_NOBITS && header->sh_size;
}

bool elf_file__has_code(const struct elf_file *file)
{
	elf_file__for_each_section(scn, header, file) {
		if ((header->sh_flags & SHF_EXECINSTR) && header->sh_type != SHT_NOBITS)
			return true;
	}
	return false;
}

bool elf_file__is_kernel(const struct elf_file *file)
{
	const Elf64_Shdr *text = elf_file__section_named(file, ".text");

	return text && text->sh_addr > INT64_MAX;
}

const char *elf_file__module_info(const struct elf_file *file, const char *key)
{
	struct reader reader = reader__at(elf_file__section(file, ".modinfo"), 0);

	while (reader__left(&reader)) {
		const char *entry = reader__string(&reader);

		if (starts_with(entry, key) && entry[strlen(key)] == '=')
			return entry + strlen(key) + 1;
	}
	return NULL;
}

static void skip_padding(struct reader *reader, const uint8_t *start, size_t alignment)
{
	size_t padding = -(size_t)(reader->pos - start) & (alignment == 8 ? 7 : 3);

	reader__bytes(reader, MIN(padding, reader__left(reader)));
}

bool elf_note__next(struct reader *reader, size_t alignment, struct elf_note *ret)
{
	const uint8_t *start = reader->pos;
	uint32_t name_size, body_size;

	if (!reader__left(reader))
		return false;
	name_size = reader__uint(reader, 4);
	body_size = reader__uint(reader, 4);
	ret->type = reader__uint(reader, 4);
	ret->name = reader__bytes(reader, name_size);
	skip_padding(reader, start, alignment);
	ret->body = reader__bytes(reader, body_size);
	skip_padding(reader, start, alignment);
	return !reader->failed;
}

bool elf_note__is(const struct elf_note *note, const char *name, uint32_t type)
{
	return note->type == type && note->name.data && note->name.size == strlen(name) + 1 &&
	       !memcmp(note->name.data, name, note->name.size);
}

struct bytes elf_notes__build_id(struct bytes notes, size_t alignment)
{
	struct reader reader = reader__at(notes, 0);
	struct elf_note note;

	while (elf_note__next(&reader, alignment, &note)) {
		if (elf_note__is(&note, ELF_NOTE_GNU, NT_GNU_BUILD_ID))
			return note.body;
	}
	return (struct bytes){};
}

struct error *build_id__format(struct arena *arena, struct bytes id, const char **ret)
{
	char *text = NULL;

	if (id.size && id.size <= MAX_BUILD_ID_SIZE) {
		TRY_ALLOC(text = arena__array(arena, char, 2 * id.size + 1));
		for (size_t i = 0; i < id.size; i++)
			snprintf(text + 2 * i, 3, "%02x", id.data[i]);
	}
	*ret = text;
	return NULL;
}
