#include "trace/layout/layout.h"

static struct error *layout__add_site(struct layout *layout, const struct plan_probe *probe,
				      const struct plan_site *site,
				      const struct layout_options *options)
{
	struct traced_site *traced = &layout->sites[layout->nr_sites];

	*traced =
		(struct traced_site){ .probe = probe, .site = site, .number = layout->nr_sites++ };
	if (site->role == ROLE_COMPANION)
		return NULL;
	if (options->filter)
		TRY(filter__bind(options->filter, probe, site, &layout->arena, &traced->condition));
	if (options->values)
		TRY(traced_site__plan_captures(traced, options, &layout->arena));
	return NULL;
}

static int compare_places(const struct traced_site *a, const struct traced_site *b)
{
	int order = strcmp(a->probe->binary->path ?: "", b->probe->binary->path ?: "");

	if (order)
		return order;
	if (a->site->is_return_probe != b->site->is_return_probe)
		return a->site->is_return_probe ? 1 : -1;
	return COMPARE(a->site->addr.v, b->site->addr.v);
}

/* Entry values are saved before anything reads them, and a call is entered before it is left. */
static uint64_t firing_rank(const struct traced_site *site)
{
	static const uint64_t ranks[] = {
		[ROLE_COMPANION] = 0, [ROLE_ENTRY] = 1, [ROLE_BLOCK] = 2,
		[ROLE_LINE] = 3,      [ROLE_EXIT] = 4,
	};

	/* A callee's own exit comes before that of the calls which wait for it. */
	if (site->step && site->step->kind != STEP_ENTER)
		return ARRAY_SIZE(ranks) + site->step->rank;
	return ranks[site->site->role];
}

static int compare_sites(const void *left, const void *right)
{
	const struct traced_site *a = *(struct traced_site *const *)left;
	const struct traced_site *b = *(struct traced_site *const *)right;
	int order = compare_places(a, b);

	if (order)
		return order;
	return COMPARE(firing_rank(a), firing_rank(b)) ?: COMPARE(a->number, b->number);
}

static struct error *layout__find_points(struct layout *layout)
{
	struct traced_site **sorted =
		arena__array(&layout->arena, struct traced_site *, layout->nr_sites);
	struct point *point = NULL;

	layout->points = arena__array(&layout->arena, struct point, layout->nr_sites);
	TRY_ALLOC(sorted && layout->points);
	for (size_t i = 0; i < layout->nr_sites; i++)
		sorted[i] = &layout->sites[i];
	qsort(sorted, layout->nr_sites, sizeof(struct traced_site *), compare_sites);

	array__for_each(next, sorted, layout->nr_sites) {
		const struct traced_site *site = *next;

		if (!point || compare_places(point->sites[0], site)) {
			point = &layout->points[layout->nr_points++];
			*point = (struct point){ site->probe->binary, site->site, next, 0 };
		}
		if (site->site->semaphore.v)
			point->place = site->site;
		point->nr_sites++;
	}
	return NULL;
}

struct error *layout__init(struct layout *layout, struct plan *plan,
			   const struct layout_options *options)
{
	const struct tail_calls *tail_calls = options->tail_calls ?: &(struct tail_calls){};
	size_t nr_sites = tail_calls->steps.len;

	vec__for_each(probe, &plan->probes)
		nr_sites += probe->sites.len;
	TRY_ALLOC(layout->sites = arena__array(&layout->arena, struct traced_site, nr_sites));
	vec__for_each(probe, &plan->probes)
		vec__for_each(site, &probe->sites)
			TRY(layout__add_site(layout, probe, site, options));
	vec__for_each(step, &tail_calls->steps) {
		TRY(layout__add_site(layout, step->probe, &step->site, options));
		layout->sites[layout->nr_sites - 1].step = step;
	}
	return layout__find_points(layout);
}

void layout__cleanup(struct layout *layout)
{
	arena__cleanup(&layout->arena);
}

bool layout__has_uretprobe(const struct layout *layout)
{
	array__for_each(point, layout->points, layout->nr_points)
		if (point__is_uretprobe(point))
			return true;
	return false;
}
