/* How far the stack pointer is below where it was on entry, by the code alone. */
#pragma once

#include "flow/code.h"

#define HEIGHT_UNKNOWN INT64_MIN

/* Just before @insn. It is unknown after alloca() and the like, and where the ways there differ. */
struct error *code__stack_height(const struct code *code, const struct insn *insn, int64_t *ret);
