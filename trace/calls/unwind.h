/* Steps from a frame to its caller's by call frame information, not by frame pointers. */
#pragma once

#include <elfutils/libdw.h>

#include "trace/hit.h"

#define UNWIND_REGS 64

struct unwinder {
	const struct arch *arch;
	struct bytes stack;
	struct run_addr stack_start;
	uint64_t regs[UNWIND_REGS];
	uint64_t known; /* a bit for each register */
	struct run_addr pc;
	bool after_call; /* @pc is a return address */
};

void unwinder__init(struct unwinder *unwinder, const struct arch *arch,
		    const struct thread_snapshot *snapshot);
enum unwind_result {
	UNWIND_STEPPED,
	UNWIND_OUTERMOST,
	UNWIND_OUT_OF_STACK, /* the caller lies beyond what was recorded */
	UNWIND_NO_RULE,
};

/* @addr is the frame's link-time address. */
enum unwind_result unwinder__step(struct unwinder *unwinder, Dwarf_CFI *cfi, struct elf_addr addr);
