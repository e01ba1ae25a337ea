/* The sites of many places, built side by side for the places that lie in different images. */
#pragma once

#include "probe/site/site.h"

struct site_order {
	const struct place *place;
	struct plan_probe *probe;
};

/* As site_builder__add() for each in turn. The builder must have arguments. */
struct error *site_builder__add_all(struct site_builder *builder, const struct site_order *orders,
				    size_t count);
