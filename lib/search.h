/* Binary search on anything that can be numbered. */
#pragma once

#include <stddef.h>

/* The first @i below @count for which @is_before is false, or @count. It must then stay false. */
#define PARTITION_POINT(i, count, is_before)                  \
	({                                                    \
		size_t low_ = 0, high_ = (count);             \
		while (low_ < high_) {                        \
			size_t i = low_ + (high_ - low_) / 2; \
			if (is_before)                        \
				low_ = (i) + 1;               \
			else                                  \
				high_ = i;                    \
		}                                             \
		low_;                                         \
	})
