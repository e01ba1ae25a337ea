/*
 * libdw handles that see only a part of one section. To reach a unit or a frame description, libdw
 * reads every one before it, which in a kernel takes longer than all the rest of a query.
 */
#pragma once

#include "dwarf/raw/sections.h"
#include "lib/error.h"

/* What the windows of one set of sections share. */
struct window_image;

/* The sections belong to @elf; windows differ in the first. free() the image after its windows. */
struct error *window_image__new(Elf *elf, const struct named_section *sections, size_t nr_sections,
				struct window_image **ret);
/* A handle with @contents, which it borrows, as its first section. NULL on failure. */
Dwarf *window__new(struct window_image *image, struct bytes contents);
void window__delete(Dwarf *window);
