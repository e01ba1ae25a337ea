/*
 * Compilers give a variable one stack slot for its whole scope, though the prologue has yet to fill
 * it and the epilogue takes it away.
 */
#pragma once

#include "dwarf/location/evaluate.h"
#include "dwarf/variable.h"
#include "probe/body/body.h"

/*
 * Like moment__locate(), but a parameter is found in the registers that are about to be stored to
 * its slot, and a slot that is not there is UNAVAIL_NO_FRAME. @size is the variable's.
 */
struct error *prologue__locate(struct body *body, const struct moment *moment,
			       struct variable *variable, uint64_t size, struct location *ret);
