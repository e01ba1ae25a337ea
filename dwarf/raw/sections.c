#include "dwarf/raw/sections.h"

#include <dwarf.h>
#include <elfutils/version.h>
#include <gelf.h>

#include "lib/path.h"

void debug_sections__list(struct debug_sections *sections,
			  struct named_section ret[NR_DEBUG_SECTIONS])
{
	const struct named_section all[NR_DEBUG_SECTIONS] = {
		{ "info", &sections->info },
		{ "types", &sections->types },
		{ "abbrev", &sections->abbrev },
		{ "line", &sections->line },
		{ "str", &sections->str },
		{ "line_str", &sections->line_str },
		{ "str_offsets", &sections->str_offsets },
		{ "addr", &sections->addr },
		{ "ranges", &sections->ranges },
		{ "rnglists", &sections->rnglists },
		{ "loc", &sections->loc },
		{ "loclists", &sections->loclists },
		{ "aranges", &sections->aranges },
		{ "frame", &sections->frame },
		{ "sup", &sections->sup },
		{ "macro", &sections->macro },
		{ "macinfo", &sections->macinfo },
	};

	memcpy(ret, all, sizeof(all));
}

bool debug_sections__hold(const struct debug_sections *sections, const Dwarf_Die *die)
{
	return bytes__hold(sections->info, die->addr) || bytes__hold(sections->types, die->addr);
}

static struct bytes *debug_sections__slot(struct debug_sections *sections, const char *name)
{
	struct named_section slots[NR_DEBUG_SECTIONS];
	size_t len;

	debug_sections__list(sections, slots);
	if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
		return NULL;
	name = strchr(name, '_') + 1;
	len = strcspn(name, ".");
	array__for_each(slot, slots, ARRAY_SIZE(slots)) {
		if (strlen(slot->name) == len && memcmp(slot->name, name, len) == 0)
			return slot->bytes;
	}
	return NULL;
}

static bool is_cut(struct bytes strings)
{
	return strings.size && strings.data[strings.size - 1];
}

const char *debug_sections__load(Dwarf *dwarf, struct debug_sections *ret)
{
	Elf *elf = dwarf_getelf(dwarf);
	size_t names;

	*ret = (struct debug_sections){ .dwarf = dwarf };
	if (elf_getshdrstrndx(elf, &names))
		return "its sections have no names";
	for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn)) {
		struct bytes *slot;
		const char *name;
		Elf_Data *data;
		GElf_Shdr shdr;

		/* Like libdw, take the first section of a name, and none from a group. */
		if (!gelf_getshdr(scn, &shdr) || shdr.sh_flags & (SHF_GROUP | SHF_COMPRESSED))
			continue;
		name = elf_strptr(elf, names, shdr.sh_name);
		slot = name ? debug_sections__slot(ret, name) : NULL;
		data = slot && !slot->data ? elf_getdata(scn, NULL) : NULL;
		if (data && data->d_buf)
			*slot = (struct bytes){ data->d_buf, data->d_size };
	}
	if (is_cut(ret->str) || is_cut(ret->line_str))
		return "its last string has no end";
	return NULL;
}

static uint64_t package_offset(UNUSED Dwarf_CU *cu, UNUSED unsigned int section)
{
	Dwarf_Off offset = 0;

#if LIBDW_READS_PACKAGES
	dwarf_cu_dwp_section_info(cu, section, &offset, NULL);
#endif
	return offset;
}

struct package_offsets package_offsets__of(Dwarf_CU *cu)
{
	return (struct package_offsets){
		.abbrev = package_offset(cu, DW_SECT_ABBREV),
		.line = package_offset(cu, DW_SECT_LINE),
		.str_offsets = package_offset(cu, DW_SECT_STR_OFFSETS),
		.rnglists = package_offset(cu, DW_SECT_RNGLISTS),
		.locations = package_offset(cu, DW_SECT_LOCLISTS),
	};
}
