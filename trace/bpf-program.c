#include "trace/bpf-program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "lib/file.h"
#include "trace/tracefs.h"

/* Jumps reach 32,767 instructions, and the verifier's time grows faster than the program. */
#define MAX_SHARED_INSNS 8000
#define PAGE_KEY_MASK 0xfff
#define KERNEL_KEY_MASK 0xffff
#define LOG_SIZE (4u << 20)
#define LICENCE "Dual MIT/GPL"
#define CONTROL(name) ((int)offsetof(struct bpf_control, name))

/* The verifier's last line only counts instructions; its verdict is the one before. */
static struct error *add_verdict(struct error *err, char *log)
{
	const char *verdict = NULL, *last = NULL;

	for (const char *line; (line = strsep(&log, "\n"));) {
		if (*line) {
			verdict = last;
			last = line;
		}
	}
	return verdict ? error__hint(err, "the verifier says: %s", verdict) :
			 advise_on_privileges(err);
}

static struct error *load(struct assembler *as, enum bpf_prog_type type, bool sleeps, int *ret)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = sleeps ? BPF_F_SLEEPABLE : 0);
	SCOPED(heap) char *log = NULL;
	int fd;

	TRY(assembler__finish(as));
	/* libbpf fills the log only if loading fails. */
	TRY_ALLOC(options.log_buf = log = calloc(1, LOG_SIZE));
	options.log_size = LOG_SIZE;
	fd = bpf_prog_load(type, "dwprobe", LICENCE, as->insns.items, as->insns.len, &options);
	if (fd < 0)
		return add_verdict(error__system(-fd, "cannot load a BPF program"), log);
	*ret = fd;
	return NULL;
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

/* Exits unless the tracer is started and the current task is in its scope. */
static void compile__prologue(struct assembler *as, const struct bpf_env *env)
{
	enum tracer_scope scope = env->job->options.scope;
	struct label wanted = {}, unwanted = {};

	asm__op(as, BPF_MOV, CONTEXT, R1);
	asm__map_value(as, R8, env->control_fd);
	asm__load(as, BPF_W, R0, R8, CONTROL(armed));
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &unwanted);
	compile__ids(as, &env->pids);
	asm__op_imm(as, BPF_RSH, R0, 32);
	asm__load(as, BPF_W, R1, R8, CONTROL(pid));
	asm__jump_if(as, scope == SCOPE_SYSTEM ? BPF_JNE : BPF_JEQ, R0, R1, &wanted);
	if (scope == SCOPE_FAMILY) {
		asm__call(as, BPF_FUNC_get_current_task);
		call_on_task(as, env, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JNE, R0, 0, &wanted);
	}
	asm__place(as, &unwanted);
	asm__exit(as);
	asm__place(as, &wanted);
}

struct error *program__load_fork_hook(const struct bpf_env *env, int *ret)
{
	SCOPED(assembler) struct assembler as = {};
	struct label done = {};

	compile__prologue(&as, env);
	asm__load(&as, BPF_DW, R0, CONTEXT, sizeof(uint64_t)); /* the child */
	asm__address(&as, R3, FP, SLOT_IDS);
	asm__set(&as, R4, BPF_ANY);
	call_on_task(&as, env, BPF_FUNC_map_update_elem);
	asm__jump_if_imm(&as, BPF_JEQ, R0, 0, &done);
	asm__increment(&as, R8, CONTROL(untracked_tasks));
	asm__place(&as, &done);
	asm__exit(&as);
	return load(&as, BPF_PROG_TYPE_RAW_TRACEPOINT, false, ret);
}

struct error *program__load_free_hook(const struct bpf_env *env, int *ret)
{
	SCOPED(assembler) struct assembler as = {};

	asm__load(&as, BPF_DW, R0, R1, 0);
	call_on_task(&as, env, BPF_FUNC_map_delete_elem);
	asm__exit(&as);
	return load(&as, BPF_PROG_TYPE_RAW_TRACEPOINT, false, ret);
}

struct error *program__load_trial(bool for_uprobes, int *ret)
{
	SCOPED(assembler) struct assembler as = {};

	asm__call(&as, BPF_FUNC_get_func_ip);
	asm__address(&as, R1, FP, SLOT_WORD);
	asm__set(&as, R2, 1);
	asm__set(&as, R3, 0);
	asm__call(&as, for_uprobes ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read);
	asm__exit(&as);
	return load(&as, BPF_PROG_TYPE_KPROBE, for_uprobes, ret);
}

/* A binary search for the key in R0. */
static void compile__dispatch(struct assembler *as, const struct program_point *points,
			      size_t count)
{
	struct label upper = {};
	size_t half = count / 2;

	if (!half) {
		asm__append(as, &points->code);
		return;
	}
	asm__jump_if_imm(as, BPF_JGE, R0, (int32_t)points[half].first_key, &upper);
	compile__dispatch(as, points, half);
	asm__place(as, &upper);
	compile__dispatch(as, points + half, count - half);
}

static int compare_keys(const void *left, const void *right)
{
	const struct program_point *a = left, *b = right;

	return COMPARE(a->first_key, b->first_key);
}

static struct error *program__load(struct program *program, const struct bpf_env *env)
{
	const struct point *first = program__first_point(program);
	SCOPED(assembler) struct assembler as = {};

	compile__prologue(&as, env);
	if (program->points.len > 1) {
		compile__probe_address(&as, first->binary->arch, first->place->is_return_probe);
		asm__op_imm(&as, BPF_AND, R0, (int32_t)program->key_mask);
		vec__sort(&program->points, compare_keys);
	}
	compile__dispatch(&as, program->points.items, program->points.len);
	return load(&as, BPF_PROG_TYPE_KPROBE, point__is_user(first), &program->fd);
}

bool point__dies_with_module(const struct point *point)
{
	array__for_each(site, point->sites, point->nr_sites)
		if (site__uses_module_address((*site)->probe, (*site)->site))
			return true;
	return false;
}

/* 0 if the module is not loaded, or the kernel hides it. */
static uint64_t module_site_address(const struct point *point)
{
	SCOPED(strbuf) struct strbuf text = {};
	char path[PATH_MAX];
	uint64_t start;

	if (!point->place->section)
		return 0;
	snprintf(path, sizeof(path), "/sys/module/%s/sections/%s", point->binary->name,
		 point->place->section);
	error__delete(file__read(path, PATH_MAX, &text));
	start = strtoull(strbuf__text(&text), NULL, 16);
	return start ? start + point->place->section_offset : 0;
}

/* Gives the mask under which the keys hold, or 0 if the point cannot be told from others. */
static uint32_t program_point__set_keys(struct program_point *entry)
{
	const struct point *point = entry->point;
	const struct plan_site *place = point->place;
	uint32_t mask = point->binary->kind == DSO_KERNEL ? KERNEL_KEY_MASK : PAGE_KEY_MASK;
	uint64_t first = place->addr.v, last;

	if (point__is_user(point)) {
		entry->first_key = entry->last_key = place->file_off.v & mask;
		return place->is_return_probe ? 0 : mask;
	}
	if (point->binary->kind == DSO_MODULE)
		first = point__dies_with_module(point) ? 0 : module_site_address(point);
	if (!first)
		return 0;
	/* x86 shows the address after its breakpoint, and moves a probe off an ENDBR. */
	last = first + (place->offset ? 1 : PROBE_ADDRESS_SLACK);
	first -= place->is_return_probe ? PROBE_ADDRESS_SLACK : 0;
	entry->first_key = first & mask;
	entry->last_key = last & mask;
	return entry->first_key <= entry->last_key ? mask : 0;
}

static bool program__has_room(const struct program *program, const struct program_point *entry,
			      uint32_t key_mask)
{
	const struct point *first = program__first_point(program);

	if (!key_mask || program->key_mask != key_mask ||
	    program->nr_insns + entry->code.insns.len > MAX_SHARED_INSNS ||
	    point__is_user(first) != point__is_user(entry->point) ||
	    first->place->is_return_probe != entry->point->place->is_return_probe)
		return false;
	vec__for_each(other, &program->points)
		if (other->first_key <= entry->last_key && entry->first_key <= other->last_key)
			return false;
	return true;
}

static struct error *program_list__add(struct program_list *list, const struct bpf_env *env,
				       const struct point *point, bool may_share)
{
	SCOPED(assembler) struct assembler code = {};
	struct program_point entry = { .point = point };
	uint32_t key_mask = may_share ? program_point__set_keys(&entry) : 0;
	size_t home = 0;

	compile__point(&code, env, point);
	TRY(assembler__finish(&code));
	entry.code = code;
	while (home < list->len && !program__has_room(&list->items[home], &entry, key_mask))
		home++;
	if (home == list->len)
		TRY(vec__push(list, (struct program){ .key_mask = key_mask, .fd = -1 }));
	TRY(vec__push(&list->items[home].points, entry));
	list->items[home].nr_insns += code.insns.len;
	code = (struct assembler){};
	return NULL;
}

struct error *program_list__load(struct program_list *list, const struct bpf_env *env,
				 bool may_share)
{
	array__for_each(point, env->job->layout.points, env->job->layout.nr_points)
		TRY(program_list__add(list, env, point, may_share));
	vec__for_each(program, list)
		TRY(program__load(program, env));
	return NULL;
}

void program_list__cleanup(struct program_list *list)
{
	vec__for_each(program, list) {
		vec__for_each(entry, &program->points)
			assembler__cleanup(&entry->code);
		vec__cleanup(&program->points);
		fd__cleanup(&program->fd);
	}
	vec__cleanup(list);
}
