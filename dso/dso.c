#include "dso/internal.h"

#include <errno.h>

#include "dso/search/search.h"
#include "lib/file.h"
#include "lib/path.h"
#include "lib/search.h"

struct error *dso__new(struct target *target, enum dso_kind kind, const struct dso_ops *ops,
		       const char *root, struct dso **ret)
{
	struct dso *dso;

	TRY(vec__reserve(&target->dsos, 1));
	TRY_ALLOC(dso = calloc(1, sizeof(*dso)));
	target->dsos.items[target->dsos.len++] = dso;
	dso->target = target;
	dso->kind = kind;
	dso->ops = ops;
	TRY_ALLOC(dso->report = arena__new(&dso->arena, struct search_report));
	if (root && *root)
		TRY(vec__push(&dso->roots, root));
	vec__for_each(shared, &target->roots)
		TRY(vec__push(&dso->roots, *shared));
	TRY(vec__push(&dso->roots, ""));
	*ret = dso;
	return NULL;
}

void dso__delete(struct dso *dso)
{
	if (!dso)
		return;
	if (dso->flow_cache.data)
		dso->flow_cache.release(dso->flow_cache.data);
	hashmap__cleanup(&dso->dynamic_relocations);
	dwfl_end(dso->relocation);
	array__for_each(table, dso->tables, NR_TABLES)
		symbol_table__cleanup(table);
	vec__for_each(file, &dso->files)
		elf_file__delete(*file);
	error__delete(dso->debug_error);
	vec__cleanup(&dso->files);
	vec__cleanup(&dso->roots);
	vec__cleanup(&dso->source_trees);
	vec__cleanup(&dso->sections);
	if (dso->report)
		vec__cleanup(&dso->report->tried);
	arena__cleanup(&dso->arena);
	free(dso);
}

struct error *dso__keep_file(struct dso *dso, struct elf_file **file)
{
	TRY(vec__push(&dso->files, *file));
	*file = NULL;
	return NULL;
}

static int compare_sections(const void *a, const void *b)
{
	const struct addr_range *x = &((const struct section *)a)->public.range;
	const struct addr_range *y = &((const struct section *)b)->public.range;

	return COMPARE(x->start.v, y->start.v) ?: COMPARE(x->end.v, y->end.v);
}

struct error *dso__add_section(struct dso *dso, const char *name, struct addr_range range,
			       bool is_code)
{
	TRY(vec__push(&dso->sections, (struct section){ .public = { name, range, is_code } }));
	vec__sort(&dso->sections, compare_sections);
	return NULL;
}

static struct addr_range range_of(uint64_t start, uint64_t size)
{
	return (struct addr_range){ { start }, { start + MIN(size, UINT64_MAX - start) } };
}

static const Elf64_Phdr *segments_of(const struct elf_file *file, size_t *count)
{
	return elf_getphdrnum(file->elf, count) ? NULL : elf64_getphdr(file->elf);
}

const Elf64_Phdr *dso__segment(const struct dso *dso, uint32_t type)
{
	size_t count = 0;
	const Elf64_Phdr *segments = dso->image ? segments_of(dso->image, &count) : NULL;

	array__for_each(segment, segments, count) {
		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

/* A file can run without any section table. */
static struct error *dso__load_segments(struct dso *dso)
{
	size_t count = 0;
	const Elf64_Phdr *segments = segments_of(dso->image, &count);

	array__for_each(segment, segments, count) {
		struct reader reader = reader__at(dso->image->contents, segment->p_offset);
		bool is_code = segment->p_flags & PF_X;
		struct section section = {
			.public = { is_code ? ".text" : ".data",
				    range_of(segment->p_vaddr, segment->p_memsz), is_code },
			.contents = reader__bytes(&reader, segment->p_filesz),
		};

		if (segment->p_type == PT_LOAD)
			TRY(vec__push(&dso->sections, section));
	}
	return NULL;
}

static struct error *dso__load_sections(struct dso *dso)
{
	struct elf_file *file = dso->image;

	dso->sections.len = 0;
	elf_file__for_each_section(scn, header, file) {
		struct section section = {
			.public = { elf_file__section_name(file, header),
				    range_of(header->sh_addr, header->sh_size),
				    header->sh_flags & SHF_EXECINSTR },
			.index = elf_ndxscn(scn),
			.contents = elf_file__section_bytes(file, header),
			.needs_relocation = file->header->e_type == ET_REL,
		};

		/* .tbss takes no room: what follows it has the same addresses. */
		if (!(header->sh_flags & SHF_ALLOC) ||
		    (header->sh_type == SHT_NOBITS && (header->sh_flags & SHF_TLS)))
			continue;
		if (header->sh_type != SHT_NOBITS && section.contents.size != header->sh_size)
			return error__new(ERR_CORRUPT, "%s is damaged: section %s lies outside it",
					  file->path, section.public.name);
		TRY(vec__push(&dso->sections, section));
	}
	if (!dso->sections.len)
		TRY(dso__load_segments(dso));
	vec__sort(&dso->sections, compare_sections);
	return NULL;
}

static const char *machine_name(unsigned int machine)
{
	switch (machine) {
	case EM_RISCV:
		return "RISC-V";
	case EM_PPC64:
		return "POWER";
	case EM_MIPS:
		return "MIPS";
	case EM_BPF:
		return "BPF";
	default:
		return "an architecture";
	}
}

static void dso__read_debuglink(struct dso *dso)
{
	struct bytes section = elf_file__section(dso->image, ".gnu_debuglink");
	struct reader reader = reader__at(section, 0);
	const char *name = reader__string(&reader);

	reader = reader__at(section, roundup(strlen(name) + 1, 4));
	dso->debuglink_crc = reader__uint(&reader, 4);
	dso->debuglink = *name && !reader.failed ? name : NULL;
}

struct error *dso__set_image(struct dso *dso, struct elf_file *file)
{
	unsigned int machine = file->header->e_machine;

	dso->arch = arch__by_machine(machine);
	if (!dso->arch)
		return error__new(ERR_UNSUPPORTED,
				  "%s is built for %s (ELF machine %u), which is not supported",
				  file->path, machine_name(machine), machine);
	dso->image = file;
	dso->path = file->path;
	dso->build_id = file->build_id;
	dso__read_debuglink(dso);
	return dso__load_sections(dso);
}

/* realpath() takes the links in /proc/PID for text, and so can end at another file or at none. */
static struct error *absolute_path(struct dso *dso, const char **ret)
{
	SCOPED(heap) char *real = realpath(dso->path, NULL);
	SCOPED(heap) char *cwd = NULL;
	struct stat status;

	if (real && !stat(real, &status) && file__same(&status, &dso->image->data.status))
		TRY_ALLOC(*ret = arena__strdup(&dso->arena, real));
	else if (dso->path[0] == '/')
		*ret = dso->path;
	else if ((cwd = get_current_dir_name()))
		TRY_ALLOC(*ret = arena__printf(&dso->arena, "%s/%s", cwd, dso->path));
	else
		return error__system(errno, "cannot resolve %s", dso->path);
	return NULL;
}

struct error *dso__take_named_file(struct dso *dso, struct elf_file **file)
{
	const char *path = "";

	TRY(dso__keep_file(dso, file));
	TRY(dso__set_image(dso, *vec__last(&dso->files)));
	dso->is_named = true;
	if (dso->installed_path)
		return NULL;

	TRY(absolute_path(dso, &path));
	dso->installed_path = path;
	if (dso->kind == DSO_USER)
		dso->path = path;
	vec__for_each(root, &dso->roots) {
		if (starts_with(path, *root) && path[strlen(*root)] == '/') {
			dso->installed_path += strlen(*root);
			break;
		}
	}
	return NULL;
}

struct target *dso__target(const struct dso *dso)
{
	return dso->target;
}

struct dso_cache *dso__flow_cache(struct dso *dso)
{
	return &dso->flow_cache;
}

enum dso_kind dso__kind(const struct dso *dso)
{
	return dso->kind;
}

const struct arch *dso__arch(const struct dso *dso)
{
	return dso->arch;
}

const char *dso__path(const struct dso *dso)
{
	return dso->path;
}

const char *dso__name(const struct dso *dso)
{
	return dso->name;
}

const char *dso__build_id(const struct dso *dso)
{
	return dso->build_id;
}

bool dso__has_fixed_addresses(const struct dso *dso)
{
	return dso->kind == DSO_USER && dso->image && dso->image->header->e_type == ET_EXEC;
}

bool dso__has_code(const struct dso *dso)
{
	vec__for_each(section, &dso->sections) {
		if (section->public.is_code && section->contents.size)
			return true;
	}
	return false;
}

static struct section *dso__find_section(const struct dso *dso, struct elf_addr addr)
{
	size_t after = PARTITION_POINT(i, dso->sections.len,
				       dso->sections.items[i].public.range.start.v <= addr.v);

	while (after--) {
		struct section *section = &dso->sections.items[after];

		if (section->public.range.start.v != section->public.range.end.v)
			return addr_range__contains(section->public.range, addr) ? section : NULL;
	}
	return NULL;
}

const struct dso_section *dso__section_at(const struct dso *dso, struct elf_addr addr)
{
	struct section *section = dso__find_section(dso, addr);

	return section ? &section->public : NULL;
}

const struct dso_section *dso__section(const struct dso *dso, const char *name)
{
	vec__for_each(section, &dso->sections) {
		if (!strcmp(section->public.name, name))
			return &section->public;
	}
	return NULL;
}

bool dso__file_off(const struct dso *dso, struct elf_addr addr, struct file_off *ret)
{
	const struct section *section = dso__find_section(dso, addr);
	size_t count = 0;
	const Elf64_Phdr *segments = dso->image ? segments_of(dso->image, &count) : NULL;

	/* A debug file can keep the program headers of code that it no longer holds. */
	if (section && !section->contents.size)
		return false;
	array__for_each(segment, segments, count) {
		if (segment->p_type == PT_LOAD &&
		    addr_range__contains(range_of(segment->p_vaddr, segment->p_filesz), addr)) {
			ret->v = segment->p_offset + (addr.v - segment->p_vaddr);
			return true;
		}
	}
	return false;
}

bool dso__addr_of(const struct dso *dso, struct file_off offset, struct elf_addr *ret)
{
	size_t count = 0;
	const Elf64_Phdr *segments = dso->image ? segments_of(dso->image, &count) : NULL;

	array__for_each(segment, segments, count) {
		if (segment->p_type == PT_LOAD && offset.v >= segment->p_offset &&
		    offset.v - segment->p_offset < segment->p_filesz) {
			ret->v = segment->p_vaddr + (offset.v - segment->p_offset);
			return true;
		}
	}
	return false;
}

static struct bytes slice(struct bytes whole, uint64_t offset, size_t size)
{
	struct reader reader = reader__at(whole, offset);

	return reader__bytes(&reader, MIN(size, reader__left(&reader)));
}

struct error *dso__read(struct dso *dso, struct elf_addr addr, size_t size, struct bytes *ret)
{
	struct section *section = dso__find_section(dso, addr);

	if (!section || !section->contents.size) {
		*ret = (struct bytes){};
		return NULL;
	}
	if (section->needs_relocation) {
		TRY(dso__load_own_symbols(dso));
		TRY(relocate_section(dso->image, &dso->tables[TABLE_OWN], section->index));
		section->needs_relocation = false;
	}
	*ret = slice(section->contents, addr.v - section->public.range.start.v, size);
	return NULL;
}

struct bytes dso__read_offset(const struct dso *dso, struct file_off offset, size_t size)
{
	return dso->image ? slice(dso->image->contents, offset.v, size) : (struct bytes){};
}

Elf *dso__unwind_elf(struct dso *dso)
{
	if (dso->kind == DSO_MODULE)
		return NULL;
	vec__for_each(file, &dso->files) {
		if (elf_file__section(*file, ".eh_frame").size)
			return (*file)->elf;
	}
	return NULL;
}
