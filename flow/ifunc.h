/* The functions that an IFUNC resolver can return: those whose address it takes. */
#pragma once

#include "dso/dso.h"

/* Appends the functions that the IFUNC resolver at @resolver can choose. */
struct error *code__ifunc_targets(struct dso *dso, struct elf_addr resolver,
				  struct addr_list *list);
