#include "lib/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/file.h"

static struct error *read_path(const char *path, size_t max_size, struct strbuf *out)
{
	/* Opening a FIFO would otherwise wait for a writer. */
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd < 0 || fcntl(fd, F_SETFL, 0))
		return error__system(errno, "cannot open %s", path);
	return fd__read_to_end(fd, path, max_size, out);
}

struct error *textfile__read(const char *path, size_t max_size, struct strbuf *out)
{
	size_t start = out->len;
	const char *text;

	if (strcmp(path, "-") == 0)
		TRY(fd__read_to_end(STDIN_FILENO, "standard input", max_size, out));
	else
		TRY(read_path(path, max_size, out));
	text = strbuf__text(out) + start;
	if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
		return error__hint(error__new(ERR_UNSUPPORTED, "%s is UTF-16 text", path),
				   "save it as UTF-8");
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0) {
		memmove(out->text + start, text + 3, out->len - start - 3);
		strbuf__truncate(out, out->len - 3);
	}
	return NULL;
}

struct error *textfile__split(const struct strbuf *file, struct arena *arena,
			      struct string_list *lines)
{
	char *text = arena__copy(arena, strbuf__text(file), file->len + 1, 1);

	TRY_ALLOC(text);
	for (size_t pos = 0; pos < file->len; pos++) {
		TRY(vec__push(lines, text + pos));
		for (; pos < file->len && text[pos] != '\n' && text[pos] != '\r'; pos++)
			text[pos] = (char)(text[pos] ?: ' ');
		if (text[pos] == '\r' && text[pos + 1] == '\n')
			text[pos++] = '\0';
		text[pos] = '\0';
	}
	return NULL;
}

struct error *textfile__read_lines(const char *path, size_t max_size, struct arena *arena,
				   struct string_list *lines)
{
	SCOPED(strbuf) struct strbuf file = {};

	TRY(textfile__read(path, max_size, &file));
	return textfile__split(&file, arena, lines);
}
