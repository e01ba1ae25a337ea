/* A program to try dwprobe on. add_item() is inlined three times, and has no symbol of its own. */
#include <stdio.h>

struct order {
	const char *customer;
	long total;
};

static inline __attribute__((always_inline)) void add_item(struct order *order, long price,
							   long count)
{
	order->total += price * count;
	printf("%s: %ld x %ld\n", order->customer, count, price);
}

__attribute__((noinline)) void buy_books(struct order *order, long price, long count)
{
	add_item(order, price, count);
}

__attribute__((noinline)) void buy_tea(struct order *order, long price, long count)
{
	add_item(order, price, count);
	if (order->total < 100)
		add_item(order, 5, 1); /* postage */
}

int main(void)
{
	struct order library = { "library", 0 }, cafe = { "cafe", 0 };

	buy_books(&library, 30, 4);
	buy_tea(&cafe, 7, 3);
	printf("totals: %ld and %ld\n", library.total, cafe.total);
	return 0;
}
