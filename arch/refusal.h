/* Why a site is skipped. The names are part of the JSON contract. */
#pragma once

#include "lib/macros.h"

#define REFUSALS(X)                                                                               \
	X(NOT_BOUNDARY, "not-an-instruction", "the address is inside an instruction")             \
	X(UNDECODABLE, "undecodable", "the code here cannot be decoded")                          \
	X(NO_CODE, "no-code", "the compiler left no instruction for it")                          \
	X(NO_STATEMENT, "no-statement",                                                           \
	  "the line's instructions were moved or merged, and none marks where it starts")         \
	X(DISCARDED, "discarded", "the linker dropped this copy")                                 \
	X(LOOP_HEAD, "loop-head",                                                                 \
	  "a loop comes back to this address, and no other runs once per entry")                  \
	X(JOIN, "shared-address",                                                                 \
	  "it has no instruction of its own, and other paths join at its address")                \
	X(UNPAIRED, "unpaired",                                                                   \
	  "not all exits of this copy can be found and paired with its entry")                    \
	X(NEVER_RETURNS, "never-returns", "it never returns")                                     \
	X(NEEDS_BPF, "needs-bpf",                                                                 \
	  "only some hits at this address count, and telling them apart needs BPF")               \
	X(NOTRACE, "notrace", "the kernel does not probe functions that ftrace cannot see")       \
	X(JUMP_LABEL, "jump-label", "the kernel patches this instruction for a static key")       \
	X(STATIC_CALL, "static-call", "the kernel patches this instruction for a static call")    \
	X(ALTERNATIVE, "alternative", "the kernel rewrites this code at boot")                    \
	X(INIT_TEXT, "init-text", "the code is freed once the kernel or module has started")      \
	X(NOINSTR, "noinstr", "the code must not be instrumented")                                \
	X(BLACKLISTED, "blacklisted", "the function is on the kprobe blacklist")                  \
	X(BUG, "bug-trap", "the instruction is a BUG or WARN trap")                               \
	X(INSN_REJECTED, "unsupported-instruction",                                               \
	  "the kernel rejects a probe on this instruction")                                       \
	X(INSN_HARMFUL, "harmful-instruction",                                                    \
	  "the kernel would run this instruction wrongly under a probe")                          \
	X(INSN_REPEATS, "repeating-instruction",                                                  \
	  "a probe here would fire once for each repetition of the instruction")                  \
	X(ATOMIC, "atomic-sequence",                                                              \
	  "it lies in an atomic sequence, which a probe would make fail for ever")                \
	X(AFTER_ACQUIRE, "after-acquire",                                                         \
	  "the kernel takes an earlier load for the start of an atomic sequence")                 \
	X(FIXUP, "exception-table",                                                               \
	  "the instruction may fault, and the kernel handles that by its address")                \
	X(FTRACE_CALL, "ftrace-call", "the kernel patches this instruction for ftrace")           \
	X(DATA, "data", "the address holds constants that lie among the code")                    \
	X(RED_ZONE, "red-zone",                                                                   \
	  "the kernel may turn a probe on this nop into a call, which would overwrite variables") \
	X(CFI_CHECK, "cfi-check", "the instruction is part of the type check of an indirect call")

enum refusal {
	REFUSAL_NONE,
#define X(id, name, description) REFUSAL_##id,
	REFUSALS(X)
#undef X
};

const char *refusal__name(enum refusal refusal);
const char *refusal__describe(enum refusal refusal);
bool refusal__from_name(const char *name, enum refusal *ret);
