/* Small language helpers: attributes, arrays and scoped cleanup. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))
#define FALLTHROUGH __attribute__((fallthrough))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))

/* Points @item at each of the @count elements from @first. */
#define array__for_each(item, first, count) \
	for (typeof((first)[0]) *item = (first); item && item < (first) + (count); item++)

/*
 * SCOPED(plan) struct plan *plan = ...; calls plan__delete() when the variable leaves its scope.
 * A header offers this with DEFINE_SCOPED(plan). Every __delete function accepts NULL.
 */
#define SCOPED(name) __attribute__((cleanup(name##__cleanup)))
#define DEFINE_SCOPED(name)                                      \
	static inline void name##__cleanup(struct name **object) \
	{                                                        \
		name##__delete(*object);                         \
	}

/* Moves a pointer out of a scoped variable. */
#define TAKE(ptr)                           \
	({                                  \
		typeof(ptr) taken_ = (ptr); \
		(ptr) = NULL;               \
		taken_;                     \
	})

/* SCOPED(heap) frees any malloc()ed pointer. */
static inline void heap__cleanup(void *ptr)
{
	free(*(void **)ptr);
}

static inline void fd__cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* -1, 0 or 1, for qsort() callbacks. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
