/* Default names, as perf probe gives them, made legal for tracefs. NULL when memory runs out. */
#pragma once

#include "probe/place/place.h"
#include "probe/spec/spec.h"

const char *naming__group(struct arena *arena, const struct probe_spec *spec, const struct dso *dso,
			  const struct place *place);
/* @place is any of the probe's. */
const char *naming__event(struct arena *arena, const struct probe_spec *spec,
			  const struct place *place);
/* Whether the spec can match functions of different names, which then get an event each. */
bool point__is_glob(const struct probe_point *point);
/* Whether naming__group() gives such a name to a spec that has none of its own. */
bool naming__is_default_group(const char *group);
