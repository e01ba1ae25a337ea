/* Describes units, and joins the two halves of a split one. */
#include <elfutils/version.h>
#include <sys/stat.h>

#include "dwarf/die.h"
#include "dwarf/internal.h"
#include "lib/path.h"

/* The header of a DWARF 5 list section, after its length. */
#define LISTS_HEADER_SIZE 8

static const char *root_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attr;

	return attribute__string(dwarf_attr(die, name, &attr));
}

static const char *unit__string(struct unit *unit, unsigned int name)
{
	return root_string(&unit->die, name) ?: root_string(&unit->skeleton, name) ?: "";
}

/* Leaves @ret alone if the attribute is absent. */
static bool root_number(Dwarf_Die *die, unsigned int name, uint64_t *ret)
{
	Dwarf_Attribute attr;

	return dwarf_formudata(dwarf_attr(die, name, &attr), ret) == 0;
}

static bool has_package(const char *binary)
{
	SCOPED(strbuf) struct strbuf path = {};

	strbuf__printf(&path, "%s.dwp", binary);
	return access(strbuf__text(&path), F_OK) == 0;
}

static const char *dwo_name(Dwarf_Die *skeleton)
{
	return root_string(skeleton, DW_AT_dwo_name) ?: root_string(skeleton, DW_AT_GNU_dwo_name);
}

static struct error *check_regular(const char *path)
{
	struct stat status;

	TRY_ALLOC(path);
	if (stat(path, &status) || (S_ISREG(status.st_mode) && status.st_size))
		return NULL;
	return error__new(ERR_CORRUPT, "%s should hold split DWARF, but is %s", path,
			  S_ISREG(status.st_mode) ? "empty" : "not a regular file");
}

static const char *path_from(struct arena *arena, const char *dir, const char *path)
{
	if (!dir || !path)
		return NULL;
	return *path == '/' ? path : arena__printf(arena, "%s/%s", dir, path);
}

/* libdw opens these paths without looking: a FIFO would block it, and a device would start. */
static struct error *check_split_paths(struct debuginfo *debuginfo, Dwarf_Die *skeleton)
{
	const char *name = dwo_name(skeleton), *comp_dir = root_string(skeleton, DW_AT_comp_dir);
	SCOPED(heap) char *real = realpath(debuginfo->file->path, NULL);
	SCOPED(arena) struct arena arena = {};
	const char *path = real ?: debuginfo->file->path, *dir = path__dir(&arena, path);

	TRY(check_regular(arena__printf(&arena, "%s.dwp", path)));
	if (!name)
		return NULL;
	TRY(check_regular(path_from(&arena, dir, name)));
	return check_regular(path_from(&arena, path_from(&arena, dir, comp_dir ?: "."), name));
}

static struct error *missing_split_unit(struct debuginfo *debuginfo, Dwarf_Die *skeleton)
{
	SCOPED(heap) char *real = realpath(debuginfo->file->path, NULL);
	const char *path = real ?: debuginfo->file->path, *binary = dso__path(debuginfo->dso);
	const char *packaged = has_package(path) ? path : has_package(binary) ? binary : NULL;
	const char *name = dwo_name(skeleton) ?: "a .dwo file";

	if (packaged && !LIBDW_READS_PACKAGES)
		return error__hint(
			error__new(
				ERR_UNSUPPORTED,
				"the DWARF is in the package %s.dwp, which libdw 0.%d cannot read",
				packaged, _ELFUTILS_VERSION),
			"build dwprobe with elfutils 0.191 or later, or restore %s and the other .dwo files",
			name);
	/* libdw cannot be told where a package is. */
	if (packaged && packaged != path)
		return error__hint(
			error__new(
				ERR_UNSUPPORTED,
				"the DWARF is in the package %s.dwp, which libdw reads only beside the debug file",
				packaged),
			"link it there: ln -s %s.dwp %s.dwp", packaged, path);
	if (packaged)
		return error__new(ERR_CORRUPT,
				  "the package %s.dwp lacks %s, or is from another build", path,
				  name);
	return error__hint(
		error__new(
			ERR_CORRUPT,
			"%s keeps part of its DWARF in %s, which is missing or from another build",
			path, name),
		"put it beside that file or in the compilation directory (%s), or build without -gsplit-dwarf",
		root_string(skeleton, DW_AT_comp_dir) ?: "unknown");
}

/* Fills in the root DIEs and the sizes. */
static struct error *unit__read_header(struct unit *unit, Dwarf_CU *cu)
{
	Dwarf_Die root, other;
	uint8_t type;

	if (!dwarf_cu_info(cu, NULL, &type, &root, NULL, NULL, NULL, NULL) &&
	    type == DW_UT_skeleton)
		TRY(check_split_paths(unit->debuginfo, &root));
	if (dwarf_cu_info(cu, &unit->version, &type, &root, &other, NULL, &unit->address_size,
			  &unit->offset_size))
		return debuginfo__corrupt(unit->debuginfo, "%s", dwarf_errmsg(-1));
	if (type == DW_UT_skeleton && !other.cu)
		return missing_split_unit(unit->debuginfo, &root);
	/* A split unit is only ever reached through its skeleton, which registers both halves. */
	unit->is_split = type == DW_UT_skeleton;
	unit->die = unit->is_split ? other : root;
	unit->skeleton = root;
	unit->header_size = dwarf_cuoffset(&unit->die);
	return NULL;
}

static struct error *unit__find_sections(struct unit *unit)
{
	struct unit_state *state = unit__state(unit);
	const struct debug_sections *own, *linked;
	struct package_offsets package = package_offsets__of(unit->die.cu);
	uint64_t addr_base = 0, lists_start = (unit->offset_size == 8 ? 12 : 4) + LISTS_HEADER_SIZE;
	uint64_t ranges_base = package.rnglists + lists_start;
	uint32_t file;

	TRY(debuginfo__file_of(unit->debuginfo, &unit->die, &file));
	own = debuginfo__sections(unit->debuginfo, file);
	TRY(debuginfo__file_of(unit->debuginfo, &unit->skeleton, &file));
	linked = debuginfo__sections(unit->debuginfo, file);

	if (!root_number(&unit->skeleton, DW_AT_addr_base, &addr_base))
		root_number(&unit->skeleton, DW_AT_GNU_addr_base, &addr_base);
	unit->addresses = bytes__from(linked->addr, addr_base);
	unit->locations =
		bytes__from(unit->version >= 5 ? own->loclists : own->loc, package.locations);
	if (!root_number(&unit->die, DW_AT_loclists_base, &unit->loclists_base) &&
	    unit->version >= 5)
		unit->loclists_base = lists_start;
	root_number(&unit->die, DW_AT_rnglists_base, &ranges_base);
	state->range_lists = bytes__from(own->rnglists, ranges_base);

	state->encoding =
		(struct encoding){ .sections = linked, .address_size = unit->address_size };
	root_number(&unit->skeleton, DW_AT_str_offsets_base, &state->encoding.str_offsets_base);
	state->has_line_table = root_number(&unit->skeleton, DW_AT_stmt_list, &state->line_offset);
	return NULL;
}

struct error *debuginfo__unit_of(struct debuginfo *debuginfo, Dwarf_Die *die, struct unit **ret)
{
	struct unit *unit = hashmap__get(&debuginfo->units, (uintptr_t)die->cu);
	struct unit_state *state;

	if (!unit) {
		TRY_ALLOC(state = arena__new(&debuginfo->arena, struct unit_state));
		unit = &state->unit;
		unit->debuginfo = debuginfo;
		TRY(unit__read_header(unit, die->cu));
		TRY(unit__find_sections(unit));
		unit->language = dwarf_srclang(&unit->die);
		unit->name = unit__string(unit, DW_AT_name);
		unit->comp_dir = unit__string(unit, DW_AT_comp_dir);
		unit->producer = unit__string(unit, DW_AT_producer);
		if (dwarf_lowpc(&unit->skeleton, &unit->base.v))
			unit->base.v = 0;
		TRY(hashmap__set(&debuginfo->units, (uintptr_t)unit->die.cu, unit));
		TRY(hashmap__set(&debuginfo->units, (uintptr_t)unit->skeleton.cu, unit));
	}
	*ret = unit;
	return NULL;
}

struct error *unit__die_ranges(struct unit *unit, Dwarf_Die *die, struct range_list *list)
{
	struct bytes lists = unit__state(unit)->range_lists;
	Dwarf_Attribute attribute;
	uint64_t index, offset;

	/* libdw adds the list's offset to a pointer unchecked, and one of 64 bits can wrap it. */
	if (unit->offset_size == 8 && dwarf_attr(die, DW_AT_ranges, &attribute) &&
	    attribute.form == DW_FORM_rnglistx) {
		struct reader value = { attribute.valp, attribute.valp + MAX_LEB128_SIZE, false };

		index = reader__uleb(&value);
		if (!read_table_entry(lists, 0, index, unit->offset_size, &offset) ||
		    offset >= lists.size)
			return die_corrupt(die, "a range list lies outside its section");
	}
	return die_ranges(die, list);
}
