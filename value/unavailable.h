/* Why a value is missing. The names are part of the JSON contract. */
#pragma once

#include "lib/macros.h"

#define UNAVAILABLE_REASONS(X)                                                                     \
	X(OPTIMIZED_OUT, "optimized-out", "the compiler kept no copy of it here")                  \
	X(NOT_IN_SCOPE, "not-in-scope", "it is not declared here")                                 \
	X(AMBIGUOUS, "ambiguous", "the name could mean more than one variable here")               \
	X(UNINITIALIZED, "uninitialized", "it has no value yet")                                   \
	X(REORDERED, "reordered",                                                                  \
	  "the compiler sets it before or after the point where the source does")                  \
	X(NO_FRAME, "no-frame", "its stack slot is not set up here")                               \
	X(DISPLACED, "displaced", "the probe had to move to an instruction that does not see it")  \
	X(VECTOR_REGISTER, "vector-register", "it is in a register that probes cannot read")       \
	X(IMPLICIT_POINTER, "implicit-pointer", "it points at an object that has no address")      \
	X(NO_ADDRESS, "no-address", "it is not in memory here")                                    \
	X(CALLER_ONLY, "caller-only", "only the caller knows it")                                  \
	X(THREAD_LOCAL, "thread-local",                                                            \
	  "it is in per-thread or per-CPU storage that cannot be located")                         \
	X(NO_RETVAL, "no-return-value", "the result is not known at this exit")                    \
	X(TAIL_CALL, "tail-call", "the call goes on in a callee, which may change it")             \
	X(UNSUPPORTED, "unsupported-location", "its DWARF location cannot be evaluated")           \
	X(WRONG_DWARF, "wrong-location", "the compiler is known to describe it wrongly here")      \
	X(UNKNOWN_TYPE, "unsupported-type", "its type cannot be shown")                            \
	X(NEEDS_BPF, "needs-bpf", "tracefs cannot compute it")                                     \
	X(TOO_LONG, "too-long", "it exceeds a tracefs limit")                                      \
	X(NOT_LOADED, "module-not-loaded", "its address is known only while its module is loaded") \
	X(TOO_LARGE, "too-large", "it is too large to record")                                     \
	X(ENTRY_NOT_SEEN, "entry-not-seen", "the start of this call was not seen")                 \
	X(END_NOT_SEEN, "end-not-seen", "what was timed was not seen to end")                      \
	X(TOO_MANY_KEYS, "too-many-keys", "the table had no room for its key")                     \
	X(DIVISION_BY_ZERO, "division-by-zero", "it divides by zero")                              \
	X(OUT_OF_RANGE, "out-of-range", "an index, a length or a shift is out of range")           \
	X(INACTIVE, "inactive-variant", "another variant is active")                               \
	X(EMPTY, "empty", "it is an optional that holds no value")                                 \
	X(NO_PATH, "no-path", "it is a pipe, a socket or another file that no mount leads to")     \
	X(FAULT, "fault", "the memory could not be read")

enum unavailable {
	UNAVAIL_NONE,
#define X(id, name, description) UNAVAIL_##id,
	UNAVAILABLE_REASONS(X)
#undef X
};

const char *unavailable__name(enum unavailable reason);
const char *unavailable__describe(enum unavailable reason);
bool unavailable__from_name(const char *name, enum unavailable *ret);
