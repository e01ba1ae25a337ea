/* Functions whose equal code the linker has folded into one, or that assembly gives two names. */
#pragma once

#include "probe/points/points.h"

/*
 * Says at each place in such code that other calls fire it too, keeps one place for each address,
 * and takes the variables away where the DWARF at that address is another function's.
 */
struct error *point_search__sort_out_folding(struct point_search *search);
