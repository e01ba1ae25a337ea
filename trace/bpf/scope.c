#include "trace/bpf/scope.h"

#include "trace/bpf/load.h"

/* A cgroup namespace hides how far its root lies below the real one. */
#define MAX_HIDDEN_LEVELS 16

struct error *bpf_env__prepare_scope(struct bpf_env *env)
{
	const struct scope_of_run *scope = &env->job->options.scope;

	if (scope->kind == SCOPE_CGROUP)
		return cgroup__find(&env->cgroup, scope->cgroup);
	if (scope->kind == SCOPE_FAMILY)
		TRY(bpf_env__create_map(env, BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(uint64_t),
					MAX_TASKS, &env->tasks_fd));
	if (scope->pids.len <= (scope->kind == SCOPE_PROCESSES))
		return NULL;
	return bpf_env__create_map(env, BPF_MAP_TYPE_HASH, sizeof(pid_t), sizeof(pid_t), MAX_TASKS,
				   &env->pids_fd);
}

static void compile__ids(struct assembler *as, const struct pid_namespace *pids)
{
	if (pids->is_first) {
		asm__call(as, BPF_FUNC_get_current_pid_tgid);
		asm__store(as, BPF_DW, FP, SLOT_IDS, R0);
		return;
	}
	/* Gives zeros for a task of another namespace. */
	asm__set(as, R1, pids->device);
	asm__set(as, R2, pids->inode);
	asm__address(as, R3, FP, SLOT_IDS);
	asm__set(as, R4, sizeof(struct bpf_pidns_info));
	asm__call(as, BPF_FUNC_get_ns_current_pid_tgid);
	asm__load(as, BPF_DW, R0, FP, SLOT_IDS);
}

/* The task's address, from R0, is the key: unlike its ID, that needs no struct offsets. */
static void call_on_task(struct assembler *as, const struct bpf_env *env, enum bpf_func_id helper)
{
	asm__store(as, BPF_DW, FP, SLOT_WORD, R0);
	asm__map(as, R1, env->tasks_fd);
	asm__address(as, R2, FP, SLOT_WORD);
	asm__call(as, helper);
}

/* Goes to @wanted if the process whose ID is in R0 is in the scope. R8 points at the control. */
static void compile__membership(struct assembler *as, const struct bpf_env *env,
				struct label *wanted)
{
	enum scope_kind kind = env->job->options.scope.kind;
	struct label other = {};

	asm__load(as, BPF_W, R1, R8, CONTROL(pid));
	if (kind == SCOPE_CGROUP)
		asm__jump_if(as, BPF_JEQ, R0, R1, &other);
	else
		asm__jump_if(as, kind == SCOPE_SYSTEM ? BPF_JNE : BPF_JEQ, R0, R1, wanted);
	if (env->pids_fd) {
		asm__store(as, BPF_W, FP, SLOT_WORD, R0);
		compile__map_call_at(as, env->pids_fd, FP, SLOT_WORD, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JNE, R0, 0, wanted);
	}
	if (kind == SCOPE_FAMILY) {
		asm__call(as, BPF_FUNC_get_current_task);
		call_on_task(as, env, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JNE, R0, 0, wanted);
	}
	for (unsigned int above = 0; kind == SCOPE_CGROUP && above <= MAX_HIDDEN_LEVELS; above++) {
		asm__set(as, R1, env->cgroup.depth + above);
		asm__call(as, BPF_FUNC_get_current_ancestor_cgroup_id);
		asm__jump_if_imm(as, BPF_JEQ, R0, 0, &other);
		asm__set(as, R1, env->cgroup.id);
		asm__jump_if(as, BPF_JEQ, R0, R1, wanted);
	}
	asm__place(as, &other);
}

static void compile__scope(struct assembler *as, const struct bpf_env *env, bool waits_for_start)
{
	struct label wanted = {}, unwanted = {};

	asm__op(as, BPF_MOV, CONTEXT, R1);
	asm__map_value(as, R8, env->control_fd);
	if (waits_for_start) {
		asm__load(as, BPF_W, R0, R8, CONTROL(armed));
		asm__jump_if_imm(as, BPF_JEQ, R0, 0, &unwanted);
	}
	compile__ids(as, &env->pids);
	asm__op_imm(as, BPF_RSH, R0, 32);
	compile__membership(as, env, &wanted);
	asm__place(as, &unwanted);
	asm__exit(as);
	asm__place(as, &wanted);
}

void compile__prologue(struct assembler *as, const struct bpf_env *env)
{
	compile__scope(as, env, true);
}

struct error *bpf_env__load_fork_hook(const struct bpf_env *env, int *ret)
{
	SCOPED(assembler) struct assembler as = {};
	struct label done = {};

	compile__scope(&as, env, false);
	asm__load(&as, BPF_DW, R0, CONTEXT, sizeof(uint64_t)); /* the child */
	asm__address(&as, R3, FP, SLOT_IDS);
	asm__set(&as, R4, BPF_ANY);
	call_on_task(&as, env, BPF_FUNC_map_update_elem);
	asm__jump_if_imm(&as, BPF_JEQ, R0, 0, &done);
	asm__increment(&as, R8, CONTROL(untracked_tasks));
	asm__place(&as, &done);
	asm__exit(&as);
	return assembler__load(&as, PROGRAM_RAW_TRACEPOINT, ret);
}

struct error *bpf_env__load_free_hook(const struct bpf_env *env, int *ret)
{
	SCOPED(assembler) struct assembler as = {};

	asm__load(&as, BPF_DW, R0, R1, 0);
	call_on_task(&as, env, BPF_FUNC_map_delete_elem);
	asm__exit(&as);
	return assembler__load(&as, PROGRAM_RAW_TRACEPOINT, ret);
}
