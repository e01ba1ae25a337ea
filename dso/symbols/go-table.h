/* The table of functions that Go's linker writes for the runtime. */
#pragma once

#include "dso/dso.h"

/* The room that callers make on the stack. *ret stays as it is where the table does not say. */
struct error *dso__go_arguments_size(struct dso *dso, struct elf_addr entry, uint64_t *ret);
