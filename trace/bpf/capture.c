#include "trace/bpf/capture.h"

#include "probe/safety/displace.h"
#include "trace/bpf/followed.h"
#include "trace/bpf/path.h"
#include "trace/bpf/record.h"

static bool capture__is_stashed(const struct capture *capture)
{
	return capture->arg && capture->arg->is_from_entry && capture->kind != CAPTURE_NUMBER &&
	       capture->kind != CAPTURE_OBJECT;
}

/* Leaves the address of its slot in R8. */
static void compile__find_stash(struct compiler *compiler, const struct capture *capture,
				struct failure *failure)
{
	const struct bpf_env *env = compiler->env;
	struct assembler *as = compiler->as;

	compile__call_key(compiler, compiler->site->frame,
			  bpf_env__stash_index(env, compiler->probe, compiler->site, capture->arg),
			  failure);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(depth), 0);
	compile__map_call(as, env->stashes_fd, BPF_FUNC_map_lookup_elem);
	asm__store_imm(as, BPF_DW, FP, SLOT_REASON, UNAVAIL_ENTRY_NOT_SEEN);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &failure->stated);
	asm__address(as, R8, R0, STASH_HEADER_SIZE);
	asm__load(as, BPF_B, R0, R0, 0);
	asm__store(as, BPF_DW, FP, SLOT_REASON, R0);
	asm__jump_if_imm(as, BPF_JNE, R0, UNAVAIL_NONE, &failure->stated);
}

enum memory compile__text_address(struct compiler *compiler, const struct capture *capture,
				  struct failure *failure)
{
	if (capture__is_stashed(capture)) {
		compile__find_stash(compiler, capture, failure);
		asm__op(compiler->as, BPF_MOV, R0, R8);
		return MEMORY_OF_MAP;
	}
	if (capture->kind == CAPTURE_PATH)
		compile__path(compiler, capture->value, failure);
	else
		compile__number(compiler, capture->value, failure);
	return capture->user ? MEMORY_OF_USER : MEMORY_OF_BINARY;
}

enum memory compile__counted_parts(struct compiler *compiler, const struct capture *capture,
				   struct failure *failure)
{
	const struct expr *value = capture->value;

	if (capture__is_stashed(capture)) {
		compile__find_stash(compiler, capture, failure);
		asm__load(compiler->as, BPF_DW, R9, R8, 0);
		asm__op_imm(compiler->as, BPF_ADD, R8, sizeof(uint64_t));
		return MEMORY_OF_MAP;
	}
	if (value->kind == EXPR_LOAD) {
		compile__number(compiler, value->load.base, failure);
		asm__set(compiler->as, R8, value->load.offset);
		asm__op(compiler->as, BPF_ADD, R8, R0);
		asm__set(compiler->as, R9, value->load.size);
		return MEMORY_OF_BINARY;
	}
	compile__number(compiler, value->pieces.items[COUNTED_START].value, failure);
	compile__push(compiler);
	compile__number(compiler, value->pieces.items[COUNTED_LENGTH].value, failure);
	asm__op(compiler->as, BPF_MOV, R9, R0);
	compile__pop(compiler, R8);
	return MEMORY_OF_BINARY;
}

static void compile__counted_capture(struct compiler *compiler, const struct capture *capture,
				     int slot, int string_size, struct label *too_long,
				     struct failure *failure)
{
	int room = string_size - (int)sizeof(uint64_t);
	struct assembler *as = compiler->as;
	enum memory memory = compile__counted_parts(compiler, capture, failure);
	struct label fits = {};

	asm__store(as, BPF_DW, RECORD, slot, R9);
	asm__jump_if_imm(as, BPF_JLE, R9, room, &fits);
	if (too_long)
		asm__jump(as, too_long);
	asm__set(as, R9, room);
	asm__place(as, &fits);
	compile__counted(compiler, memory, RECORD, slot + (int)sizeof(uint64_t), failure);
}

void compile__capture(struct compiler *compiler, const struct capture *capture, int status,
		      int slot, int string_size, struct label *too_long)
{
	struct assembler *as = compiler->as;
	struct failure failure = {};
	struct label early = {}, done = {};

	compile__await(compiler, capture->arg, &early);
	if (capture->kind == CAPTURE_COUNTED) {
		compile__counted_capture(compiler, capture, slot, string_size, too_long, &failure);
	} else if (capture->kind == CAPTURE_STRING || capture->kind == CAPTURE_PATH) {
		enum memory memory = compile__text_address(compiler, capture, &failure);

		compile__string(compiler, memory, RECORD, slot, string_size, &failure);
		if (too_long)
			asm__jump_if_imm(as, BPF_JEQ, R0, string_size, too_long);
	} else if (capture__is_stashed(capture)) {
		compile__find_stash(compiler, capture, &failure);
		asm__set(as, R9, bpf_record__slot_size(capture, string_size));
		compile__counted(compiler, MEMORY_OF_MAP, RECORD, slot, &failure);
	} else if (capture->kind == CAPTURE_FOLLOWED) {
		compile__followed(compiler, capture, slot, &failure);
	} else if (capture->kind == CAPTURE_OBJECT) {
		compile__object(compiler, capture->value, RECORD, slot, &failure);
	} else {
		compile__number(compiler, capture->value, &failure);
		/* What else a register holds must not tell two keys apart. */
		compile__extend(compiler, capture->bits ?: 64, false);
		asm__store(as, BPF_DW, RECORD, slot, R0);
	}
	asm__store_imm(as, BPF_B, RECORD, status, UNAVAIL_NONE);
	if (!failure.fault.last_jump && !failure.stated.last_jump && !early.last_jump)
		return;
	asm__jump(as, &done);
	asm__place(as, &early);
	asm__store_imm(as, BPF_B, RECORD, status,
		       expr__why_awaited(capture->value, compiler->probe->binary->arch));
	asm__jump(as, &done);
	asm__place(as, &failure.stated);
	asm__load(as, BPF_DW, R0, FP, SLOT_REASON);
	asm__store(as, BPF_B, RECORD, status, R0);
	asm__jump(as, &done);
	asm__place(as, &failure.fault);
	asm__store_imm(as, BPF_B, RECORD, status, UNAVAIL_FAULT);
	asm__place(as, &done);
}

/*
 * An entry is too large for the stack, so it starts as a copy of a blank one and is filled in
 * place.
 */
static void compile__stash(struct compiler *compiler, const struct stash *stash)
{
	const struct bpf_env *env = compiler->env;
	struct capture capture = capture__of_indirect((struct plan_arg *)&stash->on_entry);
	struct assembler *as = compiler->as;
	struct failure no_entry = {};
	struct label found = {};

	compile__call_key(compiler, compiler->site->frame, stash - env->stashes.items, &no_entry);
	compile__map_call(as, env->stashes_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &found);
	asm__map_value(as, R3, env->blank_fd);
	asm__set(as, R4, BPF_ANY);
	compile__map_call(as, env->stashes_fd, BPF_FUNC_map_update_elem);
	compile__map_call(as, env->stashes_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &no_entry.fault);
	asm__place(as, &found);
	asm__op(as, BPF_MOV, RECORD, R0);
	compile__capture(compiler, &capture, 0, STASH_HEADER_SIZE, LONG_STRING_SIZE, NULL);
	failure__place(&no_entry, as);
}

void compile__stashes(struct compiler *compiler)
{
	vec__for_each(stash, &compiler->env->stashes) {
		if (stash->probe == compiler->probe &&
		    stash->body_entry.v == compiler->site->addr.v)
			compile__stash(compiler, stash);
	}
}
