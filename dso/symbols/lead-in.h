/*
 * With -fpatchable-function-entry, as in arm64's kernel, a function starts with nops. gcc 12's
 * DWARF leaves them out, so there the function starts later than its symbol.
 */
#pragma once

#include "dso/dso.h"

#define MAX_LEAD_IN 128

/* The nops and landing pads that start the function around @addr; an empty range if none do. */
struct error *dso__lead_in(struct dso *dso, struct elf_addr addr, struct addr_range *ret);
