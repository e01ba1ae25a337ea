/* Looks for several words of four bytes at once, at any alignment, as fast as memory delivers. */
#pragma once

#include "lib/reader.h"

#define MAX_NEEDLES 16
#define NEEDLE_SIZE 4

struct needles {
	uint8_t words[MAX_NEEDLES][NEEDLE_SIZE];
	size_t len;
};

/* The first place in @bytes where one of them starts, or NULL. */
const uint8_t *needles__find(const struct needles *needles, struct bytes bytes);
