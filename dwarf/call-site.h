/* The calls that a compiler has described. */
#pragma once

#include "dwarf/instance.h"

/* Appends the address after each call of @callee's function in its own unit. */
struct error *instance__find_callers(struct instance *callee, struct addr_list *returns);
/* Whether the body says that it describes all the calls that it makes. */
bool instance__describes_calls(struct instance *body);
