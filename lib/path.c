#include "lib/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define MAX_LINKS 40

const char *path__base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path__dir(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? arena__strndup(arena, path, slash - path) : ".";
}

static void drop_last_part(struct strbuf *buf, size_t root_len)
{
	const char *text = strbuf__text(buf);
	const char *slash = strrchr(text + root_len, '/');

	if (slash)
		strbuf__truncate(buf, slash - text);
}

struct error *path__in_root(const char *root, const char *path, struct strbuf *buf)
{
	SCOPED(arena) struct arena arena = {};
	size_t root_len = strlen(root);
	const char *rest = path;
	unsigned int links = 0;

	while (root_len && root[root_len - 1] == '/')
		root_len--;
	strbuf__truncate(buf, 0);
	strbuf__add(buf, root, root_len);
	while (*(rest += strspn(rest, "/"))) {
		const char *part = rest;
		size_t len = strcspn(part, "/");
		char link[PATH_MAX];
		ssize_t link_len;

		TRY(strbuf__check(buf));
		rest += len;
		if (len <= 2 && strspn(part, ".") == len) {
			if (len == 2)
				drop_last_part(buf, root_len);
			continue;
		}
		strbuf__putc(buf, '/');
		strbuf__add(buf, part, len);
		link_len = readlink(strbuf__text(buf), link, sizeof(link));
		if (link_len <= 0)
			continue;
		if (++links > MAX_LINKS)
			return error__system(ELOOP, "cannot open %s%s", root, path);
		drop_last_part(buf, root_len);
		if (link[0] == '/')
			strbuf__truncate(buf, root_len);
		TRY_ALLOC(rest = arena__printf(&arena, "%.*s%s", (int)link_len, link, rest));
	}
	return strbuf__check(buf);
}

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && !strcmp(text + len - suffix_len, suffix);
}
