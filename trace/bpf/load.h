/* Hands programs to the kernel. */
#pragma once

#include "trace/bpf/asm.h"

/* Finishes the code and gives its descriptor. The error holds the verifier's verdict. */
struct error *assembler__load(struct assembler *as, enum bpf_prog_type type, bool sleeps, int *ret);
/* Tries a program that does nothing, but needs all that the real ones do of the kernel. */
struct error *bpf__check_kernel(bool for_uprobes);
/* Whether compile__fault_in() works here. It needs the kernel's BTF. */
bool bpf__can_fault_in(void);
