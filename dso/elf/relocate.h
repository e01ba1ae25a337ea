/* Makes a module look linked, at the addresses that elf_file__open() gave its sections. */
#pragma once

#include <elfutils/libdwfl.h>

#include "dso/elf/symbol-table.h"

/* Points @table at a copy of its symbols that holds addresses, also for undefined ones. */
struct error *relocate_symbols(struct elf_file *file, struct symbol_table *table);
/* Rewrites the loaded section number @index in place. @table is from relocate_symbols(). */
struct error *relocate_section(struct elf_file *file, const struct symbol_table *table,
			       size_t index);
/* Rewrites the DWARF in place. The caller ends *session, also on failure, before the file. */
struct error *relocate_dwarf(struct elf_file *file, Dwfl **session);
