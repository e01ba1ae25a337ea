#include "trace/bpf/tail.h"

#include "trace/bpf/site.h"

/*
 * The map of waiting calls has this under depth 0 of a frame and chain, and the site number of
 * each call under its own depth. Its entry values are saved under that depth too.
 */
struct frame_state {
	uint32_t depth;
	uint32_t announced; /* the function that is being jumped to, or 0 */
};

#define STATE(name) ((int)offsetof(struct frame_state, name))
#define UNBOUND 0x10000 /* added to a function's number */

static void compile__state_key(struct compiler *compiler, uint32_t chain)
{
	/* The frame is a register plus a constant, which cannot fail. */
	compile__call_key(compiler, compiler->env->outer_frame, chain, &(struct failure){});
}

static void set_key_depth(struct assembler *as)
{
	asm__load(as, BPF_W, R0, FP, SLOT_DEPTH);
	asm__store(as, BPF_W, FP, SLOT_KEY + KEY(depth), R0);
}

/* Stores SLOT_WORD under the key. */
static void update(struct assembler *as, int map_fd, struct label *failed)
{
	asm__address(as, R3, FP, SLOT_WORD);
	asm__set(as, R4, BPF_ANY);
	compile__map_call(as, map_fd, BPF_FUNC_map_update_elem);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, failed);
}

/* The next call in this frame would overwrite it. */
static void compile__keep_saved(struct compiler *compiler, size_t index)
{
	struct assembler *as = compiler->as;
	int map_fd = compiler->env->saved_fd;
	struct label unknown = {}, done = {};

	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(index), (int32_t)index);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(depth), 0);
	compile__map_call(as, map_fd, BPF_FUNC_map_lookup_elem);
	asm__op(as, BPF_MOV, R9, R0);
	set_key_depth(as);
	asm__jump_if_imm(as, BPF_JEQ, R9, 0, &unknown);
	asm__load(as, BPF_DW, R0, R9, 0);
	asm__store(as, BPF_DW, FP, SLOT_WORD, R0);
	update(as, map_fd, &unknown);
	asm__jump(as, &done);
	asm__place(as, &unknown);
	compile__map_call(as, map_fd, BPF_FUNC_map_delete_elem);
	asm__place(as, &done);
}

void compile__wait(struct compiler *compiler, const struct traced_site *site)
{
	const struct bpf_env *env = compiler->env;
	uint32_t chain = site->site->tail_chain;
	struct label first = {}, full = {}, done = {};
	struct assembler *as = compiler->as;

	compile__state_key(compiler, chain);
	asm__set(as, R9, 0);
	if (env->tail_calls.chains.items[chain - 1].is_cyclic) {
		compile__map_call(as, env->waiting_fd, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JEQ, R0, 0, &first);
		asm__load(as, BPF_W, R9, R0, STATE(depth));
		asm__place(as, &first);
	}
	asm__op_imm(as, BPF_ADD, R9, 1);
	asm__store(as, BPF_W, FP, SLOT_DEPTH, R9);
	set_key_depth(as);
	compile__site_number(compiler, site);
	asm__store(as, BPF_DW, FP, SLOT_WORD, R0);
	update(as, env->waiting_fd, &full);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(depth), 0);
	asm__store(as, BPF_W, FP, SLOT_WORD + STATE(depth), R9);
	asm__store_imm(as, BPF_W, FP, SLOT_WORD + STATE(announced), 0);
	update(as, env->waiting_fd, &full);
	vec__for_each(saved, &env->saved)
		if (saved->probe == site->probe && saved->body_entry.v == site->site->body_entry.v)
			compile__keep_saved(compiler, saved - env->saved.items);
	asm__jump(as, &done);
	asm__place(as, &full);
	compile__count_in_control(as, env, CONTROL(missed));
	asm__place(as, &done);
}

/* R9 points at the state. */
static void compile__enter(struct compiler *compiler, const struct tail_step *step)
{
	struct label taken = {}, stale = {}, done = {};
	struct assembler *as = compiler->as;

	asm__load(as, BPF_W, R0, R9, STATE(announced));
	asm__jump_if_imm(as, BPF_JEQ, R0, (int32_t)step->function, &taken);
	asm__jump_if_imm(as, BPF_JNE, R0, (int32_t)step->function + UNBOUND, &stale);
	compile__count_in_control(as, compiler->env, CONTROL(bound_to_ours));
	asm__place(as, &taken);
	asm__store_imm(as, BPF_W, R9, STATE(announced), 0);
	asm__jump(as, &done);
	asm__place(as, &stale);
	compile__map_call(as, compiler->env->waiting_fd, BPF_FUNC_map_delete_elem);
	asm__place(as, &done);
}

/* The callback reads the slots through a pointer to SLOT_WORD, which holds the context. */
static void compile__end_calls(struct compiler *compiler, const struct tail_step *step)
{
	struct assembler *as = compiler->as;

	asm__load(as, BPF_W, R9, R9, STATE(depth));
	asm__store(as, BPF_W, FP, SLOT_DEPTH, R9);
	compile__map_call(as, compiler->env->waiting_fd, BPF_FUNC_map_delete_elem);
	compile__load_bias(compiler);
	asm__store(as, BPF_DW, FP, SLOT_BIAS, R0);
	asm__store_imm(as, BPF_W, FP, SLOT_RETURNED, step->kind == STEP_RETURN);
	asm__store(as, BPF_DW, FP, SLOT_WORD, CONTEXT);
	asm__op(as, BPF_MOV, R1, R9);
	asm__callback(as, R2, step->chain);
	asm__address(as, R3, FP, SLOT_WORD);
	asm__set(as, R4, 0);
	asm__call(as, BPF_FUNC_loop);
}

void compile__step(struct compiler *compiler, const struct tail_step *step)
{
	struct assembler *as = compiler->as;
	struct label done = {};

	compile__state_key(compiler, step->chain);
	compile__map_call(as, compiler->env->waiting_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	asm__op(as, BPF_MOV, R9, R0);
	switch (step->kind) {
	case STEP_ENTER:
		compile__enter(compiler, step);
		break;
	case STEP_JUMP:
		asm__store_imm(as, BPF_W, R9, STATE(announced),
			       (int32_t)step->function + (step->is_unbound ? UNBOUND : 0));
		if (step->is_unbound)
			compile__count_in_control(as, compiler->env, CONTROL(unbound_jumps));
		break;
	case STEP_LEAVE:
	case STEP_RETURN:
		compile__end_calls(compiler, step);
		break;
	}
	asm__place(as, &done);
}

static void copy_slot(struct assembler *as, int size, int slot)
{
	asm__load(as, size, R0, R2, slot - SLOT_WORD);
	asm__store(as, size, FP, slot, R0);
}

void compile__resume(struct assembler *as, const struct bpf_env *env, uint32_t chain)
{
	const struct traced_site *site = env->job->layout.sites;
	struct compiler compiler = { as, env, .is_resumed = true };
	struct label unknown = {};

	while (site->site->tail_chain != chain)
		site++;
	compiler.probe = site->probe;
	compiler.site = site->site;
	compiler.first_site = site->number;
	asm__load(as, BPF_DW, CONTEXT, R2, 0);
	copy_slot(as, BPF_DW, SLOT_IDS);
	copy_slot(as, BPF_DW, SLOT_BIAS);
	copy_slot(as, BPF_W, SLOT_RETURNED);
	/* R1 counts the rounds. The call that began last ends first. */
	asm__load(as, BPF_W, R0, R2, SLOT_DEPTH - SLOT_WORD);
	asm__op(as, BPF_SUB, R0, R1);
	asm__store(as, BPF_W, FP, SLOT_DEPTH, R0);
	compile__state_key(&compiler, chain);
	compile__map_call(as, env->waiting_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &unknown);
	asm__load(as, BPF_W, R0, R0, 0);
	asm__store(as, BPF_W, FP, SLOT_SITE, R0);
	compile__map_call(as, env->waiting_fd, BPF_FUNC_map_delete_elem);
	compile__hit(&compiler, site);
	asm__exit(as);
	asm__place(as, &unknown);
	compile__count_in_control(as, env, CONTROL(missed));
	asm__exit(as);
}
