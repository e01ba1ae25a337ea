/*
 * libdw handles that see only a part of one section. To reach a unit or a frame description, libdw
 * reads every one before it, which in a kernel takes longer than all the rest of a query.
 */
#pragma once

#include "dwarf/raw/sections.h"
#include "lib/error.h"

/* What the views of one set of sections share. */
struct view_image;

/* The sections belong to @elf; views differ in the first. free() the image after its views. */
struct error *view_image__new(Elf *elf, const struct named_section *sections, size_t nr_sections,
			      struct view_image **ret);
/* A handle with @contents, which it borrows, as its first section. NULL on failure. */
Dwarf *view__new(struct view_image *image, struct bytes contents);
void view__delete(Dwarf *view);
