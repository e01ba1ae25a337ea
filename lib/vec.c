#include "lib/vec.h"

#include <string.h>

struct error *vec__grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(MAX(*capacity * 2, wanted), 8);
	void *memory;

	/* memcpy(), because @items points at a pointer of another type. */
	memcpy(&memory, items, sizeof(memory));
	TRY_ALLOC(memory = reallocarray(memory, grown, item_size));
	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return NULL;
}

void vec__cleanup(void *vec)
{
	VEC(char) any;

	memcpy(&any, vec, sizeof(any));
	free(any.items);
	memset(vec, 0, sizeof(any));
}

size_t sort_unique(void *items, size_t len, size_t item_size,
		   int (*compare)(const void *, const void *))
{
	char *bytes = items;
	size_t kept = 1;

	if (len < 2)
		return len;
	qsort(items, len, item_size, compare);
	for (size_t i = 1; i < len; i++) {
		if (compare(bytes + (kept - 1) * item_size, bytes + i * item_size) != 0)
			memmove(bytes + kept++ * item_size, bytes + i * item_size, item_size);
	}
	return kept;
}

int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}
