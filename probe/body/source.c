#include "probe/body/source.h"

#include <errno.h>

#include "dso/target.h"
#include "dwarf/index/index.h"
#include "dwarf/instance.h"
#include "dwarf/line/line.h"
#include "lib/path.h"
#include "lib/textfile.h"
#include "probe/body/source-check.h"

#define MAX_SOURCE_SIZE (256 << 20)
#define MAX_HEADERS 200

static bool source_file_list__has(const struct source_file_list *list, const char *path)
{
	vec__for_each(file, list) {
		if (same_source_file(file->path, path))
			return true;
	}
	return false;
}

struct error *source_files__find(struct debuginfo *debuginfo, const char *typed,
				 struct source_file_list *list)
{
	struct suggestions suggestions = { .wanted = typed };
	SCOPED(vec) struct unit_list units = {};

	TRY(index__find_units(debuginfo, typed, &units));
	vec__for_each(unit, &units) {
		size_t nr_files;

		TRY(unit__nr_files(*unit, &nr_files));
		for (size_t i = 0; i <= nr_files; i++) {
			const char *path;

			TRY(unit__file(*unit, i, &path));
			if (path && unit__file_matches(*unit, path, typed) &&
			    !source_file_list__has(list, path))
				TRY(vec__push(list, (struct source_file){ path, *unit }));
		}
	}
	if (list->len)
		return NULL;
	TRY(index__suggest_files(debuginfo, &suggestions));
	return suggestions__hint(&suggestions,
				 error__new(ERR_NOT_FOUND, "no source file '%s' went into %s",
					    typed, dso__name(debuginfo__dso(debuginfo))));
}

struct error *source_file__read(const struct source_file *file, struct arena *arena,
				struct string_list *lines)
{
	struct dso *dso = debuginfo__dso(file->unit->debuginfo);
	SCOPED(strbuf) struct strbuf text = {};
	struct error *err;
	const char *path;

	TRY(dso__find_source(dso, file->unit->comp_dir, file->path, &path));
	if (path) {
		TRY(textfile__read(path, MAX_SOURCE_SIZE, &text));
		TRY(textfile__split(&text, arena, lines));
		return source_file__check(file, path, &text, lines);
	}
	err = error__new(ERR_NOT_FOUND, "cannot find the source file %s, which was built in %s",
			 file->path,
			 file->unit->comp_dir[0] ? file->unit->comp_dir : "an unknown folder");
	if (err->kind == ERR_NOT_FOUND)
		err->errnum = ENOENT;
	return error__hint(err, "give the root of the source tree with -s DIR");
}

/* Whatever cannot be read is left out, and its macros are then not known. */
static struct error *source_text__add_headers(struct source_text *text,
					      const struct source_file *file)
{
	SCOPED(hashmap) struct hashmap seen = {};
	const char *dir = path__dir(&text->arena, file->path);

	TRY_ALLOC(dir);
	for (size_t i = 0; i < MIN(text->includes.len, MAX_HEADERS); i++) {
		const char *name = text->includes.items[i], *path;
		SCOPED(vec) struct string_list lines = {};
		SCOPED(strbuf) struct strbuf contents = {};
		SCOPED(error) struct error *unread = NULL;

		if (hashmap__get_string(&seen, name))
			continue;
		TRY(hashmap__set_string(&seen, name, text));
		TRY_ALLOC(name = arena__printf(&text->arena, "%s/%s", dir, name));
		TRY(dso__find_source(debuginfo__dso(file->unit->debuginfo), file->unit->comp_dir,
				     name, &path));
		if (!path)
			continue;
		unread = textfile__read(path, MAX_SOURCE_SIZE, &contents) ?:
				 textfile__split(&contents, &text->arena, &lines);
		if (!unread)
			TRY(source_text__add(text, &lines, true));
	}
	return NULL;
}

struct error *source_file__text(const struct source_file *file, struct image *image,
				const struct source_text **ret)
{
	uint64_t key = hash_bytes(file->path, strlen(file->path)) +
		       (*file->path == '/' ?
				0 :
				hash_bytes(file->unit->comp_dir, strlen(file->unit->comp_dir)));
	struct source_text *text = hashmap__get(&image->texts, key);

	if (!text) {
		SCOPED(vec) struct string_list lines = {};
		SCOPED(error) struct error *unfit = NULL;

		TRY_ALLOC(text = arena__new(&image->arena, struct source_text));
		TRY(hashmap__set(&image->texts, key, text));
		unfit = source_file__read(file, &text->arena, &lines);
		if (!unfit)
			TRY(source_text__add(text, &lines, false) ?:
				    source_text__add_headers(text, file));
	}
	*ret = text->tokens.len ? text : NULL;
	return NULL;
}

/* Where the literal that opens at @quote closes; @quote if it is none, as a Rust lifetime is. */
static const char *skip_literal(const char *quote)
{
	for (const char *c = quote + 1; *c; c++) {
		if (*c == *quote)
			return *quote == '"' || quote[1] == '\\' || c == quote + 2 ? c : quote;
		c += *c == '\\' && c[1];
	}
	return quote;
}

/* Whether the brace before @rest ends a default argument or a member's initializer. */
static bool declaration_goes_on(const struct string_list *lines, size_t number, const char *rest)
{
	for (rest += strspn(rest, " \t"); !*rest && number < lines->len;
	     rest += strspn(rest, " \t"))
		rest = lines->items[number++];
	return *rest && strchr(",){", *rest);
}

uint32_t source__function_end(const struct string_list *lines, uint32_t first)
{
	bool in_comment = false, in_else = false;
	size_t depth = 0;

	for (size_t number = first; number <= lines->len; number++) {
		const char *c = lines->items[number - 1] + strspn(lines->items[number - 1], " \t");

		/* Each branch of a conditional may open the same block. */
		if (*c == '#')
			in_else = starts_with(c, "#el") || (in_else && !starts_with(c, "#endif"));
		for (; *c && !(in_else && depth) && (in_comment || !starts_with(c, "//")); c++) {
			if (starts_with(c, in_comment ? "*/" : "/*")) {
				in_comment = !in_comment;
				c++;
			} else if (in_comment) {
				continue;
			} else if (*c == '"' || *c == '\'') {
				c = skip_literal(c);
			} else if (*c == '{') {
				depth++;
			} else if (*c == '}' && depth && --depth == 0 &&
				   !declaration_goes_on(lines, number, c + 1)) {
				return number;
			}
		}
	}
	return lines->len;
}
