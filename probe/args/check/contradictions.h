/* Locations that cannot be true, as the flow graph and the variable's other locations show. */
#pragma once

#include "dwarf/variable.h"
#include "probe/place/place.h"

/* Marks *@location missing, if it is one. It is what the DWARF says at @moment. */
struct error *place__check_location(const struct place *place, const struct moment *moment,
				    struct variable *variable, uint64_t size,
				    struct location *location);
