#include "flow/cache.h"

struct error *code_cache__of(struct dso *dso, struct code_cache **ret)
{
	struct code_cache **slot = dso__code_cache(dso);

	if (!*slot)
		TRY_ALLOC(*slot = calloc(1, sizeof(**slot)));
	*ret = *slot;
	return NULL;
}

void code_cache__delete(struct code_cache *cache)
{
	if (!cache)
		return;
	hashmap__cleanup(&cache->callees);
	hashmap__cleanup(&cache->pointers.relocations);
	vec__cleanup(&cache->frames.entries);
	arena__cleanup(&cache->arena);
	free(cache);
}
