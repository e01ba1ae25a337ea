/* A value that is known without DWARF: from BTF and the calling convention, or from a marker. */
#pragma once

#include "dwarf/location.h"
#include "dwarf/type.h"

struct parameter {
	const char *name;
	struct type *type;
	struct location location;
};

struct parameter_list {
	VEC_FIELDS(struct parameter);
};
