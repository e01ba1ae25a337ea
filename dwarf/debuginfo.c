#include <elfutils/libdwelf.h>
#include <elfutils/version.h>
#include <inttypes.h>

#include "dso/target.h"
#include "dwarf/index/index.h"
#include "dwarf/internal.h"
#include "dwarf/raw/window.h"
#include "lib/memory.h"
#include "lib/strbuf.h"

struct error *debuginfo__corrupt(const struct debuginfo *debuginfo, const char *fmt, ...)
{
	SCOPED(strbuf) struct strbuf what = {};
	va_list args;

	va_start(args, fmt);
	strbuf__vprintf(&what, fmt, args);
	va_end(args);
	return error__new(ERR_CORRUPT, "the DWARF in %s is corrupt: %s", debuginfo->file->path,
			  strbuf__text(&what));
}

static struct error *debuginfo__load_sections(struct debuginfo *debuginfo, Dwarf *dwarf,
					      struct debug_sections *ret)
{
	const char *problem = debug_sections__load(dwarf, ret), *name;
	const void *id;

	/* libdw would open whatever the link names, even a FIFO. */
	if (!problem && ret != &debuginfo->main &&
	    dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) > 0)
		problem = "a file that it links to has a link of its own";
	return problem ? debuginfo__corrupt(debuginfo, "%s", problem) : NULL;
}

static struct error *debuginfo__open(struct debuginfo *debuginfo, Elf *elf,
				     struct debug_sections *ret)
{
	const char *ident = elf_getident(elf, NULL);
	Dwarf *dwarf;

	if (ident && ident[EI_DATA] != ELFDATA2LSB)
		return error__new(ERR_UNSUPPORTED, "%s is big-endian, which is not supported",
				  debuginfo->file->path);
	dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!dwarf)
		return debuginfo__corrupt(debuginfo, "%s", dwarf_errmsg(-1));
	return debuginfo__load_sections(debuginfo, dwarf, ret);
}

static struct error *debuginfo__attach_alt(struct debuginfo *debuginfo)
{
	const struct debug_file *file = debuginfo->file;

	/* An older libdw would take the references into that file for its own, without an error. */
	if (debuginfo->main.sup.size && !LIBDW_READS_DEBUG_SUP)
		return error__hint(
			error__new(
				ERR_UNSUPPORTED,
				"%s keeps part of its DWARF in a .debug_sup file, which libdw 0.%d cannot read",
				file->path, _ELFUTILS_VERSION),
			"build dwprobe with elfutils 0.196 or later, or run dwz without -5");
	if (!file->alt_elf)
		return NULL;
	TRY(debuginfo__open(debuginfo, file->alt_elf, &debuginfo->alt));
	dwarf_setalt(debuginfo->main.dwarf, debuginfo->alt.dwarf);
	debuginfo->main.alt = &debuginfo->alt;
	return NULL;
}

struct error *debuginfo__new(struct dso *dso, struct debuginfo **ret)
{
	SCOPED(debuginfo) struct debuginfo *debuginfo = calloc(1, sizeof(*debuginfo));

	TRY_ALLOC(debuginfo);
	debuginfo->dso = dso;
	TRY_ALLOC(debuginfo->index = index__new());
	TRY(dso__debug_file(dso, &debuginfo->file));
	TRY(debuginfo__open(debuginfo, debuginfo->file->elf, &debuginfo->main));
	TRY(debuginfo__attach_alt(debuginfo));
	*ret = TAKE(debuginfo);
	return NULL;
}

void debuginfo__delete(struct debuginfo *debuginfo)
{
	if (!debuginfo)
		return;
	index__delete(debuginfo->index);
	hashmap__for_each(entry, &debuginfo->units) {
		vec__cleanup(&unit__state(entry->value)->dirs);
		vec__cleanup(&unit__state(entry->value)->files);
	}
	hashmap__cleanup(&debuginfo->units);
	hashmap__cleanup(&debuginfo->loclist_contents);
	vec__cleanup(&debuginfo->decoded_rows);
	vec__cleanup(&debuginfo->recent_rows);
	vec__cleanup(&debuginfo->splits);
	arena__cleanup(&debuginfo->arena);
	hashmap__for_each(entry, &debuginfo->windows)
		window__delete(entry->value);
	hashmap__cleanup(&debuginfo->windows);
	free(debuginfo->window_image);
	dwarf_end(debuginfo->main.dwarf);
	dwarf_end(debuginfo->alt.dwarf);
	free(debuginfo);
}

struct dso *debuginfo__dso(const struct debuginfo *debuginfo)
{
	return debuginfo->dso;
}

Dwarf *debuginfo__dwarf(const struct debuginfo *debuginfo)
{
	return debuginfo->main.dwarf;
}

const struct reporter *debuginfo__reporter(const struct debuginfo *debuginfo)
{
	return &target__options(dso__target(debuginfo->dso))->reporter;
}

bool debuginfo__is_live_code(const struct debuginfo *debuginfo, struct elf_addr addr)
{
	/* Linkers give dropped code the address 0, 1, -1 or -2, where no section is. */
	const struct dso_section *section = dso__section_at(debuginfo->dso, addr);

	return section && section->is_code;
}

const struct debug_sections *debuginfo__sections(const struct debuginfo *debuginfo, size_t file)
{
	if (file < FIRST_SPLIT_FILE)
		return file == MAIN_FILE ? &debuginfo->main : debuginfo->main.alt;
	file -= FIRST_SPLIT_FILE;
	return file < debuginfo->splits.len ? debuginfo->splits.items[file] : NULL;
}

struct error *debuginfo__file_of(struct debuginfo *debuginfo, const Dwarf_Die *die, uint32_t *ret)
{
	struct debug_sections *added;

	for (*ret = 0; *ret < FIRST_SPLIT_FILE + debuginfo->splits.len; ++*ret) {
		const struct debug_sections *sections = debuginfo__sections(debuginfo, *ret);

		if (sections && debug_sections__hold(sections, die))
			return NULL;
	}
	TRY_ALLOC(added = arena__new(&debuginfo->arena, struct debug_sections));
	TRY(debuginfo__load_sections(debuginfo, dwarf_cu_getdwarf(die->cu), added));
	return vec__push(&debuginfo->splits, added);
}

static struct error *debuginfo__window(struct debuginfo *debuginfo, uint64_t unit_offset,
				       Dwarf **ret)
{
	struct reader info = reader__at(debuginfo->main.info, unit_offset);
	struct named_section sections[NR_DEBUG_SECTIONS];
	struct error *err;

	*ret = hashmap__get(&debuginfo->windows, unit_offset);
	if (*ret)
		return NULL;
	debug_sections__list(&debuginfo->main, sections);
	if (!debuginfo->window_image)
		TRY(window_image__new(debuginfo->file->elf, sections, NR_DEBUG_SECTIONS,
				      &debuginfo->window_image));
	TRY_ALLOC(*ret = window__new(debuginfo->window_image,
				     reader__bytes(&info, reader__left(&info))));
	err = hashmap__set(&debuginfo->windows, unit_offset, *ret);
	if (err)
		window__delete(*ret);
	return err;
}

struct error *debuginfo__die_at(struct debuginfo *debuginfo, size_t file, bool in_types_section,
				uint64_t start, uint64_t offset, Dwarf_Die *ret)
{
	const struct debug_sections *sections = debuginfo__sections(debuginfo, file);
	Dwarf *dwarf = sections ? sections->dwarf : NULL;

	if (debuginfo->uses_windows)
		TRY(debuginfo__window(debuginfo, start, &dwarf));
	if (!(in_types_section ? dwarf_offdie_types : dwarf_offdie)(
		    dwarf, debuginfo->uses_windows ? offset : start + offset, ret))
		return debuginfo__corrupt(debuginfo, "there is no entry at 0x%" PRIx64,
					  start + offset);
	return NULL;
}

bool unit__die_at(struct unit *unit, uint64_t offset, Dwarf_Die *ret)
{
	const struct debug_sections *main = &unit->debuginfo->main;
	Dwarf *dwarf = dwarf_cu_getdwarf(unit->die.cu);
	uint64_t unseen = 0;

	if (bytes__hold(main->info, unit->die.addr))
		unseen = (const uint8_t *)unit->die.addr - main->info.data -
			 dwarf_dieoffset(&unit->die);
	return offset < unseen ? dwarf_offdie(main->dwarf, offset, ret) :
				 dwarf_offdie(dwarf, offset - unseen, ret);
}
