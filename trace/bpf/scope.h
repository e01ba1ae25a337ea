/* How programs tell whose hits count. */
#pragma once

#include "trace/bpf/expr.h"

#define MAX_TASKS 32768

/* Makes the maps that the scope needs, or finds its cgroup. */
struct error *bpf_env__prepare_scope(struct bpf_env *env);

/* Exits unless the tracer is started and the task is in its scope. Sets CONTEXT and SLOT_IDS. */
void compile__prologue(struct assembler *as, const struct bpf_env *env);

/* The programs that keep the tasks map up to date, for sched_process_fork and _free. */
struct error *bpf_env__load_fork_hook(const struct bpf_env *env, int *ret);
struct error *bpf_env__load_free_hook(const struct bpf_env *env, int *ret);
