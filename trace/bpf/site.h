/* Compiles what happens at a hook: guards, filters, and a count or a record for each site. */
#pragma once

#include "trace/bpf/record.h"

/* The code expects CONTEXT, SLOT_IDS and SLOT_SITE to be set, and ends in an exit. */
void compile__hook(struct assembler *as, const struct bpf_env *env, const struct hook *hook);
/* Filters one hit, and counts or records it. */
void compile__hit(struct compiler *compiler, const struct traced_site *site);
/* Jumps to @otherwise unless @condition holds. */
void compile__condition(struct compiler *compiler, const struct condition *condition,
			struct label *otherwise);
