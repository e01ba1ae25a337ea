/*
 * A libdw handle that sees .debug_info from one unit on. To reach a unit, libdw reads the header of
 * each before it; in a kernel that maps 150 MB of pages and takes longer than the whole query.
 * Only fit for a unit that refers to no other. In it, dwarf_dieoffset() counts from the unit.
 */
#pragma once

#include "dwarf/sections.h"
#include "lib/error.h"

struct view_image;

/* The ELF file that all views of @sections are made from. The caller frees it after the views. */
struct error *unit_view__make_image(const struct debug_sections *sections, struct view_image **ret);
/* NULL on failure. */
Dwarf *unit_view__new(struct view_image *image, uint64_t unit_offset);
void unit_view__delete(Dwarf *view);
