#include "value/unavailable.h"

#include <string.h>

static const struct {
	const char *name;
	const char *description;
} reasons[] = { [UNAVAIL_NONE] = { "available", "it can be read" },
#define X(id, name, description) [UNAVAIL_##id] = { name, description },
		UNAVAILABLE_REASONS(X)
#undef X
};

const char *unavailable__name(enum unavailable reason)
{
	return reasons[reason].name;
}

const char *unavailable__describe(enum unavailable reason)
{
	return reasons[reason].description;
}

bool unavailable__from_name(const char *name, enum unavailable *ret)
{
	for (size_t reason = UNAVAIL_NONE + 1; reason < ARRAY_SIZE(reasons); reason++) {
		if (strcmp(reasons[reason].name, name) == 0) {
			*ret = reason;
			return true;
		}
	}
	return false;
}
