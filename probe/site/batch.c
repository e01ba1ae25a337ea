#include "probe/site/batch.h"

#include "dso/target.h"
#include "dwarf/twin.h"
#include "lib/parallel.h"
#include "lib/progress.h"

/* What one order has added to its share. */
struct yield {
	uint32_t nr_sites, nr_skipped;
	struct doubt doubt;
};

/* The orders in one image, and a builder that has nothing in common with the others. */
struct share {
	const struct image *image;
	struct arena arena;
	struct finder_options options;
	struct arguments arguments;
	struct hashmap numbers;
	uint64_t *copies; /* the keys of @numbers, by number */
	struct plan_probe built;
	size_t nr_sites_taken, nr_skipped_taken;
};

struct batch {
	struct site_builder *builder;
	const struct site_order *orders;
	size_t count;
	struct yield *yields;
	struct share shares[2 + MAX_IMAGE_TWINS]; /* a place may lie in no image */
	size_t nr_shares;
};

static void batch__cleanup(struct batch *batch)
{
	array__for_each(share, batch->shares, batch->nr_shares) {
		array__for_each(tested, share->options.tested, share->options.nr_tested)
			error__delete(tested->why_not);
		arguments__cleanup(&share->arguments);
		hashmap__cleanup(&share->numbers);
		vec__cleanup(&share->built.sites);
		vec__cleanup(&share->built.skipped);
		arena__cleanup(&share->arena);
		free(share->copies);
	}
	free(batch->yields);
}

static struct share *batch__share_of(struct batch *batch, const struct place *place)
{
	const struct image *image = place->body ? place->body->image : NULL;

	array__for_each(share, batch->shares, batch->nr_shares) {
		if (!image || share->image == image)
			return share;
	}
	batch->shares[batch->nr_shares].image = image;
	return &batch->shares[batch->nr_shares++];
}

static struct error *share__start(struct share *share, const struct arguments *model)
{
	struct finder_options options = *model->options;

	TRY_ALLOC(options.tested = arena__copy(&share->arena, options.tested, options.nr_tested,
					       sizeof(*options.tested)));
	array__for_each(tested, options.tested, options.nr_tested)
		tested->why_not = NULL;
	share->options = options;
	return arguments__init(&share->arguments, model->spec, &share->options, &share->arena);
}

static struct progress image__start_progress(const struct image *image, size_t total)
{
	return (struct progress){ image ? &target__options(dso__target(image->dso))->reporter :
					  NULL,
				  "Finding values", .total = total };
}

static struct error *batch__build_share(void *data, size_t worker, size_t number)
{
	struct batch *batch = data;
	struct share *share = &batch->shares[number];
	struct site_builder builder = { &share->arena, &share->arguments, &share->numbers,
					batch->builder->with_frames };
	SCOPED(progress)
	struct progress progress =
		image__start_progress(worker ? NULL : share->image, batch->count);
	struct plan_probe *built = &share->built;

	TRY(share__start(share, batch->builder->arguments));
	for (size_t i = 0; i < batch->count; i++) {
		size_t nr_sites = built->sites.len, nr_skipped = built->skipped.len;

		progress__step(&progress);
		if (batch__share_of(batch, batch->orders[i].place) != share)
			continue;
		if (share->image && share->image->debuginfo)
			debuginfo__pass_function(share->image->debuginfo);
		built->doubt = (struct doubt){};
		TRY(site_builder__add(&builder, batch->orders[i].place, built));
		batch->yields[i] = (struct yield){ built->sites.len - nr_sites,
						   built->skipped.len - nr_skipped, built->doubt };
	}
	TRY_ALLOC(share->copies = calloc(share->numbers.len + 1, sizeof(*share->copies)));
	hashmap__for_each(entry, &share->numbers)
		share->copies[(uintptr_t)entry->value] = entry->key;
	return NULL;
}

/* Whether each value meant something somewhere. If not, which complaint comes first matters. */
static bool batch__merge_findings(const struct batch *batch)
{
	struct arguments *arguments = batch->builder->arguments;
	const struct finder_options *options = arguments->options;
	bool is_clear = true;

	for (size_t i = 0; i < arguments->spec->nr_args; i++) {
		array__for_each(share, batch->shares, batch->nr_shares)
			arguments->understood[i] |= share->arguments.understood[i];
		is_clear &= arguments->understood[i];
	}
	for (size_t i = 0; i < options->nr_tested; i++) {
		array__for_each(share, batch->shares, batch->nr_shares)
			options->tested[i].is_understood |= share->options.tested[i].is_understood;
		is_clear &= options->tested[i].is_understood || options->tested[i].is_set_aside;
	}
	return is_clear;
}

static struct error *batch__take_sites(struct batch *batch, const struct share *share,
				       const struct plan_site *sites, size_t count,
				       struct site_list *list)
{
	array__for_each(site, sites, count) {
		TRY(vec__push(list, *site));
		TRY(plan_site__number(vec__last(list), share->copies[site->instance],
				      batch->builder->instance_numbers));
	}
	return NULL;
}

static struct error *batch__hand_over(struct batch *batch)
{
	struct error *err = NULL;

	for (size_t i = 0; !err && i < batch->count; i++) {
		struct share *share = batch__share_of(batch, batch->orders[i].place);
		struct plan_probe *probe = batch->orders[i].probe;
		const struct yield *yield = &batch->yields[i];

		if (yield->nr_sites)
			err = batch__take_sites(batch, share,
						&share->built.sites.items[share->nr_sites_taken],
						yield->nr_sites, &probe->sites);
		if (!err && yield->nr_skipped)
			err = batch__take_sites(
				batch, share, &share->built.skipped.items[share->nr_skipped_taken],
				yield->nr_skipped, &probe->skipped);
		share->nr_sites_taken += yield->nr_sites;
		share->nr_skipped_taken += yield->nr_skipped;
		doubt__add(&probe->doubt, yield->doubt);
	}
	array__for_each(share, batch->shares, batch->nr_shares)
		arena__adopt(batch->builder->arena, &share->arena);
	return err;
}

static bool batch__build(struct batch *batch)
{
	SCOPED(error) struct error *err = NULL;

	array__for_each(order, batch->orders, batch->count)
		batch__share_of(batch, order->place);
	batch->yields = batch->nr_shares > 1 ? calloc(batch->count, sizeof(*batch->yields)) : NULL;
	if (!batch->yields)
		return false;
	err = parallel__run(batch->nr_shares, batch->nr_shares, batch__build_share, batch);
	return !err && batch__merge_findings(batch);
}

struct error *site_builder__add_all(struct site_builder *builder, const struct site_order *orders,
				    size_t count)
{
	SCOPED(batch) struct batch batch = { builder, orders, .count = count };
	SCOPED(progress) struct progress progress = {};

	if (batch__build(&batch))
		return batch__hand_over(&batch);
	/* One after another, any error is the one that comes first. */
	progress = image__start_progress(batch.shares->image, count);
	array__for_each(order, orders, count) {
		progress__step(&progress);
		TRY(site_builder__add(builder, order->place, order->probe));
	}
	return NULL;
}
