#include "flow/cache.h"

static void code_cache__delete(void *data)
{
	struct code_cache *cache = data;

	hashmap__cleanup(&cache->callees);
	vec__cleanup(&cache->frames.entries);
	arena__cleanup(&cache->arena);
	free(cache);
}

struct error *code_cache__of(struct dso *dso, struct code_cache **ret)
{
	struct dso_cache *slot = dso__flow_cache(dso);

	if (!slot->data) {
		slot->release = code_cache__delete;
		TRY_ALLOC(slot->data = calloc(1, sizeof(struct code_cache)));
	}
	*ret = slot->data;
	return NULL;
}
