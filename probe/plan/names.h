/* The names that tracefs takes for groups, events and fields, and how many of them. */
#pragma once

#include "lib/arena.h"

#define TRACEFS_MAX_NAME 63 /* of a group or event */
#define TRACEFS_MAX_FIELD_NAME 32
#define TRACEFS_MAX_FIELDS 128
#define TRACEFS_MAX_ARRAY 64

/* Why the kernel would refuse such a name, or NULL. */
const char *tracefs__check_group_name(const char *name);
const char *tracefs__check_event_name(const char *name);
const char *tracefs__check_field_name(const char *name);

/* Makes a name from @len bytes of @stem, which give way to @suffix. NULL when memory runs out. */
const char *tracefs__legal_name(struct arena *arena, const char *stem, size_t len,
				const char *suffix, size_t max_len);
/* From @number 2 on, the name ends in that number. */
const char *tracefs__field_name(struct arena *arena, const char *wanted, unsigned int number);
