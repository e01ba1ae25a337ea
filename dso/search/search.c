#include "dso/search/search.h"

#include <libdeflate.h>

#include "dso/internal.h"
#include "dso/search/debuginfod.h"
#include "lib/file.h"
#include "lib/path.h"

const char *search_result__name(enum search_result result)
{
	static const char *const names[] = {
#define X(id, name) [SEARCH_##id] = name,
		SEARCH_RESULTS(X)
#undef X
	};

	return names[result];
}

static struct error *check_crc(const struct dso *dso, const struct elf_file *file)
{
	uint32_t crc = libdeflate_crc32(0, file->contents.data, file->contents.size);

	if (crc == dso->debuglink_crc)
		return NULL;
	return error__new(ERR_MISMATCH, "%s is from another build: its CRC is %08x, not %08x",
			  file->path, crc, dso->debuglink_crc);
}

static const Elf64_Shdr *next_code_section(const struct elf_file *file, size_t *index)
{
	const Elf64_Shdr *header;

	do
		header = elf_file__section_header(file, ++*index);
	while (header && !(header->sh_flags & SHF_EXECINSTR));
	return header;
}

/* Tools that edit a binary after linking keep its build ID, and may still move its code. */
static struct error *check_layout(const struct dso *dso, const struct elf_file *file)
{
	size_t own_index = 0, other_index = 0;
	const Elf64_Shdr *own, *other;

	if (!dso->image)
		return NULL;
	while ((own = next_code_section(dso->image, &own_index)) &&
	       (other = next_code_section(file, &other_index))) {
		if (own->sh_addr != other->sh_addr &&
		    !strcmp(elf_file__section_name(dso->image, own),
			    elf_file__section_name(file, other)))
			return error__new(ERR_MISMATCH,
					  "%s is from another build: it has %s at another address",
					  file->path, elf_file__section_name(file, other));
	}
	return NULL;
}

/* ERR_MISMATCH if @file is from another build, and ERR_NO_DEBUGINFO if nothing can tell. */
static struct error *check_belongs(const struct dso *dso, enum binary_type type,
				   const struct elf_file *file)
{
	if (type == BINARY_MINIDEBUGINFO && !(dso->build_id && file->build_id))
		return NULL;
	if (dso->build_id && file->build_id) {
		if (!strcmp(dso->build_id, file->build_id))
			return NULL;
		return error__new(ERR_MISMATCH,
				  "%s is from another build: its build ID is %s, not %s",
				  file->path, file->build_id, dso->build_id);
	}
	if (dso->debuglink)
		return check_crc(dso, file);
	if (dso->build_id)
		return error__new(ERR_MISMATCH, "%s is from another build: it has no build ID",
				  file->path);
	if (dso->kind == DSO_MODULE && !dso->image)
		return dso->ops->check_first_file(dso, file);
	return error__new(ERR_NO_DEBUGINFO,
			  "%s cannot be checked: %s has neither a build ID nor a debuglink",
			  file->path, dso->name);
}

static struct error *open_candidate(struct dso *dso, struct attempt *attempt, struct elf_file **ret)
{
	SCOPED(elf_file) struct elf_file *file = NULL;

	if (attempt->type == BINARY_DEBUGINFOD)
		TRY(dso->dwarf_file ? debuginfod__fetch_code(dso, &attempt->path) :
				      debuginfod__fetch_debug(dso, dso->build_id, &attempt->path));
	if (attempt->type == BINARY_MINIDEBUGINFO)
		TRY(elf_file__unpack(elf_file__section(dso->image, ".gnu_debugdata"), dso->path,
				     &file));
	else
		TRY(elf_file__open(&dso->target->descriptors, attempt->path, &file));
	TRY(check_belongs(dso, attempt->type, file));
	TRY(check_layout(dso, file));
	if (dso->kind == DSO_MODULE && file->header->e_type != ET_REL)
		return error__new(ERR_MISMATCH, "%s is not a kernel module", file->path);
	*ret = TAKE(file);
	return NULL;
}

static uint64_t symtab_size(const struct elf_file *file)
{
	const Elf64_Shdr *header = file ? elf_file__section_of_type(file, SHT_SYMTAB) : NULL;

	return header ? header->sh_size : 0;
}

/* Gives @file, which belongs to the dso, each role for which it is the best so far. */
static struct error *use_file(struct dso *dso, struct elf_file *file, struct attempt *attempt)
{
	if (!dso->image || (!dso->is_named && !dso__has_code(dso) && elf_file__has_code(file)))
		TRY(dso__set_image(dso, file));
	attempt->result = symtab_size(file) ? SEARCH_SYMBOLS : SEARCH_STRIPPED;
	if (elf_file__has_dwarf(file)) {
		attempt->result = SEARCH_DWARF;
		dso->dwarf_file = file;
		dso->report->dwarf = *attempt;
	}
	if (symtab_size(file) > symtab_size(dso->symbol_file)) {
		dso->symbol_file = file;
		dso->report->symbols = *attempt;
	} else if (!dso->report->symbols.path && elf_file__section_of_type(file, SHT_DYNSYM)) {
		dso->report->symbols = *attempt;
	}
	return NULL;
}

static struct error *use_candidate(struct dso *dso, struct attempt *attempt)
{
	SCOPED(elf_file) struct elf_file *file = NULL;

	switch (attempt->type) {
	case BINARY_FILE:
		return use_file(dso, dso->image, attempt);
	case BINARY_GUEST_KALLSYMS:
	case BINARY_KALLSYMS:
	case BINARY_JIT_MAP:
		TRY(dso->ops->use_symbol_list(dso));
		break;
	default:
		TRY(open_candidate(dso, attempt, &file));
		TRY(dso__keep_file(dso, &file));
		return use_file(dso, *vec__last(&dso->files), attempt);
	}
	dso->path = attempt->path;
	attempt->result = SEARCH_SYMBOLS;
	dso->report->symbols = *attempt;
	return NULL;
}

static enum search_result result_of(const struct error *err)
{
	if (file__is_missing(err) || err->kind == ERR_NOT_FOUND)
		return SEARCH_MISSING;
	if (err->kind == ERR_MISMATCH)
		return SEARCH_STALE;
	return err->kind == ERR_NO_DEBUGINFO ? SEARCH_UNVERIFIABLE : SEARCH_UNREADABLE;
}

static struct error *try_path(struct dso *dso, enum binary_type type, const char *path)
{
	struct attempt attempt = { .type = type, .path = path };
	SCOPED(error) struct error *err = use_candidate(dso, &attempt);

	if (err && err->kind == ERR_NO_MEMORY)
		return TAKE(err);
	if (err) {
		attempt.result = result_of(err);
		if (attempt.result != SEARCH_MISSING)
			TRY_ALLOC(attempt.detail = arena__strdup(&dso->arena, err->message));
	}
	return vec__push(&dso->report->tried, attempt);
}

static bool was_tried(const struct dso *dso, const char *path)
{
	vec__for_each(attempt, &dso->report->tried) {
		if (!strcmp(attempt->path, path))
			return true;
	}
	return false;
}

static struct error *try_type(struct dso *dso, enum binary_type type)
{
	SCOPED(vec) struct string_list paths = {};
	bool is_image_only = type == BINARY_GUEST_MODULE || type == BINARY_SYSTEM_MODULE;

	if (dso->dwarf_file || (type == BINARY_MINIDEBUGINFO && dso->symbol_file))
		return NULL;
	TRY(binary_type__paths(type, dso, &paths));
	vec__for_each(path, &paths) {
		if (dso->dwarf_file || (is_image_only && dso->image))
			break;
		if (type == BINARY_MINIDEBUGINFO || !was_tried(dso, *path))
			TRY(try_path(dso, type, *path));
	}
	return NULL;
}

/* The debug file of a kernel may be all that there is of it here, and lack its code. */
static struct error *ask_debuginfod(struct dso *dso)
{
	const char *servers = debuginfod__servers();

	TRY(try_type(dso, BINARY_DEBUGINFOD));
	if (!servers || !dso->dwarf_file || dso->is_named || dso__has_code(dso))
		return NULL;
	return try_path(dso, BINARY_DEBUGINFOD, servers);
}

static struct error *search_until(struct dso *dso, enum search_stage stage)
{
	enum search_stage from = dso->stage;

	if (from >= stage)
		return NULL;
	dso->stage = stage;
	if (from == SEARCH_NOT_STARTED) {
		if (dso->kind != DSO_USER && !(dso->image && elf_file__has_dwarf(dso->image)))
			TRY(dso->ops->prepare_search(dso));
		for (enum binary_type type = 0; type < BINARY_DEBUGINFOD; type++)
			TRY(try_type(dso, type));
	}
	if (stage == SEARCH_ALL_DONE)
		TRY(ask_debuginfod(dso));
	if (from == SEARCH_NOT_STARTED) {
		for (enum binary_type type = BINARY_DEBUGINFOD + 1; type < NR_BINARY_TYPES; type++)
			TRY(try_type(dso, type));
	}
	return NULL;
}

struct error *dso__search_locally(struct dso *dso)
{
	return search_until(dso, SEARCH_LOCAL_DONE);
}

struct error *dso__find_image(struct dso *dso)
{
	/* Addresses are settled here, so a file cannot arrive later to replace kallsyms. */
	return search_until(dso, SEARCH_ALL_DONE);
}

struct error *dso__search(struct dso *dso, const struct search_report **ret)
{
	TRY(search_until(dso, SEARCH_ALL_DONE));
	*ret = dso->report;
	return NULL;
}

/* What to install or pass, one piece of advice a line. */
static void dso__debuginfo_advice(const struct dso *dso, struct strbuf *buf)
{
	const char *release = dso->target->kernel.release ?: "RELEASE";

	if (dso->kind == DSO_USER) {
		strbuf__puts(buf, "build it with -g, or install its package's debuginfo: "
				  "PACKAGE-dbgsym or PACKAGE-dbg (Debian, Ubuntu), "
				  "PACKAGE-debuginfo (Fedora, RHEL, SUSE)");
	} else {
		strbuf__printf(
			buf,
			"install linux-image-%s-dbg (Debian), linux-image-%s-dbgsym (Ubuntu) "
			"or kernel-debuginfo (Fedora, RHEL)\n",
			release, release);
		strbuf__printf(buf, "or name a file that has DWARF with %s",
			       dso->kind == DSO_KERNEL ? "-k VMLINUX" : "-m FILE.ko");
	}
	if (dso->build_id && !debuginfod__servers())
		strbuf__puts(buf,
			     "\nor set DEBUGINFOD_URLS to your distribution's debuginfod server");
}

struct error *dso__search_failed(const struct dso *dso, const char *what)
{
	SCOPED(strbuf) struct strbuf refused = {}, advice = {};
	struct error *err;

	vec__for_each(attempt, &dso->report->tried) {
		if (attempt->detail)
			strbuf__printf(&refused, "%s%s", refused.len ? "; " : ": ",
				       attempt->detail);
	}
	dso__debuginfo_advice(dso, &advice);
	err = error__new(ERR_NO_DEBUGINFO, "no %s for %s%s", what,
			 dso->is_named ? dso->path : dso->name, strbuf__text(&refused));
	err = error__hint(err, "%s", strbuf__text(&advice));
	return error__hint(err, "'dwprobe debuginfo' with the same target lists the places tried");
}
