/* The operators of expressions, as BPF instructions. */
#pragma once

#include "trace/bpf/asm.h"
#include "value/expr.h"

/* R0 = R0 @op R1, as arith_op__apply() has it. Uses R2 and R3. */
void asm__arith(struct assembler *as, enum arith_op op);
