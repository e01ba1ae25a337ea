/* Values that the DWARF leaves out, where something proves what they are. */
#pragma once

#include "dwarf/variable.h"
#include "probe/args/check/vicinity.h"
#include "value/parameter.h"

/* What the DWARF says at @moment, with what the calling convention adds at the entry. */
struct error *body__locate(struct body *body, const struct moment *moment,
			   struct variable *variable, struct parameter *ret);
/*
 * Fills in ret->location if that is missing, and can be proved. @vicinity is made if it is zeroed.
 */
struct error *place__recover(const struct place *place, const struct moment *moment,
			     struct vicinity *vicinity, struct variable *variable,
			     struct parameter *ret);
