/* Compressed DWARF sections. libelf inflates zlib slowly, and zstd not at all before 0.189. */
#pragma once

#include "dso/elf/elf-file.h"
#include "dso/target.h"

/* The memory behind the inflated sections of one file. */
struct inflated;

/* Afterwards libelf, and so libdw, sees plain sections. Sets file->inflated. */
struct error *elf_file__inflate(struct elf_file *file, const struct target_options *options);
/* Whether memory__release() may be used on the section @name, as libelf now presents it. */
bool elf_file__can_release(const struct elf_file *file, const char *name);
/* Makes libelf present @contents, which it only borrows, as the section's data. */
bool elf_section__replace(Elf_Scn *scn, struct bytes contents);
void inflated__delete(struct inflated *inflated);
