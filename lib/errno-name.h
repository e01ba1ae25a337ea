/* The names of errors, with those that the kernel keeps to itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel returns errors as the numbers from -MAX_ERRNO to -1. */
#define MAX_ERRNO 4095

static inline bool is_errno(int64_t result)
{
	return result < 0 && result >= -MAX_ERRNO;
}

/* "ENOENT" for 2; NULL if it has none. */
const char *errno_name(uint64_t number);
/* The reverse; 0 if there is no such error. */
int errno_named(const char *name);
