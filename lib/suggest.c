#include "lib/suggest.h"

#include <ctype.h>
#include <string.h>

#include "lib/strbuf.h"

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits that turn @a into @b, a swap of neighbours being one; any number above @limit if more. */
static unsigned int edit_distance(const char *a, size_t a_len, const char *b, size_t b_len,
				  unsigned int limit)
{
	unsigned int rows[3][MAX_SUGGESTION_LEN + 1];

	for (size_t j = 0; j <= b_len; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_len; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3], best = i;

		row[0] = i;
		for (size_t j = 1; j <= b_len; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
			best = MIN(best, row[j]);
		}
		if (best > limit)
			return best;
	}
	return rows[a_len % 3][b_len];
}

/* A name that merely contains the wanted one ranks behind every likely typo. */
static bool rank_name(const char *wanted, const char *name, unsigned int *ret)
{
	size_t wanted_len = strlen(wanted), len = strlen(name);
	unsigned int limit = MIN((wanted_len + 2) / 3, 3);

	if (len > MAX_SUGGESTION_LEN || strcmp(wanted, name) == 0)
		return false;
	if (MAX(len, wanted_len) - MIN(len, wanted_len) <= limit) {
		*ret = edit_distance(wanted, wanted_len, name, len, limit);
		if (*ret <= limit && *ret < wanted_len)
			return true;
	}
	*ret = limit + 1 + len;
	return wanted_len >= 3 && strstr(name, wanted);
}

void suggestions__offer(struct suggestions *suggestions, const char *name)
{
	unsigned int distance;

	if (!rank_name(suggestions->wanted, name, &distance))
		return;
	if (!suggestions->len || distance < suggestions->distance) {
		suggestions->len = 0;
		suggestions->distance = distance;
	}
	if (distance > suggestions->distance || suggestions->len == MAX_SUGGESTIONS)
		return;
	for (size_t i = 0; i < suggestions->len; i++) {
		if (strcmp(suggestions->names[i], name) == 0)
			return;
	}
	memcpy(suggestions->names[suggestions->len++], name, strlen(name) + 1);
}

struct error *suggestions__hint(const struct suggestions *suggestions, struct error *err)
{
	SCOPED(strbuf) struct strbuf list = {};

	if (!suggestions->len)
		return err;
	for (size_t i = 0; i < suggestions->len; i++) {
		if (i)
			strbuf__puts(&list, i + 1 < suggestions->len ? ", " : " or ");
		strbuf__printf(&list, "'%s'", suggestions->names[i]);
	}
	return error__hint(err, "did you mean %s?", strbuf__text(&list));
}
