#include "dwarf/index/index.h"
#include "probe/finder-internal.h"
#include "probe/site/batch.h"
#include "probe/site/naming.h"

struct error *finder__new(struct target *target, struct finder **ret)
{
	struct finder *finder = calloc(1, sizeof(*finder));

	TRY_ALLOC(finder);
	finder->target = target;
	*ret = finder;
	return NULL;
}

void finder__switch(struct finder *finder, struct target *target)
{
	finder->target = target;
}

struct error *finder__open_target(struct finder *finder, const struct target_options *options,
				  struct target **ret)
{
	SCOPED(target) struct target *target = NULL;
	struct target_options kept = *options;

	*ret = hashmap__get_string(&finder->own_targets, options->exec ?: "");
	if (*ret)
		return NULL;
	if (options->exec)
		TRY_ALLOC(kept.exec = arena__strdup(&finder->arena, options->exec));
	TRY(target__new(&kept, &target));
	TRY(hashmap__set_string(&finder->own_targets, kept.exec ?: "", target));
	*ret = TAKE(target);
	return NULL;
}

void finder__delete(struct finder *finder)
{
	if (!finder)
		return;
	hashmap__for_each(entry, &finder->images)
		image__delete(entry->value);
	hashmap__for_each(entry, &finder->own_targets)
		target__delete(entry->value);
	hashmap__cleanup(&finder->own_targets);
	arena__cleanup(&finder->arena);
	hashmap__cleanup(&finder->images);
	hashmap__cleanup(&finder->instance_numbers);
	free(finder);
}

struct error *finder__image(struct finder *finder, struct dso *dso, struct image **ret)
{
	SCOPED(image) struct image *image = NULL;

	*ret = hashmap__get(&finder->images, (uintptr_t)dso);
	if (*ret)
		return NULL;
	TRY(image__new(dso, &image));
	TRY(hashmap__set(&finder->images, (uintptr_t)dso, image));
	*ret = TAKE(image);
	return NULL;
}

/* Whether the binary has what was asked for, and @err says why that cannot be probed there. */
static bool is_near_miss(const struct error *err, struct dso *dso, const char *name)
{
	SCOPED(vec) struct symbol_list symbols = {};

	if (err->kind != ERR_NO_DEBUGINFO)
		return err->kind != ERR_NOT_FOUND;
	if (name)
		error__delete(dso__symbols_named(dso, name, &symbols));
	return symbols.len;
}

struct error *finder__search(struct finder *finder, const char *name, image_searcher *search,
			     void *data)
{
	const struct target_options *options = target__options(finder->target);
	SCOPED(error) struct error *first_miss = NULL, *near_miss = NULL;
	SCOPED(strbuf) struct strbuf left_out = {};
	struct image *image;
	bool found = false;
	size_t cursor = 0;
	struct dso *dso;

	do {
		SCOPED(error) struct error *err = NULL;

		TRY(target__next_holding(finder->target, name, &cursor, &dso));
		if (!dso)
			break;
		err = finder__image(finder, dso, &image) ?: search(image, data);
		found |= !err;
		if (!err || !is_near_miss(err, dso, name)) {
			first_miss = first_miss ?: TAKE(err);
			continue;
		}
		if ((!options->pid && err->kind != ERR_MISMATCH) || err->kind == ERR_NO_MEMORY)
			return TAKE(err);
		/* The loader has a malloc() of its own, with other parameters. */
		strbuf__printf(&left_out, "%s%s (%s)", left_out.len ? ", " : "", dso__name(dso),
			       err->message);
		near_miss = near_miss ?: TAKE(err);
	} while (name && (options->pid || !found));
	if (!found && near_miss)
		return TAKE(near_miss);
	if (!found)
		return TAKE(first_miss) ?: error__new(ERR_NOT_FOUND, "no binary holds '%s'", name);
	if (left_out.len)
		reporter__note(&options->reporter, "'%s' is left out in %s", name, left_out.text);
	return NULL;
}

struct resolution {
	struct finder *finder;
	const struct probe_spec *spec;
	const struct finder_options *options;
	struct plan *plan;
};

static struct error *plan_probe__add_note(struct plan_probe *probe, struct arena *arena,
					  const char *note)
{
	TRY_ALLOC(note = arena__strdup(arena, note));
	return vec__push(&probe->notes, note);
}

struct error *plan__add_probe(struct plan *plan, const struct probe_spec *spec, struct dso *dso,
			      const struct place *place)
{
	struct arena *arena = &plan->arena;
	struct plan_probe probe = {};

	TRY(plan__binary(plan, dso, &probe.binary));
	TRY_ALLOC(probe.spec = arena__strdup(arena, spec->text));
	TRY_ALLOC(probe.group = naming__group(arena, spec, dso, place));
	TRY_ALLOC(probe.event = naming__event(arena, spec, place));
	return vec__push(&plan->probes, probe);
}

static int compare_sites(const void *left, const void *right)
{
	const struct plan_site *a = left, *b = right;

	if (a->addr.v != b->addr.v || a->role != b->role)
		return COMPARE(a->addr.v, b->addr.v) ?: COMPARE(b->role, a->role);
	if (a->instance != b->instance)
		return COMPARE(a->instance, b->instance);
	return COMPARE(a->source.line, b->source.line) ?: COMPARE(a->moved_from.v, b->moved_from.v);
}

void plan_probe__sort(struct plan_probe *probe)
{
	size_t kept = 0;

	vec__sort(&probe->sites, compare_sites);
	vec__sort(&probe->skipped, compare_sites);
	/* Each site that needs a companion has brought its own. */
	vec__for_each(site, &probe->sites) {
		if (!kept || site->role != ROLE_COMPANION ||
		    compare_sites(site, &probe->sites.items[kept - 1]) != 0)
			probe->sites.items[kept++] = *site;
	}
	probe->sites.len = kept;
}

/* Equal for the places of one function, or of one marker. */
static int compare_owners(const struct place *a, const struct place *b)
{
	if (a->marker && b->marker)
		return strcmp(a->provider, b->provider) ?: strcmp(a->marker, b->marker);
	return strcmp(a->function ?: "", b->function ?: "");
}

static int compare_by_function(const void *left, const void *right)
{
	const struct place *a = ((const struct site_order *)left)->place,
			   *b = ((const struct site_order *)right)->place;

	return compare_owners(a, b) ?: COMPARE(a, b);
}

static struct error *resolution__add_sites(struct resolution *resolution,
					   const struct point_search *search,
					   struct arguments *arguments)
{
	struct site_builder builder = { &resolution->plan->arena, arguments,
					&resolution->finder->instance_numbers,
					resolution->options->with_frames };
	const struct probe_point *point = &resolution->spec->point;
	bool per_function = (point__is_glob(point) || point->marker) && !resolution->spec->event;
	SCOPED(vec) VEC(struct site_order) orders = {};
	SCOPED(vec) VEC(size_t) numbers = {};
	struct plan *plan = resolution->plan;

	vec__for_each(place, &search->places)
		TRY(vec__push(&orders, (struct site_order){ .place = place }));
	if (per_function)
		vec__sort(&orders, compare_by_function);
	vec__for_each(order, &orders) {
		if (order == orders.items ||
		    (per_function && compare_owners(order->place, order[-1].place) != 0))
			TRY(plan__add_probe(plan, resolution->spec, search->image->dso,
					    order->place));
		TRY(vec__push(&numbers, plan->probes.len - 1));
	}
	for (size_t i = 0; i < orders.len; i++)
		orders.items[i].probe = &plan->probes.items[numbers.items[i]];
	TRY(site_builder__add_all(&builder, orders.items, orders.len));
	vec__for_each(note, &search->notes)
		TRY(plan_probe__add_note(vec__last(&plan->probes), &plan->arena, *note));
	return NULL;
}

static struct error *resolution__add(struct resolution *resolution, struct image *image)
{
	SCOPED(point_search)
	struct point_search search = { .image = image,
				       .spec = resolution->spec,
				       .options = resolution->options };
	SCOPED(arguments) struct arguments arguments = {};
	SCOPED(error) struct error *unknown = NULL;
	struct plan *plan = resolution->plan;
	size_t first = plan->probes.len;

	if (resolution->options->is_one_of_many && image->debuginfo)
		index__expect_many(image->debuginfo);
	TRY(point_search__run(&search));
	TRY(arguments__init(&arguments, resolution->spec, resolution->options, &plan->arena));
	TRY(resolution__add_sites(resolution, &search, &arguments));
	vec__for_each_from(probe, &plan->probes, first)
		plan_probe__sort(probe);
	unknown = arguments__check(&arguments);
	if (!resolution->options->for_report)
		return TAKE(unknown) ?: point_search__check(&search, plan, first);
	if (unknown)
		TRY(plan_probe__add_note(&plan->probes.items[first], &plan->arena,
					 unknown->message));
	if (unknown && unknown->hint)
		TRY(plan_probe__add_note(&plan->probes.items[first], &plan->arena, unknown->hint));
	return NULL;
}

static struct error *resolution__search(struct image *image, void *data)
{
	struct resolution *resolution = data;
	size_t before = resolution->plan->probes.len;
	struct error *err = resolution__add(resolution, image);

	if (err)
		plan__truncate(resolution->plan, before);
	return err;
}

struct error *finder__resolve(struct finder *finder, const struct probe_spec *spec,
			      const struct finder_options *options, struct plan *plan)
{
	struct resolution resolution = { finder, spec, options, plan };
	const char *name = spec->point.function ?: spec->point.file;
	size_t before = plan->probes.len;
	struct error *err;

	err = finder__search(finder, name ?: spec->point.marker, resolution__search, &resolution);
	if (err)
		plan__truncate(plan, before);
	else if (!plan->target)
		plan->target = plan->probes.items[before].binary;
	return err;
}
