/* Finds the direct calls of a function without decoding the binary. */
#pragma once

#include "dso/dso.h"

/* Appends the address after each. On x86 a few may be no calls, but only look like one. */
struct error *dso__guess_callers(struct dso *dso, struct elf_addr callee,
				 struct addr_list *returns);
