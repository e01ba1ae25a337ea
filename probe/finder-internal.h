/* What the finder's files share. */
#pragma once

#include "probe/points/points.h"

struct finder {
	struct target *target;
	struct hashmap images; /* by dso */
	struct hashmap instance_numbers;
	struct hashmap own_targets; /* by their file */
	struct arena arena;
};

/* The finder owns the image. */
struct error *finder__image(struct finder *finder, struct dso *dso, struct image **ret);

/*
 * Calls @search on each binary that may hold @name, in the target's order, until one does not give
 * ERR_NOT_FOUND. In a process it goes through all of them, and one that has the name but fails
 * is left out with a note. If none succeeds, the most telling error is returned.
 */
typedef struct error *image_searcher(struct image *image, void *data);
struct error *finder__search(struct finder *finder, const char *name, image_searcher *search,
			     void *data);

/* Appends a probe without sites, named after @spec and @place. */
struct error *plan__add_probe(struct plan *plan, const struct probe_spec *spec, struct dso *dso,
			      const struct place *place);
/* Puts the sites in order, and keeps one of each companion. */
void plan_probe__sort(struct plan_probe *probe);
/* Fails if no probe from @first on has a site, or no site a value that was asked for by name. */
struct error *point_search__check(const struct point_search *search, const struct plan *plan,
				  size_t first);
