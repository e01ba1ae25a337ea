/* Makes the file that the search chose ready for libdw. */
#include "dso/elf/inflate.h"
#include "dso/internal.h"
#include "dso/search/debuginfod.h"
#include "dso/search/search.h"
#include "lib/file.h"
#include "lib/memory.h"
#include "lib/path.h"

/* The file into which dwz moved what several debug files had in common. */
struct alt_link {
	const char *name, *build_id;
	struct elf_file *file;
	const char *refused; /* why the last file that exists was not used */
};

/* Reads DWARF 5's form of the link, which both files have: a name, and a checksum as their ID. */
static struct error *read_sup_link(struct dso *dso, const struct elf_file *file,
				   struct alt_link *link)
{
	struct reader reader = reader__at(elf_file__section(file, ".debug_sup"), 0);

	reader__bytes(&reader, 3); /* its version, and which of the two files this is */
	link->name = reader__string(&reader);
	return build_id__format(&dso->arena, reader__bytes(&reader, reader__uleb(&reader)),
				&link->build_id);
}

static struct error *try_alt(struct dso *dso, const char *path, struct alt_link *link)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	SCOPED(error) struct error *err = NULL;
	struct alt_link own = {};

	if (link->file)
		return NULL;
	err = elf_file__open(&dso->target->descriptors, path, &file);
	if (!err)
		TRY(read_sup_link(dso, file, &own));
	if (!err && strcmp(own.build_id ?: file->build_id ?: "", link->build_id) != 0)
		err = error__new(ERR_MISMATCH, "%s is from another build", path);
	if (err && !file__is_missing(err))
		TRY_ALLOC(link->refused = arena__strdup(&dso->arena, err->message));
	if (err)
		return NULL;
	TRY(dso__keep_file(dso, &file));
	link->file = *vec__last(&dso->files);
	return NULL;
}

static struct error *try_alt_under(struct dso *dso, const char *root, const char *path,
				   struct alt_link *link)
{
	SCOPED(strbuf) struct strbuf rooted = {};

	TRY_ALLOC(path);
	TRY(path__in_root(root, path, &rooted));
	return try_alt(dso, strbuf__text(&rooted), link);
}

static struct error *find_alt(struct dso *dso, struct alt_link *link)
{
	SCOPED(arena) struct arena scratch = {};
	SCOPED(error) struct error *err = NULL;
	SCOPED(heap) char *real = realpath(dso->dwarf_file->path, NULL);
	const char *bases[] = { dso->dwarf_file->path, real }, *id = link->build_id, *path;

	array__for_each(base, bases, ARRAY_SIZE(bases)) {
		if (!*base || link->name[0] == '/')
			continue;
		TRY_ALLOC(path = path__dir(&scratch, *base));
		TRY_ALLOC(path = arena__printf(&scratch, "%s/%s", path, link->name));
		TRY(try_alt(dso, path, link));
	}
	path = arena__printf(&scratch, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	vec__for_each(root, &dso->roots) {
		if (link->name[0] == '/')
			TRY(try_alt_under(dso, *root, link->name, link));
		TRY(try_alt_under(dso, *root, path, link));
	}
	if (link->file)
		return NULL;
	err = debuginfod__fetch_debug(dso, id, &path);
	if (err && err->kind != ERR_NOT_FOUND)
		TRY_ALLOC(link->refused = arena__strdup(&dso->arena, err->message));
	return err ? NULL : try_alt(dso, path, link);
}

/* libdw lets a string start at the section's end, and reads to its NUL. So one must follow. */
static bool is_followed_by_nul(const struct elf_file *file, struct bytes section)
{
	const uint8_t *end = file->contents.data + file->contents.size;
	const uint8_t *after = section.data + section.size;

	if (after < end)
		return memchr(after, 0, end - after);
	/* The rest of a mapping's last page is zeros. */
	return !end[-1] && !file->unpacked.items && file->contents.size % getpagesize();
}

static struct error *ready_for_libdw(struct dso *dso, struct elf_file *file)
{
	elf_file__for_each_section(scn, header, file) {
		struct bytes stored = elf_file__section_bytes(file, header);
		const char *name = elf_file__section_name(file, header);

		if (!stored.size || (header->sh_flags & SHF_COMPRESSED) ||
		    (!starts_with(name, ".debug_info") && !starts_with(name, ".debug_types")))
			continue;
		if (!is_followed_by_nul(file, stored))
			return error__new(ERR_CORRUPT, "%s is cut short in %s", file->path, name);
	}
	return elf_file__inflate(file, &dso->target->options);
}

static struct error *open_alt(struct dso *dso, struct elf_file **ret)
{
	struct reader reader =
		reader__at(elf_file__section(dso->dwarf_file, ".gnu_debugaltlink"), 0);
	struct alt_link link = {};

	if (reader__left(&reader)) {
		link.name = reader__string(&reader);
		TRY(build_id__format(&dso->arena, reader__bytes(&reader, reader__left(&reader)),
				     &link.build_id));
	} else if (elf_file__section(dso->dwarf_file, ".debug_sup").size) {
		TRY(read_sup_link(dso, dso->dwarf_file, &link));
	} else {
		return NULL;
	}
	if (!link.build_id)
		return error__new(ERR_CORRUPT, "%s has a damaged link to its dwz file",
				  dso->dwarf_file->path);
	TRY(find_alt(dso, &link));
	if (!link.file)
		return error__hint(error__new(ERR_NO_DEBUGINFO,
					      "the debuginfo in %s needs the dwz file %s: %s",
					      dso->dwarf_file->path, link.name,
					      link.refused ?: "it was not found"),
				   "it comes with the debug file's package; its build ID is %s",
				   link.build_id);
	*ret = link.file;
	return ready_for_libdw(dso, link.file);
}

static struct error *dso__prepare_debug_file(struct dso *dso)
{
	const struct search_report *report;
	struct elf_file *file, *alt = NULL;

	TRY(dso__search(dso, &report));
	file = dso->dwarf_file;
	if (!file)
		return dso__search_failed(dso, "debuginfo");
	TRY(open_alt(dso, &alt));
	TRY(ready_for_libdw(dso, file));
	if (file->header->e_type == ET_REL)
		TRY(relocate_dwarf(file, &dso->relocation));
	dso->debug = (struct debug_file){
		.elf = file->elf,
		.path = file->path,
		.can_release_info = elf_file__can_release(file, ".debug_info"),
		.alt_elf = alt ? alt->elf : NULL,
		.identity = data_file__identity(&file->data) +
			    (alt ? 3 * data_file__identity(&alt->data) : 0),
	};
	return NULL;
}

struct error *dso__debug_file(struct dso *dso, const struct debug_file **ret)
{
	if (!dso->debug.elf && !dso->debug_error)
		dso->debug_error = dso__prepare_debug_file(dso);
	if (dso->debug_error)
		return error__copy(dso->debug_error);
	*ret = &dso->debug;
	return NULL;
}

struct error *dso__peek_debug_file(struct dso *dso, struct bytes bytes, void *copy)
{
	struct elf_file *file = dso->dwarf_file;
	struct file_off offset = { (uintptr_t)bytes.data - (uintptr_t)file->contents.data };
	size_t size = 0;

	if (dso->debug.can_release_info && offset.v < file->contents.size)
		TRY(data_file__read(&file->data, offset, copy, bytes.size, &size));
	if (size != bytes.size)
		memcpy(copy, bytes.data, bytes.size);
	return NULL;
}

void dso__release_debug_bytes(const struct dso *dso, struct bytes bytes)
{
	if (dso->debug.can_release_info && bytes__hold(dso->dwarf_file->contents, bytes.data))
		memory__release(bytes);
}
