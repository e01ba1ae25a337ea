/* Functions that a unit defines, whether or not they kept any code. */
#pragma once

#include "dwarf/die.h"

/* Looks under @unit for the definition whose symbol would be @symbol. */
struct error *die_find_function(Dwarf_Die *unit, const char *symbol, Dwarf_Die *ret, bool *found);
/* Whether the abstract description of a function says that it has inlined copies. */
bool die_was_inlined(Dwarf_Die *function);
