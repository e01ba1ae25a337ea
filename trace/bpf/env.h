/* What the BPF programs of one run share with each other and with their reader. */
#pragma once

#include <linux/bpf.h>

#include "trace/backend.h"
#include "trace/bpf/task-layout.h"
#include "trace/tasks/cgroup.h"
#include "trace/tasks/tasks.h"

/* The one value of the control map, which the reader has mapped. */
struct bpf_control {
	uint32_t armed;
	uint32_t pid;	 /* one of those that were admitted; if none are, the one to leave out */
	uint64_t lost;	 /* records that found no room */
	uint64_t missed; /* hits whose guard or address could not be read */
	uint64_t untracked_tasks;
	uint64_t last_key_id, nr_span_entries;
	/*
	 * Tail calls that the dynamic linker was to bind, and those that then came where expected.
	 */
	uint64_t unbound_jumps, bound_to_ours;
};

#define CONTROL(name) ((int)offsetof(struct bpf_control, name))

/* A value that a companion site saves at a function's entry. Its index is part of the map's key. */
struct saved_value {
	const struct plan_probe *probe;
	struct elf_addr body_entry;
	const struct expr *operand;
};

/* The same for a value with the memory that it leads to. See trace/bpf/capture.h. */
struct stash {
	const struct plan_probe *probe;
	struct elf_addr body_entry;
	const struct expr *value; /* as the sites have it */
	struct plan_arg on_entry;
};

struct call_key {
	uint64_t owner, frame; /* see hit__frame_owner() */
	uint32_t index;
	uint32_t depth; /* among the calls that wait in the frame, from 1; otherwise 0 */
};

#define KEY(name) ((int)offsetof(struct call_key, name))

/* A string in a key gets little room at first, since all of the key is hashed. */
#define NR_KEY_TIERS 3

/* See trace/bpf/table.h. */
struct table_maps {
	int sites_fd, cells_fd, spans_fd;
	struct key_tier {
		int string_size, key_size;
		int ids_fd;
		int scratch_fd; /* where a key is built that does not fit on the stack */
	} tiers[NR_KEY_TIERS];
	int nr_shards, cell_key_size, span_size, nr_spare_spans;
};

/* See trace/bpf/unwind.h. */
struct unwind_maps {
	int files_fd, rules_fd;
	struct string_list paths; /* by the number of their file */
};

/* Descriptors are 0 where the run needs no such map. */
struct bpf_env {
	struct trace_job *job;
	VEC(int) maps;
	int control_fd, ring_fd, saved_fd, waiting_fd, paths_fd, stashes_fd;
	int pids_fd, tasks_fd;
	int blank_fd; /* zeros, as many as the largest value of any map */
	size_t largest_value;
	struct table_maps table;
	struct unwind_maps unwinding;
	struct cgroup cgroup;
	struct pid_namespace pids;
	VEC(struct saved_value) saved;
	VEC(struct stash) stashes;
	struct tail_calls tail_calls;
	const struct expr *outer_frame; /* if there are any */
	bool can_fault_in, walks_paths;
	struct task_layout task; /* read only if the plan needs it */
	/* From an EXPR_ADDR node to its struct run_addr, where the site does not know its bias. */
	struct hashmap fixed_addresses;
	struct arena arena;
};

/* It lasts as long as @env does. An array can be mapped. */
struct error *bpf_env__create_map(struct bpf_env *env, enum bpf_map_type type, size_t key_size,
				  size_t value_size, size_t entries, int *ret);
void bpf_env__cleanup(struct bpf_env *env);

/* Learns what the plan's expressions need, and marks in the plan what BPF cannot do. */
struct error *bpf_env__prepare(struct bpf_env *env);
/* These give -1 if no companion saves it. */
ssize_t bpf_env__saved_index(const struct bpf_env *env, const struct plan_probe *probe,
			     const struct plan_site *site, const struct expr *operand);
ssize_t bpf_env__stash_index(const struct bpf_env *env, const struct plan_probe *probe,
			     const struct plan_site *site, const struct plan_arg *arg);
/* Whether the site's code holds addresses in a module, which a reload would make wrong. */
bool site__uses_module_address(const struct plan_probe *probe, const struct plan_site *site);

/* A uretprobe sees its caller's address, so it learns where its binary is from a companion. */
static inline bool site__is_uretprobe(const struct plan_probe *probe, const struct plan_site *site)
{
	return site->is_return_probe && probe->binary->kind == DSO_USER;
}

/* A module's sections move apart from each other, and a tracepoint has no address to go by. */
static inline bool site__knows_bias(const struct plan_probe *probe, const struct plan_site *site)
{
	return probe->binary->kind != DSO_MODULE && !site->tracepoint;
}
