#include "lib/errno-name.h"

#include <errno.h>
#include <string.h>

#include "lib/macros.h"

/* The last ones are second names, which the C library does not give. */
static const struct {
	int number;
	const char *name;
} more[] = {
	{ 512, "ERESTARTSYS" }, { 513, "ERESTARTNOINTR" },	  { 514, "ERESTARTNOHAND" },
	{ 515, "ENOIOCTLCMD" }, { 516, "ERESTART_RESTARTBLOCK" }, { 517, "EPROBE_DEFER" },
	{ 524, "ENOTSUPP" },	{ 529, "EIOCBQUEUED" },		  { EWOULDBLOCK, "EWOULDBLOCK" },
	{ ENOTSUP, "ENOTSUP" },
};

const char *errno_name(uint64_t number)
{
	const char *name = number && number <= MAX_ERRNO ? strerrorname_np((int)number) : NULL;

	array__for_each(error, more, name ? 0 : ARRAY_SIZE(more))
		name = (uint64_t)error->number == number ? error->name : name;
	return name;
}

int errno_named(const char *name)
{
	array__for_each(error, more, ARRAY_SIZE(more)) {
		if (!strcmp(error->name, name))
			return error->number;
	}
	for (int number = 1; *name == 'E' && number <= MAX_ERRNO; number++) {
		if (!strcmp(strerrorname_np(number) ?: "", name))
			return number;
	}
	return 0;
}
