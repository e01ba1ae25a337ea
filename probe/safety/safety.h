/* Predicts offline which sites the kernel refuses, and which would harm their target. */
#pragma once

#include "flow/code.h"

/* @insn is one of @code's. *ret is REFUSAL_NONE if a probe there is accepted and harmless. */
struct error *safety__check(const struct code *code, const struct insn *insn, enum refusal *ret);
