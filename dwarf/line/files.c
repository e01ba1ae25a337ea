/* The source files of a unit: how their paths are spelt, and which of them a user means. */
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "dwarf/line/internal.h"
#include "lib/path.h"

struct error *unit__line_header(struct unit *unit, const struct line_header **ret)
{
	struct unit_state *state = unit__state(unit);
	struct line_header header;

	if (state->has_line_table && !state->header) {
		if (!line_header__read(&state->encoding, state->line_offset, &header))
			return debuginfo__corrupt(
				unit->debuginfo, "the line table at 0x%" PRIx64 " has a bad header",
				state->line_offset);
		TRY_ALLOC(state->header =
				  arena__copy(&unit->debuginfo->arena, &header, 1, sizeof(header)));
	}
	*ret = state->header;
	return NULL;
}

static struct error *unit__read_files(struct unit *unit)
{
	struct unit_state *state = unit__state(unit);
	SCOPED(error) struct error *err = NULL;
	const struct line_header *header;

	if (state->paths)
		return NULL;
	TRY(unit__line_header(unit, &header));
	if (header)
		err = line_header__read_names(header, &state->dirs, &state->files);
	if (err)
		return debuginfo__corrupt(unit->debuginfo, "%s", err->message);
	TRY_ALLOC(state->paths =
			  arena__array(&unit->debuginfo->arena, const char *, state->files.len));
	return NULL;
}

/* Removes doubled slashes, "." parts, and each ".." with the part before it. */
static void tidy_path(char *path)
{
	char *start = path + (*path == '/'), *floor = start, *out = start;

	for (const char *part = start; *part;) {
		size_t len = strcspn(part, "/");
		bool is_parent = len == 2 && part[0] == '.' && part[1] == '.';

		if (is_parent && out > floor) {
			while (out > floor && *--out != '/')
				;
		} else if (len && !(len == 1 && *part == '.') && !(is_parent && start > path)) {
			if (out > start)
				*out++ = '/';
			out = (char *)memmove(out, part, len) + len;
			if (is_parent)
				floor = out;
		}
		part += len + (part[len] == '/');
	}
	*out = '\0';
}

/* Writes the tidy path of @name in @dir, which may be empty. False if it is too long. */
static bool join_path(char joined[PATH_MAX], const char *dir, const char *name)
{
	bool alone = *name == '/' || !*dir;

	if (snprintf(joined, PATH_MAX, "%s%s%s", alone ? "" : dir, alone ? "" : "/", name) >=
	    PATH_MAX)
		return false;
	tidy_path(joined);
	return true;
}

/* What follows @dir in @path, or NULL if @path does not lie below it. */
static const char *path_below(const char *path, const char *dir)
{
	size_t len = strlen(dir);

	return len && strncmp(path, dir, len) == 0 && path[len] == '/' ? path + len + 1 : NULL;
}

static struct error *unit__spell_file(struct unit *unit, const struct line_file *file,
				      const char **ret)
{
	const struct line_files *dirs = &unit__state(unit)->dirs;
	const char *dir = file->dir < dirs->len ? dirs->items[file->dir].name : NULL;
	char path[PATH_MAX], comp_dir[PATH_MAX];
	const char *below;

	/* Directory 0 repeats the compilation directory, which may itself be relative. */
	if (!dir || (file->dir == 0 && strcmp(dir, unit->comp_dir) == 0))
		dir = "";
	if (!join_path(path, dir, file->name) || !join_path(comp_dir, "", unit->comp_dir))
		return debuginfo__corrupt(unit->debuginfo, "the path of a source file is too long");
	below = *path == '/' ? path_below(path, comp_dir) : NULL;
	TRY_ALLOC(*ret = arena__strdup(&unit->debuginfo->arena, below ?: path));
	return NULL;
}

struct error *unit__file(struct unit *unit, uint64_t file, const char **ret)
{
	struct unit_state *state = unit__state(unit);

	TRY(unit__read_files(unit));
	if (file >= state->files.len || !state->files.items[file].name) {
		*ret = NULL;
		return NULL;
	}
	if (!state->paths[file])
		TRY(unit__spell_file(unit, &state->files.items[file], &state->paths[file]));
	*ret = state->paths[file];
	return NULL;
}

struct error *unit__file_digest(struct unit *unit, const char *path, const uint8_t **ret)
{
	static const uint8_t unknown[16]; /* what an assembler gives a file that it has not read */
	const struct line_files *files = &unit__state(unit)->files;

	TRY(unit__read_files(unit));
	*ret = NULL;
	for (size_t i = 0; i < files->len && !*ret; i++) {
		const uint8_t *md5 = files->items[i].md5;
		const char *other;

		if (!md5 || !memcmp(md5, unknown, sizeof(unknown)))
			continue;
		TRY(unit__file(unit, i, &other));
		if (!strcmp(other, path))
			*ret = md5;
	}
	return NULL;
}

struct error *unit__nr_files(struct unit *unit, size_t *ret)
{
	TRY(unit__read_files(unit));
	*ret = unit__state(unit)->files.len;
	return NULL;
}

bool file_name_matches(const char *name, const char *typed)
{
	return strcmp(name, typed) == 0 || (strpbrk(typed, "*?[") && fnmatch(typed, name, 0) == 0);
}

struct error *unit__has_file(struct unit *unit, const char *typed, bool *ret)
{
	const struct line_files *files = &unit__state(unit)->files;
	const char *path, *base = path__base(typed);

	TRY(unit__read_files(unit));
	*ret = false;
	for (size_t i = 0; i < files->len && !*ret; i++) {
		const char *name = files->items[i].name;

		if (!name || !file_name_matches(path__base(name), base))
			continue;
		TRY(unit__file(unit, i, &path));
		*ret = unit__file_matches(unit, path, typed);
	}
	return NULL;
}

/* Whether @tail, which may be a glob, matches the last parts of @path. */
static bool has_tail(const char *path, const char *tail)
{
	for (const char *rest = path;; rest++) {
		if (strcmp(rest, tail) == 0 || fnmatch(tail, rest, FNM_PATHNAME) == 0)
			return true;
		rest = strchr(rest, '/');
		if (!rest)
			return false;
	}
}

static const char *skip_parents(const char *path)
{
	while (starts_with(path, "../"))
		path += strlen("../");
	return path;
}

bool unit__file_matches(const struct unit *unit, const char *path, const char *typed)
{
	char full[PATH_MAX], wanted[PATH_MAX];

	if (!path || !file_name_matches(path__base(path), path__base(typed)) ||
	    !join_path(full, unit->comp_dir, path) || !join_path(wanted, "", typed))
		return false;
	if (has_tail(path, wanted) || has_tail(full, skip_parents(wanted)))
		return true;
	/* A build that hid its directory leaves only the tail of the real path to go by. */
	return *wanted == '/' && *full != '/' &&
	       (has_tail(wanted, skip_parents(full)) ||
		(strchr(path, '/') && has_tail(wanted, skip_parents(path))));
}
