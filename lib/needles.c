#include "lib/needles.h"

#include <string.h>

#define LANES 32
#define STRIDE (2 * (size_t)LANES)
#define PREFETCH_DISTANCE 1024

typedef int8_t lanes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef uint64_t wide_lanes __attribute__((vector_size(LANES)));

static const uint8_t *needles__find_slowly(const struct needles *needles, const uint8_t *at,
					   const uint8_t *end)
{
	for (; at + NEEDLE_SIZE <= end; at++) {
		for (size_t i = 0; i < needles->len; i++) {
			if (!memcmp(at, needles->words[i], NEEDLE_SIZE))
				return at;
		}
	}
	return NULL;
}

/* Passes the strides in which no needle's first two bytes are. */
static inline __attribute__((always_inline)) const uint8_t *
needles__skip(const struct needles *needles, const uint8_t *at, const uint8_t *last)
{
	lanes first[MAX_NEEDLES], second[MAX_NEEDLES];

	for (size_t i = 0; i < needles->len; i++) {
		first[i] = (lanes){} + (int8_t)needles->words[i][0];
		second[i] = (lanes){} + (int8_t)needles->words[i][1];
	}
	for (; at < last; at += STRIDE) {
		lanes a = *(const lanes *)at, b = *(const lanes *)(at + 1);
		lanes c = *(const lanes *)(at + LANES), d = *(const lanes *)(at + LANES + 1);
		wide_lanes hits = {};

		__builtin_prefetch(at + PREFETCH_DISTANCE);
		for (size_t i = 0; i < needles->len; i++)
			hits |= (wide_lanes)(((a == first[i]) & (b == second[i])) |
					     ((c == first[i]) & (d == second[i])));
		if (hits[0] | hits[1] | hits[2] | hits[3])
			break;
	}
	return at;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static const uint8_t *
needles__skip_with_avx2(const struct needles *needles, const uint8_t *at, const uint8_t *last)
{
	return needles__skip(needles, at, last);
}
#endif

static const uint8_t *needles__skip_best(const struct needles *needles, const uint8_t *at,
					 const uint8_t *last)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return needles__skip_with_avx2(needles, at, last);
#endif
	return needles__skip(needles, at, last);
}

const uint8_t *needles__find(const struct needles *needles, struct bytes bytes)
{
	const uint8_t *end = bytes.data + bytes.size, *found = NULL;
	const uint8_t *last = end - MIN(bytes.size, STRIDE + NEEDLE_SIZE);

	for (const uint8_t *at = bytes.data; !found; at += STRIDE) {
		at = needles__skip_best(needles, at, last);
		if (at >= last)
			return needles__find_slowly(needles, at, end);
		found = needles__find_slowly(needles, at, at + STRIDE + NEEDLE_SIZE - 1);
	}
	return found;
}
