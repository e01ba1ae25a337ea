#pragma once

#include "flow/code.h"

/* The rules that only arm64's kernel has. Leaves *@ret alone if none applies. */
struct error *safety__check_arm64_kprobe(const struct code *code, const struct insn *insn,
					 enum refusal *ret);
