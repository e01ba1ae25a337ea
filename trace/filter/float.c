/* Floats of one sign are ordered like their bits, so a comparison is a few ranges of integers. */
#include "trace/filter/filter.h"

/* A float's magnitude, as bits, with its sign: ranks are ordered as the floats are. */
struct rank_range {
	int64_t low, high;
};

static uint64_t sign_bit(uint32_t size)
{
	return UINT64_C(1) << (size * 8 - 1);
}

/* Rounds as the compiler does for a constant of that type, so that 0.1 finds what shows as 0.1. */
static int64_t rank_of(const char *text, uint32_t size)
{
	union {
		float number;
		uint32_t bits;
	} narrow = { strtof(text, NULL) };
	union {
		double number;
		uint64_t bits;
	} wide = { strtod(text, NULL) };
	uint64_t bits = size == sizeof(float) ? narrow.bits : wide.bits;
	int64_t magnitude = (int64_t)(bits & ~sign_bit(size));

	return bits & sign_bit(size) ? -magnitude : magnitude;
}

static struct error *join(enum condition_kind kind, struct condition first, struct condition second,
			  struct arena *arena, struct condition *ret)
{
	const struct condition both[] = { first, second };
	const struct condition *copy = arena__copy(arena, both, ARRAY_SIZE(both), sizeof(*both));

	TRY_ALLOC(copy);
	*ret = (struct condition){ kind, .first = &copy[0], .second = &copy[1] };
	return NULL;
}

static struct condition compare_bits(struct term value, enum comparison comparison, uint64_t bits)
{
	return (struct condition){
		CONDITION_NUMBERS,
		.comparison = comparison,
		.left = value,
		.right = { TERM_CONSTANT, bits, .size = sizeof(bits), .mask = UINT64_MAX },
	};
}

/* Lets *any hold for the floats of one sign that have these magnitudes, too. */
static struct error *allow(struct term value, uint64_t sign, struct rank_range range,
			   struct arena *arena, struct condition *any)
{
	struct condition within;

	range.low = MAX(range.low, 0);
	if (range.low > range.high)
		return NULL;
	TRY(join(CONDITION_AND, compare_bits(value, COMPARE_GE, sign | range.low),
		 compare_bits(value, COMPARE_LE, sign | range.high), arena, &within));
	return join(CONDITION_OR, *any, within, arena, any);
}

struct error *condition__compare_float(struct condition *test, const char *text,
				       struct arena *arena)
{
	struct term value = test->left;
	int64_t rank = rank_of(text, value.size), infinity = rank_of("inf", value.size);
	const struct rank_range by_order[] = {
		{ -infinity, rank - 1 },
		{ rank, rank },
		{ rank + 1, infinity },
	};
	struct condition any = { .kind = CONDITION_FALSE };

	for (int order = -1; order <= 1; order++) {
		struct rank_range range = by_order[order + 1];

		if (!comparison__accepts(test->comparison, order))
			continue;
		TRY(allow(value, 0, range, arena, &any));
		TRY(allow(value, sign_bit(value.size),
			  (struct rank_range){ -range.high, -range.low }, arena, &any));
	}
	*test = any;
	return NULL;
}
