/* Reading three ranges takes a fifth of the time that mapping the file for libelf does. */
#include "dso/kernel/module-scan.h"

#include "lib/file.h"

struct open_module {
	int fd;
	struct stat status;
};

static void open_module__cleanup(const struct open_module *file)
{
	fd__cleanup(&file->fd);
}

static bool read_exactly(const struct open_module *file, uint64_t offset, void *buf, size_t size)
{
	return pread(file->fd, buf, size, (off_t)offset) == (ssize_t)size;
}

static struct error *read_table(struct module_scan *scan, const struct open_module *file,
				const Elf64_Shdr *symbols, const Elf64_Shdr *names)
{
	size_t count = symbols->sh_size / sizeof(Elf64_Sym);

	if (MAX(symbols->sh_size, names->sh_size) > (uint64_t)file->status.st_size)
		return NULL;
	TRY(vec__reserve(&scan->symbols, count));
	TRY(vec__reserve(&scan->names, names->sh_size + 1));
	if (read_exactly(file, symbols->sh_offset, scan->symbols.items,
			 count * sizeof(Elf64_Sym)) &&
	    read_exactly(file, names->sh_offset, scan->names.items, names->sh_size)) {
		scan->symbols.len = count;
		scan->names.len = names->sh_size;
		scan->names.items[scan->names.len] = '\0';
	}
	return NULL;
}

/* Returns no error for a file that is missing or damaged: it only gives no symbols. */
static struct error *read_path(struct module_scan *scan)
{
	SCOPED(open_module) struct open_module file = { .fd = -1 };
	Elf64_Ehdr header;

	error__delete(file__open(scan->path.text, &file.status, &file.fd));
	if (file.fd < 0 || !read_exactly(&file, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	TRY(vec__reserve(&scan->sections, header.e_shnum));
	if (!read_exactly(&file, header.e_shoff, scan->sections.items,
			  header.e_shnum * sizeof(Elf64_Shdr)))
		return NULL;
	array__for_each(section, scan->sections.items, header.e_shnum) {
		if (section->sh_type == SHT_SYMTAB && section->sh_link < header.e_shnum)
			return read_table(scan, &file, section,
					  &scan->sections.items[section->sh_link]);
	}
	return NULL;
}

static struct error *try_path(struct module_scan *scan, const char *root, const char *prefix,
			      const char *path, const char *suffix)
{
	if (!path || scan->symbols.len)
		return NULL;
	strbuf__printf(&scan->path, "%s%s%s%s", root, prefix, path, suffix);
	TRY(strbuf__check(&scan->path));
	TRY(read_path(scan));
	if (!scan->symbols.len)
		strbuf__truncate(&scan->path, 0);
	return NULL;
}

struct error *module_scan__read(struct module_scan *scan, const struct module *module)
{
	scan->symbols.len = scan->names.len = 0;
	strbuf__truncate(&scan->path, 0);
	TRY(try_path(scan, "", "", module->build_path, ""));
	vec__for_each(root, scan->roots) {
		TRY(try_path(scan, *root, "/usr/lib/debug", module->path, ""));
		TRY(try_path(scan, *root, "/usr/lib/debug", module->path, ".debug"));
		TRY(try_path(scan, *root, "", module->path, ""));
		TRY(try_path(scan, *root, "/usr", module->path, ""));
	}
	return NULL;
}

const char *module_scan__name(const struct module_scan *scan, const Elf64_Sym *symbol)
{
	return symbol->st_name < scan->names.len ?
		       (const char *)scan->names.items + symbol->st_name :
		       "";
}

void module_scan__cleanup(struct module_scan *scan)
{
	strbuf__cleanup(&scan->path);
	vec__cleanup(&scan->symbols);
	vec__cleanup(&scan->names);
	vec__cleanup(&scan->sections);
}
