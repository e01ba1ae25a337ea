/*
 * Functions whose equal code the compiler or the linker has folded into one, or that assembly gives
 * two names.
 */
#pragma once

#include "probe/points/points.h"

/*
 * Keeps one place for each address in such code, and takes the variables away where the DWARF at
 * that address is another function's.
 */
struct error *point_search__sort_out_folding(struct point_search *search);
/* Lowers the grade of each place in such code, which other calls fire too. */
struct error *place_list__doubt_shared_code(struct place_list *list);
