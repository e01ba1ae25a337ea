/* Compiles the following of tail calls, as trace/layout/tail-calls.h describes it. */
#pragma once

#include "trace/bpf/expr.h"

/* At an exit that has a tail_chain: makes the call wait, with its entry values. */
void compile__wait(struct compiler *compiler, const struct traced_site *site);
void compile__step(struct compiler *compiler, const struct tail_step *step);
/* The callback that steps name by their chain. It ends one of the calls that wait. */
void compile__resume(struct assembler *as, const struct bpf_env *env, uint32_t chain);
