/* Addresses that arm64 forms in two steps: first the page, then the offset in it. */
#pragma once

#include "arch/arch.h"

#define NR_PAGE_REGS 32

/*
 * The page last put in each register, by order of address and whatever the flow. That serves to
 * find the addresses that a function may take, never to prove a value.
 */
struct pages {
	uint64_t by_reg[NR_PAGE_REGS];
	uint64_t known; /* a bit for each register */
};

/* Takes each operation in turn, and gives it with any page folded into its left operand. */
struct operation pages__fold(struct pages *pages, const struct operation *op);
