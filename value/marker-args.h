/* The arguments of an SDT marker, which its note gives as the assembler's operands. */
#pragma once

#include "dso/symbols/sdt.h"
#include "value/parameter.h"

/*
 * Appends them as "arg1", "arg2" and so on, with the size and sign that the note gives. One that
 * cannot be understood is there too, with its location missing.
 */
struct error *marker__arguments(struct dso *dso, const struct sdt_marker *marker,
				struct arena *arena, struct parameter_list *list);
