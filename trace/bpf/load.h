/* Hands programs to the kernel. */
#pragma once

#include "trace/bpf/asm.h"

enum program_kind {
	PROGRAM_KPROBE,
	PROGRAM_UPROBE,	 /* it may sleep */
	PROGRAM_ENTRIES, /* for one link to the entries of many kernel functions */
	PROGRAM_TRACEPOINT,
	PROGRAM_RAW_TRACEPOINT,
};

/* Finishes the code and gives its descriptor. The error holds the verifier's verdict. */
struct error *assembler__load(struct assembler *as, enum program_kind kind, int *ret);
/* Tries a program that does nothing, but needs all that the real ones do of the kernel. */
struct error *bpf__check_kernel(bool for_uprobes);
/* Whether compile__fault_in() works here. It needs the kernel's BTF. */
bool bpf__can_fault_in(void);
