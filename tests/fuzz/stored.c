/* Targets for what dwprobe itself stores, and later reads back. */
#include "dwarf/index/table.h"
#include "lib/memory.h"
#include "probe/stored/check.h"
#include "probe/stored/json/json.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"
#include "tools/dwprobe/perf-probe/cache/cache.h"

static const struct target_options program = { .exec = FUZZ_PROGRAM, .no_cache = true };

/* The first byte picks the part, and the rest stands for a cache entry whose checksum is right. */
struct error *fuzz_index(struct bytes input)
{
	enum index_part part = input.data[0] % NR_INDEX_PARTS;
	struct bytes image = bytes__from(input, 1);
	SCOPED(target) struct target *target = NULL;
	SCOPED(debuginfo) struct debuginfo *debuginfo = NULL;
	struct index_table table = {};
	struct error *err;
	void *mapping;

	if (!image.size)
		return error__new(ERR_CORRUPT, "there is no index");
	TRY_ALLOC(mapping = memory__map(image.size));
	image.data = memcpy(mapping, image.data, image.size);
	if (!index_image__is_well_formed(image)) {
		memory__unmap(image);
		return error__new(ERR_CORRUPT, "the index is damaged");
	}
	if (!index_table__adopt(&table, part, image))
		return error__new(ERR_CORRUPT, "the index is of another part");
	err = target__new(&program, &target) ?: debuginfo__new(target__main(target), &debuginfo);
	REQUIRE(!err);
	debuginfo->index->tables[part] = table;
	debuginfo->uses_windows = table.counts->units_stand_alone;
	return exercise_index(debuginfo);
}

struct error *fuzz_plan(struct bytes input)
{
	SCOPED(plan) struct plan *plan = NULL, *reread = NULL;
	SCOPED(heap) char *written = NULL, *rewritten = NULL;

	TRY(plan__parse_json((const char *)input.data, input.size, &plan));
	exercise_plan(plan);
	TRY(format_plan(plan, &written));
	REQUIRE(fuzz__attempt(plan__parse_json(written, strlen(written), &reread)));
	TRY(format_plan(reread, &rewritten));
	/* Bytes that are not UTF-8 become U+FFFD, so a path with them is another afterwards. */
	REQUIRE(!strcmp(written, rewritten) || strstr(written, "\ufffd"));
	fuzz__attempt(plan__check(plan, &program, &(struct finder_options){}));
	return NULL;
}

struct error *fuzz_probe_cache(struct bytes input)
{
	SCOPED(probe_cache) struct probe_cache cache = {}, reread = {};
	SCOPED(probe_spec) struct probe_spec *spec = NULL;
	SCOPED(target) struct target *target = NULL;
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(strbuf) struct strbuf text = {};

	TRY_ALLOC(plan);
	TRY(probe_cache__parse(&cache, (const char *)input.data, input.size));
	probe_cache__format(&cache, &text);
	REQUIRE(fuzz__attempt(probe_cache__parse(&reread, strbuf__text(&text), text.len)));
	REQUIRE(reread.entries.len == cache.entries.len);
	TRY(probe_spec__parse("%walk", &spec));
	TRY(target__new(&program, &target));
	vec__for_each(entry, &cache.entries) {
		cached_probe__answers(entry, spec);
		cached_probe__matches(entry, "*:w*");
		fuzz__attempt(cached_probe__add_to_plan(entry, spec, target,
							&(struct finder_options){}, plan));
	}
	if (!plan->probes.len)
		return error__new(ERR_NOT_FOUND, "no entry can be used");
	exercise_plan(plan);
	return NULL;
}
