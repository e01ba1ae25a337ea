#include "probe/body/source-check.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "dwarf/instance.h"
#include "dwarf/line/line.h"
#include "lib/path.h"

#define MD5_SIZE 16
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* libiberty has it, but does not install its header. */
void *md5_buffer(const char *buffer, size_t len, void *digest);

/* With and without the byte-order mark that @text starts with. */
static bool text__has_digest(const struct strbuf *text, const uint8_t *wanted)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	uint8_t found[MD5_SIZE];

	return !text->failed &&
	       (!memcmp(md5_buffer(text->text + mark, text->len - mark, found), wanted, MD5_SIZE) ||
		!memcmp(md5_buffer(text->text, text->len, found), wanted, MD5_SIZE));
}

/* The same lines may have been saved again since, with other endings. */
static struct error *source__has_digest(const struct strbuf *text, const struct string_list *lines,
					const uint8_t *wanted, bool *ret)
{
	static const char *const endings[] = { "\n", "\r\n" };
	SCOPED(strbuf) struct strbuf saved = {};

	strbuf__puts(&saved, BYTE_ORDER_MARK);
	strbuf__add(&saved, strbuf__text(text), text->len);
	*ret = text__has_digest(&saved, wanted);
	for (size_t i = 0; i < ARRAY_SIZE(endings) && lines->len && !*ret; i++) {
		strbuf__truncate(&saved, strlen(BYTE_ORDER_MARK));
		vec__for_each(line, lines)
			strbuf__printf(&saved, "%s%s", line == lines->items ? "" : endings[i],
				       *line);
		*ret = text__has_digest(&saved, wanted);
		strbuf__puts(&saved, endings[i]);
		*ret |= text__has_digest(&saved, wanted);
	}
	return strbuf__check(&saved);
}

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/*
 * Code comes from where a token starts. Compilers count columns in their own ways past ASCII, and a
 * build from preprocessed text, as with distcc, keeps only that of a line's first token.
 */
static bool row__fits(const struct line_row *row, const struct string_list *lines,
		      bool checks_every_column)
{
	const char *text = row->line <= lines->len ? lines->items[row->line - 1] : "";
	size_t indent = strspn(text, " \t");

	if (!text[indent] || starts_with(text + indent, "//"))
		return false;
	if (!row->column || !checks_every_column)
		return !row->column || row->column > indent;
	for (size_t i = 0; i < row->column; i++) {
		if (!text[i] || !isascii(text[i]))
			return text[i];
	}
	text += row->column - 1;
	return !isspace((unsigned char)*text) &&
	       !(row->column > 1 && is_word_byte(*text) && is_word_byte(text[-1]));
}

/* The first line that does not fit a row of the unit, or 0. */
static struct error *source_file__find_misfit(const struct source_file *file,
					      const struct string_list *lines, bool is_newer,
					      uint32_t *ret)
{
	bool checks_every_column =
		is_newer && (unit__is_c(file->unit) || unit__is_cplusplus(file->unit));
	struct line_table table;

	*ret = 0;
	TRY(unit__borrow_lines(file->unit, &table));
	array__for_each(row, table.rows, table.nr_rows) {
		const char *path;

		if (row->end_sequence || !row->line || row__fits(row, lines, checks_every_column))
			continue;
		TRY(unit__file(file->unit, row->file, &path));
		if (path && !strcmp(path, file->path))
			*ret = MIN(*ret ?: UINT32_MAX, row->line);
	}
	return NULL;
}

static bool file__is_newer(const char *path, const char *than)
{
	struct stat one, other;

	return stat(path, &one) || stat(than, &other) ||
	       (COMPARE(one.st_mtim.tv_sec, other.st_mtim.tv_sec) ?:
			COMPARE(one.st_mtim.tv_nsec, other.st_mtim.tv_nsec)) >= 0;
}

/* The rows of a grammar or a template come from a program that was made of it. */
static bool path__is_compiled_itself(const char *path)
{
	static const char *const inputs[] = { ".y",  ".yy", ".l",     ".ll",
					      ".rl", ".re", ".gperf", ".pyx" };

	array__for_each(ending, inputs, ARRAY_SIZE(inputs)) {
		if (ends_with(path, *ending))
			return false;
	}
	return true;
}

struct error *source_file__check(const struct source_file *file, const char *path,
				 const struct strbuf *text, const struct string_list *lines)
{
	struct dso *dso = debuginfo__dso(file->unit->debuginfo);
	const char *binary = dso__name(dso);
	const uint8_t *digest;
	struct error *err;
	uint32_t misfit = 0;

	TRY(unit__file_digest(file->unit, file->path, &digest));
	if (digest) {
		bool matches;

		TRY(source__has_digest(text, lines, digest, &matches));
		if (matches)
			return NULL;
		err = error__new(ERR_MISMATCH,
				 "%s is not the text that %s was built from: its checksum differs",
				 path, binary);
	} else {
		if (path__is_compiled_itself(path))
			TRY(source_file__find_misfit(
				file, lines, file__is_newer(path, dso__path(dso)), &misfit));
		if (!misfit)
			return NULL;
		err = error__new(ERR_MISMATCH,
				 "%s is not the text that %s was built from: its line %" PRIu32
				 " does not fit the code",
				 path, binary, misfit);
	}
	return error__hint(err, "build again, or give the source that was built with -s DIR");
}
