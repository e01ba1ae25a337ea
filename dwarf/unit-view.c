#include "dwarf/unit-view.h"

#include <stdio.h>

#include "dso/inflate.h"

#define MAX_SECTIONS 16
#define NAMES_SECTION 1
#define INFO_SECTION 2

/* Headers only: each view's sections are pointed at the real contents once libelf has them. */
struct view_image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[MAX_SECTIONS];
	char names[MAX_SECTIONS * sizeof(".debug_str_offsets")];
	struct bytes contents[MAX_SECTIONS];
};

struct error *unit_view__make_image(const struct debug_sections *sections, struct view_image **ret)
{
	struct named_section named[NR_DEBUG_SECTIONS];
	struct view_image *image = calloc(1, sizeof(*image));
	size_t count = INFO_SECTION, used = 1;

	_Static_assert(INFO_SECTION + NR_DEBUG_SECTIONS <= MAX_SECTIONS, "too many sections");
	TRY_ALLOC(image);
	debug_sections__list((struct debug_sections *)sections, named);
	array__for_each(section, named, NR_DEBUG_SECTIONS) {
		if (!section->bytes->size)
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
			      .sh_offset = offsetof(struct view_image, names),
			      .sh_size = used };
	image->header = *elf64_getehdr(dwarf_getelf(sections->dwarf));
	image->header.e_phoff = image->header.e_phnum = 0;
	image->header.e_shoff = offsetof(struct view_image, sections);
	image->header.e_shnum = count;
	image->header.e_shstrndx = NAMES_SECTION;
	*ret = image;
	return NULL;
}

Dwarf *unit_view__new(struct view_image *image, uint64_t unit_offset)
{
	Elf *elf = elf_memory((char *)image, offsetof(struct view_image, contents));
	bool is_whole = unit_offset < image->contents[INFO_SECTION].size;
	Dwarf *view = NULL;

	for (size_t i = INFO_SECTION; is_whole && i < image->header.e_shnum; i++) {
		struct bytes contents = image->contents[i];
		uint64_t skipped = i == INFO_SECTION ? unit_offset : 0;

		is_whole = elf_section__replace(
			elf_getscn(elf, i),
			(struct bytes){ contents.data + skipped, contents.size - skipped });
	}
	if (is_whole)
		view = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!view)
		elf_end(elf);
	return view;
}

void unit_view__delete(Dwarf *view)
{
	Elf *elf = dwarf_getelf(view);

	dwarf_end(view);
	elf_end(elf);
}
