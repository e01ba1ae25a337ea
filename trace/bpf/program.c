#include "trace/bpf/program.h"

#include <limits.h>
#include <stdio.h>

#include "lib/file.h"
#include "trace/bpf/load.h"
#include "trace/bpf/scope.h"
#include "trace/bpf/tail.h"
#include "trace/bpf/unwind.h"

/* Jumps reach 32,767 instructions, and the verifier's time grows faster than the program. */
#define MAX_SHARED_INSNS 8000
#define PAGE_KEY_MASK 0xfff
#define KERNEL_KEY_MASK 0xffff

/* A binary search for the key in R0. */
static void compile__search(struct assembler *as, const struct program_hook *hooks, size_t count,
			    struct label *unknown)
{
	struct label upper = {};
	size_t half = count / 2;

	if (!half) {
		asm__jump_if_imm(as, BPF_JLT, R0, (int32_t)hooks->first_key, unknown);
		asm__jump_if_imm(as, BPF_JGT, R0, (int32_t)hooks->last_key, unknown);
		asm__append(as, &hooks->code);
		return;
	}
	asm__jump_if_imm(as, BPF_JGE, R0, (int32_t)hooks[half].first_key, &upper);
	compile__search(as, hooks, half, unknown);
	asm__place(as, &upper);
	compile__search(as, hooks + half, count - half, unknown);
}

static int compare_keys(const void *left, const void *right)
{
	const struct program_hook *a = left, *b = right;

	return COMPARE(a->first_key, b->first_key);
}

/* A hit at an address that belongs to no hook is missed: it must not pass for a neighbour's. */
static void compile__dispatch(struct assembler *as, struct program *program,
			      const struct bpf_env *env)
{
	const struct hook *first = program__first_hook(program);
	struct label unknown = {};

	if (hook__is_uretprobe(first))
		compile__task_path(as, &env->task.uretprobe_address, &unknown);
	else
		compile__probe_address(as, first->binary->arch, first->site->is_return_probe);
	asm__op_imm(as, BPF_AND, R0, (int32_t)program->key_mask);
	vec__sort(&program->hooks, compare_keys);
	compile__search(as, program->hooks.items, program->hooks.len, &unknown);
	asm__place(as, &unknown);
	compile__count_in_control(as, env, CONTROL(missed));
	asm__exit(as);
}

static void compile__callback(struct assembler *as, const void *env, uint32_t id)
{
	if (id >= CALLBACK_STEP)
		compile__unwind_callback(as, env, id);
	else
		compile__resume(as, env, id);
}

/* A tracepoint has other users, who must get their samples. */
static struct assembler hook__assembler(const struct hook *hook)
{
	return (struct assembler){ .result = hook->site->tracepoint != NULL };
}

static struct error *program__load(struct program *program, const struct bpf_env *env)
{
	const struct hook *first = program__first_hook(program);
	SCOPED(assembler) struct assembler as = hook__assembler(first);

	compile__prologue(&as, env);
	if (program->hooks.len > 1)
		compile__dispatch(&as, program, env);
	else
		asm__append(&as, &program->hooks.items[0].code);
	asm__link(&as, compile__callback, env);
	return assembler__load(
		&as, first->site->tracepoint ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_KPROBE,
		hook__is_user(first), &program->fd);
}

bool hook__dies_with_module(const struct hook *hook)
{
	array__for_each(site, hook->sites, hook->nr_sites)
		if (site__uses_module_address((*site)->probe, (*site)->site))
			return true;
	return false;
}

/* 0 if the module is not loaded, or the kernel hides it. */
static uint64_t module_site_address(const struct hook *hook)
{
	SCOPED(strbuf) struct strbuf text = {};
	char path[PATH_MAX];
	uint64_t start;

	if (!hook->site->section)
		return 0;
	snprintf(path, sizeof(path), "/sys/module/%s/sections/%s", hook->binary->name,
		 hook->site->section);
	error__delete(file__read(path, PATH_MAX, &text));
	start = strtoull(strbuf__text(&text), NULL, 16);
	return start ? start + hook->site->section_offset : 0;
}

/* Gives the mask under which the keys hold, or 0 if the hook cannot be told from others. */
static uint32_t program_hook__set_keys(struct program_hook *entry, const struct bpf_env *env)
{
	const struct hook *hook = entry->hook;
	const struct plan_site *place = hook->site;
	uint32_t mask = hook->binary->kind == DSO_KERNEL ? KERNEL_KEY_MASK : PAGE_KEY_MASK;
	uint64_t first = place->addr.v, last;

	if (hook__is_user(hook)) {
		entry->first_key = entry->last_key = place->file_off.v & mask;
		return place->is_return_probe && !env->task.uretprobe_address.len ? 0 : mask;
	}
	if (hook->binary->kind == DSO_MODULE)
		first = hook__dies_with_module(hook) ? 0 : module_site_address(hook);
	if (!first)
		return 0;
	/* x86 shows the address after its breakpoint, and moves a probe off an ENDBR. */
	last = first + (place->offset ? 1 : PROBE_ADDRESS_SLACK);
	first -= place->is_return_probe ? PROBE_ADDRESS_SLACK : 0;
	entry->first_key = first & mask;
	entry->last_key = last & mask;
	return entry->first_key <= entry->last_key ? mask : 0;
}

static bool program__has_room(const struct program *program, const struct program_hook *entry,
			      uint32_t key_mask)
{
	const struct hook *first = program__first_hook(program);

	if (!key_mask || program->key_mask != key_mask ||
	    program->nr_insns + entry->code.insns.len > MAX_SHARED_INSNS ||
	    hook__is_user(first) != hook__is_user(entry->hook) ||
	    first->site->is_return_probe != entry->hook->site->is_return_probe)
		return false;
	vec__for_each(other, &program->hooks)
		if (other->first_key <= entry->last_key && entry->first_key <= other->last_key)
			return false;
	return true;
}

static struct error *program_list__add(struct program_list *list, const struct bpf_env *env,
				       const struct hook *hook, bool may_share)
{
	SCOPED(assembler) struct assembler code = hook__assembler(hook);
	struct program_hook entry = { .hook = hook };
	uint32_t key_mask = may_share ? program_hook__set_keys(&entry, env) : 0;
	size_t home = 0;

	compile__hook(&code, env, hook);
	TRY(assembler__finish(&code));
	entry.code = code;
	while (home < list->len && !program__has_room(&list->items[home], &entry, key_mask))
		home++;
	if (home == list->len)
		TRY(vec__push(list, (struct program){ .key_mask = key_mask, .fd = -1 }));
	TRY(vec__push(&list->items[home].hooks, entry));
	list->items[home].nr_insns += code.insns.len;
	code = (struct assembler){};
	return NULL;
}

struct error *program_list__load(struct program_list *list, const struct bpf_env *env,
				 bool may_share)
{
	array__for_each(hook, env->job->layout.hooks, env->job->layout.nr_hooks)
		TRY(program_list__add(list, env, hook, may_share));
	vec__for_each(program, list)
		TRY(program__load(program, env));
	return NULL;
}

void program_list__cleanup(struct program_list *list)
{
	vec__for_each(program, list) {
		vec__for_each(entry, &program->hooks)
			assembler__cleanup(&entry->code);
		vec__cleanup(&program->hooks);
		fd__cleanup(&program->fd);
	}
	vec__cleanup(list);
}
