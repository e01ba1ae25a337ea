#include "trace/bpf/program.h"

#include <bpf/bpf.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "lib/file.h"
#include "trace/bpf/scope.h"
#include "trace/bpf/tail.h"
#include "trace/bpf/unwind.h"

/* Jumps reach 32,767 instructions, and the verifier's time grows faster than the program. */
#define MAX_SHARED_INSNS 8000
#define PAGE_KEY_MASK 0xfff
#define KERNEL_KEY_MASK 0xffff
/* A ticket holds the number of a hook's first site, and above it that of its code, from 1. */
#define TICKET_SITE_BITS 20
#define MAX_CODES ((1 << (32 - TICKET_SITE_BITS)) - 1)
/* For fewer, the kernel's search of all its symbols takes longer than placing them singly. */
#define MIN_LINKED_ENTRIES 16

/* A binary search for the code whose number is in R0. */
static void compile__search(struct assembler *as, const struct program *program, size_t first,
			    size_t count)
{
	struct label upper = {};
	size_t half = count / 2;

	if (!half)
		return asm__append(as, &program->codes.items[first]);
	asm__jump_if_imm(as, BPF_JGT, R0, (int32_t)(first + half), &upper);
	compile__search(as, program, first, half);
	asm__place(as, &upper);
	compile__search(as, program, first + half, count - half);
}

static void compile__ticket_by_address(struct assembler *as, const struct program *program,
				       const struct bpf_env *env, int tickets_fd,
				       struct label *unknown)
{
	const struct hook *first = program__first_hook(program);

	if (hook__is_uretprobe(first))
		compile__task_path(as, &env->task.uretprobe_address, unknown);
	else
		compile__probe_address(as, first->binary->arch, first->site->is_return_probe);
	asm__op_imm(as, BPF_AND, R0, (int32_t)program->key_mask);
	asm__op_imm(as, BPF_MUL, R0, sizeof(*program->tickets));
	asm__map_value(as, R1, tickets_fd);
	asm__op(as, BPF_ADD, R1, R0);
	asm__load(as, BPF_W, R0, R1, 0);
}

/* A hit at an address that belongs to no hook is missed: it must not pass for a neighbour's. */
static void compile__dispatch(struct assembler *as, const struct program *program,
			      const struct bpf_env *env, int tickets_fd)
{
	struct label unknown = {};

	if (program->kind == PROGRAM_ENTRIES) {
		asm__op(as, BPF_MOV, R1, CONTEXT);
		asm__call(as, BPF_FUNC_get_attach_cookie);
	} else {
		compile__ticket_by_address(as, program, env, tickets_fd, &unknown);
	}
	asm__op(as, BPF_MOV, R1, R0);
	asm__op_imm(as, BPF_AND, R1, (1 << TICKET_SITE_BITS) - 1);
	asm__store(as, BPF_W, FP, SLOT_SITE, R1);
	asm__op_imm(as, BPF_RSH, R0, TICKET_SITE_BITS);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &unknown);
	compile__search(as, program, 0, program->codes.len);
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

static size_t program__tickets_size(const struct program *program)
{
	return (program->key_mask + 1) * sizeof(*program->tickets);
}

static struct error *program__load_tickets(struct program *program, struct bpf_env *env, int *ret)
{
	SCOPED(heap) uint32_t *tickets = TAKE(program->tickets);

	TRY(bpf_env__create_map(env, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
				program__tickets_size(program), 1, ret));
	return bpf_map_update_elem(*ret, &(uint32_t){ 0 }, tickets, BPF_ANY) ?
		       error__system(errno, "cannot fill a BPF map") :
		       NULL;
}

/*
 * Since 6.13 the kernel gives a program one stack for each CPU, which a uprobe's would share with
 * the thread that runs while it sleeps or is preempted. A tail call, though never made, stops that.
 */
static void compile__keep_thread_stack(struct assembler *as)
{
	struct label always = {};

	asm__set(as, R0, 0);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &always);
	asm__call(as, BPF_FUNC_tail_call);
	asm__place(as, &always);
}

struct error *program__load(struct program *program, struct bpf_env *env)
{
	const struct hook *first = program__first_hook(program);
	SCOPED(assembler) struct assembler as = hook__assembler(first);
	int tickets_fd = 0;

	if (program->tickets)
		TRY(program__load_tickets(program, env, &tickets_fd));
	if (program->kind == PROGRAM_UPROBE)
		compile__keep_thread_stack(&as);
	compile__prologue(&as, env);
	if (program->hooks.len > 1) {
		compile__dispatch(&as, program, env, tickets_fd);
	} else {
		asm__store_imm(&as, BPF_W, FP, SLOT_SITE, (int32_t)first->sites[0]->number);
		asm__append(&as, program->codes.items);
	}
	asm__link(&as, compile__callback, env);
	return assembler__load(&as, program->kind, &program->fd);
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

/* A hook that has no program yet. */
struct newcomer {
	struct program_hook entry;
	struct assembler code;
	enum program_kind kind;
	uint32_t key_mask;
};

static void newcomer__cleanup(struct newcomer *newcomer)
{
	assembler__cleanup(&newcomer->code);
}

static struct error *newcomer__init(struct newcomer *newcomer, const struct bpf_env *env,
				    const struct hook *hook)
{
	newcomer->entry.hook = hook;
	newcomer->code = hook__assembler(hook);
	newcomer->kind = hook->site->tracepoint ? PROGRAM_TRACEPOINT :
			 hook__is_user(hook)	? PROGRAM_UPROBE :
						  PROGRAM_KPROBE;
	compile__hook(&newcomer->code, env, hook);
	return assembler__finish(&newcomer->code);
}

static bool newcomer__fits_ticket(const struct newcomer *newcomer)
{
	return !(newcomer->entry.hook->sites[0]->number >> TICKET_SITE_BITS);
}

/* Its place among the program's codes; their number if it is new. */
static size_t program__find_code(const struct program *program, const struct assembler *code)
{
	vec__for_each(known, &program->codes) {
		if (known->insns.len == code->insns.len &&
		    !memcmp(known->insns.items, code->insns.items,
			    code->insns.len * sizeof(*code->insns.items)))
			return known - program->codes.items;
	}
	return program->codes.len;
}

static bool program__has_free_keys(const struct program *program, const struct program_hook *entry)
{
	const struct program_hook *first = program->hooks.items;

	if (!program->tickets)
		return entry->first_key > first->last_key || entry->last_key < first->first_key;
	for (uint32_t key = entry->first_key; key <= entry->last_key; key++) {
		if (program->tickets[key])
			return false;
	}
	return true;
}

static bool program__has_room(const struct program *program, const struct newcomer *newcomer)
{
	if (program->kind != newcomer->kind || program->key_mask != newcomer->key_mask ||
	    program__first_hook(program)->site->is_return_probe !=
		    newcomer->entry.hook->site->is_return_probe)
		return false;
	if (program->kind != PROGRAM_ENTRIES &&
	    !(program->key_mask && program__has_free_keys(program, &newcomer->entry)))
		return false;
	return (program->nr_insns + newcomer->code.insns.len <= MAX_SHARED_INSNS &&
		program->codes.len < MAX_CODES) ||
	       program__find_code(program, &newcomer->code) < program->codes.len;
}

static void program__take_keys(struct program *program, const struct program_hook *entry)
{
	for (uint32_t key = entry->first_key; key <= entry->last_key; key++)
		program->tickets[key] = entry->ticket;
}

static struct error *program__add(struct program *program, struct newcomer *newcomer)
{
	size_t code = program__find_code(program, &newcomer->code);
	struct program_hook entry = newcomer->entry;

	if (code == program->codes.len) {
		TRY(vec__push(&program->codes, newcomer->code));
		program->nr_insns += newcomer->code.insns.len;
		newcomer->code = (struct assembler){};
	}
	entry.ticket = (code + 1) << TICKET_SITE_BITS | entry.hook->sites[0]->number;
	if (program->key_mask && program->hooks.len == 1) {
		TRY_ALLOC(program->tickets = calloc(1, program__tickets_size(program)));
		program__take_keys(program, program->hooks.items);
	}
	if (program->tickets)
		program__take_keys(program, &entry);
	return vec__push(&program->hooks, entry);
}

static struct error *program_list__add(struct program_list *list, struct newcomer *newcomer)
{
	vec__for_each(program, list) {
		if (program__has_room(program, newcomer))
			return program__add(program, newcomer);
	}
	TRY(vec__push(list, (struct program){ .kind = newcomer->kind,
					      .key_mask = newcomer->key_mask,
					      .fd = -1 }));
	return program__add(vec__last(list), newcomer);
}

/* The link takes names, so a function must be the only one of its name. */
static bool hook__is_at_named_entry(const struct hook *hook)
{
	const struct plan_site *site = hook->site;

	return hook->binary->kind == DSO_KERNEL && hook->binary->arch->elf_machine == EM_X86_64 &&
	       !site->tracepoint && !site->is_return_probe && !site->offset && site->symbol &&
	       site->anchor.symbol && strcmp(site->symbol, site->anchor.symbol) == 0;
}

/* Such a link need save no other registers, and shows no stack as a kprobe does. */
static bool code__reads_only_arguments(const struct assembler *code, const struct arch *arch)
{
	vec__for_each(insn, &code->insns) {
		bool is_saved = insn->off == (int)arch__reg(arch, arch->sp)->pt_regs_offset ||
				insn->off == (int)arch__reg(arch, arch->pc)->pt_regs_offset;

		array__for_each(reg, arch->arg_regs, arch->nr_arg_regs)
			is_saved |= insn->off == (int)arch__reg(arch, *reg)->pt_regs_offset;
		if (insn->src_reg == CONTEXT && !(BPF_CLASS(insn->code) == BPF_LDX && is_saved))
			return false;
	}
	return true;
}

struct error *program_list__add_entries(struct program_list *list, const struct bpf_env *env)
{
	size_t count = 0;

	array__for_each(hook, env->job->layout.hooks, env->job->layout.nr_hooks) {
		SCOPED(newcomer) struct newcomer newcomer = {};

		if (!hook__is_at_named_entry(hook))
			continue;
		TRY(newcomer__init(&newcomer, env, hook));
		if (!newcomer__fits_ticket(&newcomer) ||
		    !code__reads_only_arguments(&newcomer.code, hook->binary->arch))
			continue;
		newcomer.kind = PROGRAM_ENTRIES;
		TRY(program_list__add(list, &newcomer));
		count++;
	}
	if (count < MIN_LINKED_ENTRIES)
		program_list__cleanup(list);
	return NULL;
}

struct error *program_list__add_rest(struct program_list *list, const struct bpf_env *env,
				     const struct program_list *others, bool may_share)
{
	const struct layout *layout = &env->job->layout;
	SCOPED(heap) bool *is_taken = calloc(layout->nr_hooks + 1, sizeof(*is_taken));

	TRY_ALLOC(is_taken);
	vec__for_each(program, others) {
		vec__for_each(entry, &program->hooks)
			is_taken[entry->hook - layout->hooks] = true;
	}
	array__for_each(hook, layout->hooks, layout->nr_hooks) {
		SCOPED(newcomer) struct newcomer newcomer = {};

		if (is_taken[hook - layout->hooks])
			continue;
		TRY(newcomer__init(&newcomer, env, hook));
		if (may_share && newcomer__fits_ticket(&newcomer))
			newcomer.key_mask = program_hook__set_keys(&newcomer.entry, env);
		TRY(program_list__add(list, &newcomer));
	}
	return NULL;
}

void program__cleanup(struct program *program)
{
	vec__for_each(code, &program->codes)
		assembler__cleanup(code);
	vec__cleanup(&program->codes);
	vec__cleanup(&program->hooks);
	free(TAKE(program->tickets));
	fd__cleanup(&program->fd);
}

void program_list__cleanup(struct program_list *list)
{
	vec__for_each(program, list)
		program__cleanup(program);
	vec__cleanup(list);
}
