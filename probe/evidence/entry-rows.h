/* Where gcc says that an inlined call begins. */
#pragma once

#include "probe/body/body.h"

struct instant_list {
	VEC_FIELDS(struct instant);
};

/* Fills an empty list, for a copy whose entry is stated. */
struct error *copy__entry_rows(struct body *body, struct instance *instance,
			       struct instant_list *list);
