#include "trace/tasks/record-queue.h"
#include "tests/unit/checks.h"

struct order {
	uint64_t time_ns, arrival, count;
};

static struct error *check_order(void *data, const struct record *record)
{
	struct reader reader = reader__at(record->data, 0), stack = reader__at(record->stack, 0);
	uint64_t arrival = reader__uint(&reader, sizeof(arrival));
	struct order *last = data;

	assert_true(record->time_ns > last->time_ns ||
		    (record->time_ns == last->time_ns && arrival > last->arrival));
	assert_int_equal(reader__uint(&stack, sizeof(uint64_t)), record->time_ns);
	*last = (struct order){ record->time_ns, arrival, last->count + 1 };
	return NULL;
}

static void late_records_are_put_in_order_in_bounded_memory(void **state UNUSED)
{
	SCOPED(record_queue) struct record_queue queue = {};
	const uint64_t total = 50000, max_delay = 40;
	struct order last = {};
	uint64_t seed = 3;

	for (uint64_t arrival = 1; arrival <= total; arrival++) {
		uint64_t time_ns = arrival + max_delay - random_below(&seed, max_delay);
		struct record record = { time_ns,
					 0,
					 { (const uint8_t *)&arrival, sizeof(arrival) },
					 .stack = { (const uint8_t *)&time_ns, sizeof(time_ns) } };

		assert_ok(record_queue__push(&queue, &record));
		if (arrival % 100 == 0)
			assert_ok(record_queue__drain(&queue, arrival, check_order, &last));
	}
	assert_ok(record_queue__drain(&queue, UINT64_MAX, check_order, &last));
	assert_int_equal(last.count, total);
	assert_in_range(queue.bytes.capacity + queue.spare.capacity, 1, 16384);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(late_records_are_put_in_order_in_bounded_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
