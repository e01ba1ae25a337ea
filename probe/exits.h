/* Where a copy of a function is left, once for each call. */
#pragma once

#include "probe/place.h"

/*
 * A body gets a return probe where that is harmless, unless @at_instructions. Appends at least one
 * place for a copy that can be left, if only a refused one. @instance is NULL without DWARF.
 */
struct error *exits__find(struct body *body, struct instance *instance, bool at_instructions,
			  struct place_list *list);

/* Whether an exception, a panic or a moving stack may pass through the body's frame. */
struct error *body__may_unwind(struct body *body, bool *ret);
/* The same for a function of a user binary, as far as it can be told without DWARF. */
struct error *code__may_unwind(const struct code *code, bool *ret);
/* False for a clone whose result no caller uses: gcc may have stopped computing it. */
struct error *body__keeps_result(struct body *body, bool *ret);
