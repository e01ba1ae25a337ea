/*
 * Points gathered into programs. Taking a link down costs the kernel tens of milliseconds, so one
 * program serves many points, through one tracefs event. It tells them apart by the low bits of the
 * probe's address, which stay the same wherever the binary is loaded.
 */
#pragma once

#include "trace/bpf/site.h"

struct program_point {
	const struct point *point;
	struct assembler code;
	uint32_t first_key, last_key; /* the low bits that a hit here can show */
};

struct program {
	VEC(struct program_point) points;
	uint32_t key_mask; /* 0 if it takes no other point */
	size_t nr_insns;
	int fd;
};

struct program_list {
	VEC_FIELDS(struct program);
};

/* Compiles and loads programs for all points. Without @may_share, each gets one of its own. */
struct error *program_list__load(struct program_list *list, const struct bpf_env *env,
				 bool may_share);
void program_list__cleanup(struct program_list *list);

static inline const struct point *program__first_point(const struct program *program)
{
	return program->points.items[0].point;
}

/* Whether it must stay off once its module is unloaded. Only a probe outside tracefs does. */
bool point__dies_with_module(const struct point *point);
