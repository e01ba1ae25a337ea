/* What a function was passed, by what its callers' DWARF says of each call. */
#pragma once

#include "dwarf/location/evaluate.h"

/* A call names a parameter by its DIE or, if that is NULL, by its register. */
struct passed {
	const Dwarf_Die *die;
	unsigned int reg;
};

/* The return address tells the calls apart. One from elsewhere gives UNAVAIL_CALLER_ONLY. */
struct error *moment__ask_callers(const struct moment *moment, struct passed wanted,
				  struct value *ret);
