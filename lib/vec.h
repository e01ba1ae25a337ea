/* Growable arrays: SCOPED(vec) VEC(int) numbers = {}; TRY(vec__push(&numbers, 7)); */
#pragma once

#include "lib/error.h"

#define VEC_FIELDS(type)     \
	typeof(type) *items; \
	size_t len;          \
	size_t capacity

/* For a local or a member. To pass one around, name it: struct x_list { VEC_FIELDS(struct x); } */
#define VEC(type)                 \
	struct {                  \
		VEC_FIELDS(type); \
	}

MUST_CHECK struct error *vec__grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for @extra more items. */
#define vec__reserve(vec, extra)                                                  \
	((vec)->len + (extra) <= (vec)->capacity ?                                \
		 NULL :                                                           \
		 vec__grow(&(vec)->items, &(vec)->capacity, (vec)->len + (extra), \
			   sizeof(typeof((vec)->items[0]))))

#define vec__push(vec, ...)                                       \
	({                                                        \
		struct error *pushed_ = vec__reserve(vec, 1);     \
		if (!pushed_) {                                   \
			(vec)->items[(vec)->len] = (__VA_ARGS__); \
			(vec)->len++;                             \
		}                                                 \
		pushed_;                                          \
	})

#define vec__last(vec) (&(vec)->items[(vec)->len - 1])
#define vec__for_each(item, vec) array__for_each(item, (vec)->items, (vec)->len)
/* Skips the items before number @first. */
#define vec__for_each_from(item, vec, first)                                        \
	array__for_each(item, (vec)->len > (first) ? (vec)->items + (first) : NULL, \
			(vec)->len - (first))

#define vec__sort(vec, compare)                                                                    \
	do {                                                                                       \
		if ((vec)->len > 1)                                                                \
			qsort((vec)->items, (vec)->len, sizeof(typeof((vec)->items[0])), compare); \
	} while (0)

/* Sorts, and keeps one of each run of equal items. */
#define vec__sort_unique(vec, compare) \
	((vec)->len =                  \
		 sort_unique((vec)->items, (vec)->len, sizeof(typeof((vec)->items[0])), compare))
size_t sort_unique(void *items, size_t len, size_t item_size,
		   int (*compare)(const void *, const void *));

/* Frees the items of any vector and leaves it empty. Also serves SCOPED(vec). */
void vec__cleanup(void *vec);

struct string_list {
	VEC_FIELDS(const char *);
};

/* For vec__sort() on a string_list. */
int compare_strings(const void *a, const void *b);
