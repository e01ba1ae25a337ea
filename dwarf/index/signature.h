/* Picks one overload by the parameter list that a name ends in, as in "store::put(int) const". */
#pragma once

#include "dwarf/debuginfo.h"

/* Where the parameter list starts, or NULL if @name has none. */
const char *signature_of(const char *name);
/* Whether the mangled @symbol has the parameters @signature. */
struct error *symbol_has_signature(const char *symbol, const char *signature, bool *ret);
/* The same for a copy of a function, whose types may also be spelt as its source does. */
struct error *die_has_signature(Dwarf_Die *copy, const char *signature, bool *ret);
