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

/* For a function that has no frame here, on a processor with a link register. */
enum unwind_result unwinder__follow_link(struct unwinder *unwinder);

/* How to step from a frame where that takes only the stack pointer or the frame pointer. */
struct simple_rule {
	enum rule_kind {
		RULE_OTHER, /* it takes more, or nothing is known */
		RULE_OUTERMOST,
		RULE_FROM_SP,
		RULE_FROM_FP,
	} kind;
	int32_t cfa_offset;
	/* Where these are saved, from the frame address. 0 if they are still in their registers. */
	int16_t fp_at, return_at;
};

/* False if @cfi does not cover @addr. Otherwise the rule holds from there up to *end. */
bool cfi__simple_rule(Dwarf_CFI *cfi, const struct arch *arch, struct elf_addr addr,
		      struct elf_addr *end, struct simple_rule *ret);
