#include "dwarf/raw/window.h"

#include <stdio.h>

#include "dso/elf/inflate.h"

#define NAMES_SECTION 1
#define FIRST_SECTION 2
#define MAX_SECTIONS (FIRST_SECTION + NR_DEBUG_SECTIONS)

/* Headers only: each window's sections are pointed at the real contents once libelf has them. */
struct window_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[MAX_SECTIONS];
	char names[MAX_SECTIONS * sizeof(".debug_str_offsets")];
	struct bytes contents[MAX_SECTIONS];
};

struct error *window_image__new(Elf *elf, const struct named_section *sections, size_t nr_sections,
				struct window_image **ret)
{
	struct window_image *image = calloc(1, sizeof(*image));
	size_t count = FIRST_SECTION, used = 1;

	TRY_ALLOC(image);
	array__for_each(section, sections, MIN(nr_sections, NR_DEBUG_SECTIONS)) {
		if (!section->bytes->size && section != sections)
			continue;
		image->contents[count] = *section->bytes;
		image->sections[count++] =
			(Elf64_Shdr){ .sh_name = used, .sh_type = SHT_PROGBITS, .sh_size = 1 };
		used += snprintf(image->names + used, sizeof(image->names) - used, ".debug_%s",
				 section->name) +
			1;
	}
	image->sections[NAMES_SECTION] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct window_image, names),
			      .sh_size = used };
	image->header = *elf64_getehdr(elf);
	image->header.e_phoff = image->header.e_phnum = 0;
	image->header.e_shoff = offsetof(struct window_image, sections);
	image->header.e_shnum = count;
	image->header.e_shstrndx = NAMES_SECTION;
	*ret = image;
	return NULL;
}

Dwarf *window__new(struct window_image *image, struct bytes contents)
{
	Elf *elf = elf_memory((char *)image, offsetof(struct window_image, contents));
	bool is_whole = true;
	Dwarf *window = NULL;

	for (size_t i = FIRST_SECTION; is_whole && i < image->header.e_shnum; i++)
		is_whole = elf_section__replace(elf_getscn(elf, i),
						i == FIRST_SECTION ? contents : image->contents[i]);
	if (is_whole)
		window = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!window)
		elf_end(elf);
	return window;
}

void window__delete(Dwarf *window)
{
	Elf *elf = dwarf_getelf(window);

	dwarf_end(window);
	elf_end(elf);
}
