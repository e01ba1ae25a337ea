#include "tests/unit/checks.h"

#include "lib/needles.h"

/* Few different bytes, so that the start of a needle is common and a whole one is not. */
static void fill(uint64_t *seed, uint8_t *bytes, size_t size)
{
	static const uint8_t alphabet[] = { 0, 1, 0x7f, 0x80, 0xff, 'a', 'b' };

	array__for_each(byte, bytes, size)
		*byte = PICK(seed, alphabet);
}

static void the_first_of_any_needle_is_found(UNUSED void **state)
{
	size_t nr_found = 0, nr_missing = 0;
	uint64_t seed = 1;

	for (int round = 0; round < 3000; round++) {
		struct needles needles = { .len = 1 + random_below(&seed, MAX_NEEDLES) };
		size_t size = random_below(&seed, 400);
		SCOPED(heap) uint8_t *bytes = malloc(size ?: 1);
		const uint8_t *first = NULL;

		fill(&seed, bytes, size);
		for (size_t i = 0; i < needles.len; i++) {
			const uint8_t *found;

			fill(&seed, needles.words[i], NEEDLE_SIZE);
			found = memmem(bytes, size, needles.words[i], NEEDLE_SIZE);
			first = found && (!first || found < first) ? found : first;
		}
		assert_ptr_equal(needles__find(&needles, (struct bytes){ bytes, size }), first);
		*(first ? &nr_found : &nr_missing) += 1;
	}
	assert_true(nr_found > 500 && nr_missing > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_of_any_needle_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
