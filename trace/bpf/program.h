/*
 * Hooks gathered into programs. Taking a link down costs the kernel tens of milliseconds, so one
 * program serves many hooks, through one tracefs event. It tells them apart by the low bits of the
 * probe's address, which stay the same wherever the binary is loaded.
 */
#pragma once

#include "trace/bpf/site.h"

struct program_hook {
	const struct hook *hook;
	struct assembler code;
	uint32_t first_key, last_key; /* the low bits that a hit here can show */
};

struct program {
	VEC(struct program_hook) hooks;
	uint32_t key_mask; /* 0 if it takes no other hook */
	size_t nr_insns;
	int fd;
};

struct program_list {
	VEC_FIELDS(struct program);
};

/* Compiles and loads programs for all hooks. Without @may_share, each gets one of its own. */
struct error *program_list__load(struct program_list *list, const struct bpf_env *env,
				 bool may_share);
void program_list__cleanup(struct program_list *list);

static inline const struct hook *program__first_hook(const struct program *program)
{
	return program->hooks.items[0].hook;
}

/* Whether it must stay off once its module is unloaded. Only a probe outside tracefs does. */
bool hook__dies_with_module(const struct hook *hook);
