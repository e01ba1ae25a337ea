#include "arch/refusal.h"

#include <string.h>

static const struct {
	const char *name;
	const char *description;
} refusals[] = { [REFUSAL_NONE] = { "none", "the site can be probed" },
#define X(id, name, description) [REFUSAL_##id] = { name, description },
		 REFUSALS(X)
#undef X
};

const char *refusal__name(enum refusal refusal)
{
	return refusals[refusal].name;
}

const char *refusal__describe(enum refusal refusal)
{
	return refusals[refusal].description;
}

bool refusal__from_name(const char *name, enum refusal *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		if (strcmp(refusals[i].name, name) == 0) {
			*ret = (enum refusal)i;
			return true;
		}
	}
	return false;
}
