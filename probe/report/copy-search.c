#include "probe/report/copy-search.h"

#include "probe/finder-internal.h"
#include "probe/place/spread.h"
#include "probe/site/site.h"

struct copy_search {
	const struct probe_spec *spec;
	copies_visitor *visit;
	void *data;
};

static struct error *copy_search__run(struct image *image, void *data)
{
	const struct copy_search *search = data;
	const struct probe_point *point = &search->spec->point;
	SCOPED(vec) struct found_copies copies = {};
	struct error *err = copies__find(image, point->function, point->file, &copies);

	if (err)
		return error__at(err, search->spec->text, point->function_span);
	TRY(image__need_dwarf(image, "telling what was inlined"));
	found_copies__survey(&copies, image);
	return search->visit(image, &copies, search->data);
}

struct error *finder__visit_copies(struct finder *finder, const struct probe_spec *spec,
				   copies_visitor *visit, void *data)
{
	struct copy_search search = { spec, visit, data };

	if (spec->point.kind != POINT_FUNCTION || spec->point.at_return || spec->nr_args)
		return error__at(
			error__new(ERR_SPEC, "this takes only a function, as FUNC or FUNC@FILE"),
			spec->text, spec->nr_args ? spec->args->span : spec->point.span);
	return finder__search(finder, spec->point.function, copy_search__run, &search);
}

bool copy__is_chosen(const struct copy *copy, const struct finder_options *options)
{
	struct place place = { .instance = copy->instance,
			       .function = copy->name,
			       .role = ROLE_ENTRY };

	return place__is_chosen(&place, options);
}

struct error *copies__none_chosen(const char *function)
{
	return error__hint(error__new(ERR_NOT_FOUND, "no copy of %s is left", function),
			   "'dwprobe sites' without --in or --no-inlines lists the copies");
}

struct error *finder__describe_copy(struct finder *finder, const struct copy *copy,
				    struct arena *arena, struct plan_site *ret)
{
	struct site_builder builder = { arena, NULL,
					.instance_numbers = &finder->instance_numbers };
	struct place place;

	TRY(place__init(&place, copy->body, copy->instance, ROLE_LINE,
			copy__is_inlined(copy) ? copy->instance->entry : copy->start));
	place.function = copy->name;
	return site_builder__draft(&builder, &place, ret);
}
