/* A value that is known without DWARF: from BTF and the calling convention, or from a marker. */
#pragma once

#include "value/location.h"
#include "value/type.h"

struct parameter {
	const char *name;
	struct type *type;
	struct location location;
};

struct parameter_list {
	VEC_FIELDS(struct parameter);
};
