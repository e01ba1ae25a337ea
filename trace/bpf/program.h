/*
 * Hooks gathered into programs. Taking a link down costs the kernel tens of milliseconds, so one
 * program serves many hooks, through one tracefs event or one link to function entries. The
 * verifier is slow too, so hooks whose code is equal share it.
 */
#pragma once

#include "trace/bpf/load.h"
#include "trace/bpf/site.h"

struct program_hook {
	const struct hook *hook;
	/*
	 * The low bits that the address of a hit here can show. They stay the same wherever the
	 * binary is loaded.
	 */
	uint32_t first_key, last_key;
	uint32_t ticket; /* which code to run, and for which site */
};

struct program {
	enum program_kind kind;
	VEC(struct program_hook) hooks;
	VEC(struct assembler) codes;
	size_t nr_insns;
	uint32_t key_mask; /* 0 if it goes by no address */
	uint32_t *tickets; /* by key, until it is loaded */
	int fd;
};

struct program_list {
	VEC_FIELDS(struct program);
};

/* Compiles programs for the hooks that a link to function entries can serve, if they are many. */
struct error *program_list__add_entries(struct program_list *list, const struct bpf_env *env);
/* The same for all hooks that @others lacks. Without @may_share, each gets a program of its own. */
struct error *program_list__add_rest(struct program_list *list, const struct bpf_env *env,
				     const struct program_list *others, bool may_share);
void program_list__cleanup(struct program_list *list);

struct error *program__load(struct program *program, struct bpf_env *env);
/* Leaves it without hooks. */
void program__cleanup(struct program *program);

static inline const struct hook *program__first_hook(const struct program *program)
{
	return program->hooks.items[0].hook;
}

/* Whether it must stay off once its module is unloaded. Only a probe outside tracefs does. */
bool hook__dies_with_module(const struct hook *hook);
