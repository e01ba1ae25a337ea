#include "trace/bpf/expr.h"

#include "trace/bpf/arith.h"

/*
 * In glibc's table of thread-local blocks; and how far past the thread pointer that block starts.
 */
#define TLS_FIRST_ENTRY 16
#define MAX_TLS_GAP 4096

#define SMALLEST_PAGE 4096
#define SIZE_IN_R9 (-1)

void failure__place(struct failure *failure, struct assembler *as)
{
	asm__place(as, &failure->fault);
	asm__place(as, &failure->stated);
}

void compile__fail(struct assembler *as, enum unavailable reason, struct failure *failure)
{
	asm__store_imm(as, BPF_DW, FP, SLOT_REASON, reason);
	asm__jump(as, &failure->stated);
}

void compile__task_fact(struct compiler *compiler, enum task_fact fact)
{
	struct assembler *as = compiler->as;

	/* Through a copy, the verifier takes the context's address for a plain number. */
	if (fact == TASK_RECORD) {
		asm__store(as, BPF_DW, FP, SLOT_REASON, CONTEXT);
		asm__address(as, R1, FP, SLOT_WORD);
		asm__set(as, R2, sizeof(uint64_t));
		asm__address(as, R3, FP, SLOT_REASON);
		asm__call(as, BPF_FUNC_probe_read_kernel);
		asm__load(as, BPF_DW, R0, FP, SLOT_WORD);
		return;
	}
	if (fact == TASK_CURRENT || fact == TASK_CPU) {
		asm__call(as, fact == TASK_CPU ? BPF_FUNC_get_smp_processor_id :
						 BPF_FUNC_get_current_task);
		return;
	}
	asm__load(as, BPF_DW, R0, FP, SLOT_IDS);
	if (fact == TASK_PID)
		asm__op_imm(as, BPF_RSH, R0, 32);
	compile__extend(compiler, 32, false);
}

void compile__push(struct compiler *compiler)
{
	asm__store(compiler->as, BPF_DW, FP, SLOT_SPILLS - 8 * compiler->nr_spills++, R0);
}

void compile__pop(struct compiler *compiler, enum bpf_register dst)
{
	asm__load(compiler->as, BPF_DW, dst, FP, SLOT_SPILLS - 8 * --compiler->nr_spills);
}

void compile__peek(const struct compiler *compiler, enum bpf_register dst)
{
	asm__load(compiler->as, BPF_DW, dst, FP, SLOT_SPILLS - 8 * (compiler->nr_spills - 1));
}

void compile__extend(struct compiler *compiler, unsigned int width, bool is_signed)
{
	if (!width) {
		asm__set(compiler->as, R0, 0);
	} else if (width < 64) {
		asm__op_imm(compiler->as, BPF_LSH, R0, (int32_t)(64 - width));
		asm__op_imm(compiler->as, is_signed ? BPF_ARSH : BPF_RSH, R0,
			    (int32_t)(64 - width));
	}
}

static void add_constant(struct assembler *as, uint64_t constant)
{
	if (!constant)
		return;
	asm__set(as, R1, constant);
	asm__op(as, BPF_ADD, R0, R1);
}

static bool in_user_binary(const struct compiler *compiler)
{
	return compiler->probe->binary->kind == DSO_USER;
}

/* Reads from the address in R0. */
static void emit_read(struct assembler *as, enum bpf_func_id helper, enum bpf_register base,
		      int offset, int size)
{
	asm__op(as, BPF_MOV, R3, R0);
	asm__address(as, R1, base, offset);
	if (size == SIZE_IN_R9)
		asm__op(as, BPF_MOV, R2, R9);
	else
		asm__set(as, R2, size);
	asm__call(as, helper);
}

/*
 * bpf_copy_from_user() would wait for a userfaultfd handler, which may be this very thread. A read
 * from outside, as a debugger makes it, fails on such a page and brings in any other.
 */
void compile__fault_in(struct assembler *as, enum bpf_register base, int offset, int size,
		       int distance)
{
	asm__call(as, BPF_FUNC_get_current_task_btf);
	asm__op(as, BPF_MOV, R4, R0);
	asm__set(as, R5, 0);
	asm__address(as, R0, R8, distance);
	emit_read(as, BPF_FUNC_copy_from_user_task, base, offset, size);
}

static bool is_user_memory(const struct compiler *compiler, enum memory memory)
{
	return memory == MEMORY_OF_USER || (memory == MEMORY_OF_BINARY && in_user_binary(compiler));
}

static bool may_fault_in(const struct compiler *compiler, enum memory memory)
{
	return memory != MEMORY_OF_MAP && in_user_binary(compiler) && compiler->env->can_fault_in;
}

/* From the address in R8. */
static void compile__copy(struct compiler *compiler, enum memory memory, enum bpf_register base,
			  int offset, int size, struct failure *failure)
{
	struct assembler *as = compiler->as;
	struct label done = {};

	asm__op(as, BPF_MOV, R0, R8);
	emit_read(as,
		  is_user_memory(compiler, memory) ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read,
		  base, offset, size);
	if (may_fault_in(compiler, memory)) {
		asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
		compile__fault_in(as, base, offset, size, 0);
	}
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &failure->fault);
	asm__place(as, &done);
}

static void compile__read(struct compiler *compiler, const struct expr *load,
			  enum bpf_register base, int offset, int size, struct failure *failure)
{
	struct assembler *as = compiler->as;

	compile__number(compiler, load->load.base, failure);
	add_constant(as, load->load.offset);
	asm__op(as, BPF_MOV, R8, R0);
	if (size < 8)
		asm__store_imm(as, BPF_DW, base, offset, 0);
	compile__copy(compiler, load->load.user ? MEMORY_OF_USER : MEMORY_OF_BINARY, base, offset,
		      size, failure);
}

void compile__counted(struct compiler *compiler, enum memory memory, enum bpf_register base,
		      int offset, struct failure *failure)
{
	struct label done = {};

	asm__jump_if_imm(compiler->as, BPF_JEQ, R9, 0, &done);
	compile__copy(compiler, memory, base, offset, SIZE_IN_R9, failure);
	asm__place(compiler->as, &done);
}

void compile__object(struct compiler *compiler, const struct expr *load, enum bpf_register base,
		     int offset, struct failure *failure)
{
	compile__read(compiler, load, base, offset, (int)load->load.size, failure);
}

void compile__string(struct compiler *compiler, enum memory memory, enum bpf_register base,
		     int offset, int size, struct failure *failure)
{
	enum bpf_func_id helper = is_user_memory(compiler, memory) ? BPF_FUNC_probe_read_user_str :
								     BPF_FUNC_probe_read_str;
	int nr_pages = may_fault_in(compiler, memory) ? (size - 2) / SMALLEST_PAGE + 2 : 0;
	struct assembler *as = compiler->as;
	struct label done = {};

	asm__op(as, BPF_MOV, R8, R0);
	/* No string helper can wait for a page, so touch one more of them before each retry. */
	for (int page = 0; page <= nr_pages; page++) {
		asm__op(as, BPF_MOV, R0, R8);
		emit_read(as, helper, base, offset, size);
		/* An empty user string gives 0, not 1. */
		asm__jump_if_imm(as, BPF_JSGE, R0, 0, &done);
		if (page == nr_pages)
			break;
		compile__fault_in(as, FP, SLOT_WORD, 1, page * SMALLEST_PAGE);
		asm__jump_if_imm(as, BPF_JNE, R0, 0, &failure->fault);
		/*
		 * The page is there now, but NUMA balancing may hide it until the task touches it.
		 */
		asm__address(as, R0, R8, page * SMALLEST_PAGE);
		emit_read(as, BPF_FUNC_copy_from_user, FP, SLOT_WORD, 1);
	}
	asm__jump(as, &failure->fault);
	asm__place(as, &done);
}

static void load_register(struct assembler *as, const struct arch *arch, unsigned int number)
{
	asm__load(as, BPF_DW, R0, CONTEXT, (int)arch__reg(arch, number)->pt_regs_offset);
}

void compile__probe_address(struct assembler *as, const struct arch *arch, bool is_return_probe)
{
	if (is_return_probe) {
		asm__op(as, BPF_MOV, R1, CONTEXT);
		asm__call(as, BPF_FUNC_get_func_ip);
	} else {
		load_register(as, arch, arch->pc);
	}
}

void compile__task_path(struct assembler *as, const struct task_path *path, struct label *fault)
{
	asm__call(as, BPF_FUNC_get_current_task);
	array__for_each(offset, path->offsets, path->len) {
		add_constant(as, *offset);
		emit_read(as, BPF_FUNC_probe_read_kernel, FP, SLOT_WORD, sizeof(uint64_t));
		asm__jump_if_imm(as, BPF_JNE, R0, 0, fault);
		asm__load(as, BPF_DW, R0, FP, SLOT_WORD);
	}
}

void compile__await(struct compiler *compiler, const struct plan_arg *arg, struct label *early)
{
	if (!compiler->is_resumed || !arg || !arg->after_callee)
		return;
	asm__load(compiler->as, BPF_W, R0, FP, SLOT_RETURNED);
	asm__jump_if_imm(compiler->as, BPF_JEQ, R0, 0, early);
}

void compile__call_key(struct compiler *compiler, const struct expr *frame, size_t index,
		       struct failure *failure)
{
	struct assembler *as = compiler->as;

	compile__number(compiler, frame, failure);
	asm__store(as, BPF_DW, FP, SLOT_KEY + KEY(frame), R0);
	asm__call(as, BPF_FUNC_get_current_pid_tgid);
	if (in_user_binary(compiler))
		asm__op_imm(as, BPF_RSH, R0, 32);
	asm__store(as, BPF_DW, FP, SLOT_KEY + KEY(owner), R0);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(index), (int32_t)index);
	if (compiler->is_resumed)
		asm__load(as, BPF_W, R0, FP, SLOT_DEPTH);
	else
		asm__set(as, R0, 0);
	asm__store(as, BPF_W, FP, SLOT_KEY + KEY(depth), R0);
}

void compile__map_call_at(struct assembler *as, int map_fd, enum bpf_register base, int offset,
			  enum bpf_func_id helper)
{
	asm__address(as, R2, base, offset);
	asm__map(as, R1, map_fd);
	asm__call(as, helper);
}

void compile__map_call(struct assembler *as, int map_fd, enum bpf_func_id helper)
{
	compile__map_call_at(as, map_fd, FP, SLOT_KEY, helper);
}

static void call_on_saved(const struct compiler *compiler, enum bpf_func_id helper)
{
	compile__map_call(compiler->as, compiler->env->saved_fd, helper);
}

static void compile__entry(struct compiler *compiler, const struct expr *operand,
			   struct failure *failure)
{
	compile__call_key(
		compiler, compiler->site->frame,
		bpf_env__saved_index(compiler->env, compiler->probe, compiler->site, operand),
		failure);
	call_on_saved(compiler, BPF_FUNC_map_lookup_elem);
	asm__store_imm(compiler->as, BPF_DW, FP, SLOT_REASON, UNAVAIL_ENTRY_NOT_SEEN);
	asm__jump_if_imm(compiler->as, BPF_JEQ, R0, 0, &failure->stated);
	asm__load(compiler->as, BPF_DW, R0, R0, 0);
}

/* Takes the note that a jump back has left. */
static void compile__first_round(struct compiler *compiler, const struct expr *expr,
				 struct failure *failure)
{
	compile__call_key(
		compiler, compiler->site->frame,
		bpf_env__saved_index(compiler->env, compiler->probe, compiler->site, expr),
		failure);
	call_on_saved(compiler, BPF_FUNC_map_delete_elem);
	asm__set(compiler->as, R1, 0);
	asm__arith(compiler->as, OP_NE);
}

static void compile__save(struct compiler *compiler, const struct saved_value *saved)
{
	struct assembler *as = compiler->as;
	struct failure no_key = {}, no_value = {};

	compile__call_key(compiler, compiler->site->frame, saved - compiler->env->saved.items,
			  &no_key);
	if (saved->operand->kind == EXPR_FIRST_ROUND)
		asm__set(as, R0, 0);
	else
		compile__number(compiler, saved->operand, &no_value);
	asm__store(as, BPF_DW, FP, SLOT_WORD, R0);
	asm__address(as, R3, FP, SLOT_WORD);
	asm__set(as, R4, BPF_ANY);
	call_on_saved(compiler, BPF_FUNC_map_update_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &no_key.fault);
	/* What an earlier call left at this frame must not pass for this call's. */
	failure__place(&no_value, as);
	call_on_saved(compiler, BPF_FUNC_map_delete_elem);
	failure__place(&no_key, as);
}

void compile__companion(struct compiler *compiler)
{
	const struct plan_site *site = compiler->site;
	const struct bpf_env *env = compiler->env;

	vec__for_each(saved, &env->saved) {
		bool is_round = saved->operand->kind == EXPR_FIRST_ROUND;

		if (saved->probe != compiler->probe ||
		    saved->body_entry.v != (is_round ? site->body_entry : site->addr).v)
			continue;
		if (is_round || (!expr__contains(saved->operand, EXPR_ENTRY) &&
				 !bpf_expr__check(env, compiler->probe, site, saved->operand)))
			compile__save(compiler, saved);
	}
}

void compile__load_bias(struct compiler *compiler)
{
	const struct plan_site *site = compiler->site;
	struct assembler *as = compiler->as;

	if (compiler->is_resumed) {
		asm__load(as, BPF_DW, R0, FP, SLOT_BIAS);
		return;
	}
	/* A kretprobe may report its function's start from before the site. */
	compile__probe_address(as, compiler->probe->binary->arch, site->is_return_probe);
	add_constant(as, PROBE_ADDRESS_SLACK - site->addr.v);
	asm__op_imm(as, BPF_AND, R0, (int32_t)LOAD_BIAS_MASK);
}

static void compile__address(struct compiler *compiler, const struct expr *expr,
			     struct failure *failure)
{
	const struct run_addr *known =
		hashmap__get(&compiler->env->fixed_addresses, (uintptr_t)expr);
	const struct plan_site *site = compiler->site;
	struct assembler *as = compiler->as;

	if (known) {
		asm__set(as, R0, known->v);
	} else if (site__is_uretprobe(compiler->probe, site)) {
		compile__entry(compiler, expr, failure);
	} else {
		compile__load_bias(compiler);
		add_constant(as, expr->addr.addr.v);
	}
}

static void compile__arith(struct compiler *compiler, const struct expr *expr,
			   struct failure *failure)
{
	compile__number(compiler, expr->arith.left, failure);
	if (expr->arith.right->kind == EXPR_CONST) {
		asm__set(compiler->as, R1, expr->arith.right->constant);
	} else {
		compile__push(compiler);
		compile__number(compiler, expr->arith.right, failure);
		asm__op(compiler->as, BPF_MOV, R1, R0);
		compile__pop(compiler, R0);
	}
	asm__arith(compiler->as, expr->arith.op);
}

static void compile__cond(struct compiler *compiler, const struct expr *expr,
			  struct failure *failure)
{
	struct label otherwise = {}, done = {};

	compile__number(compiler, expr->cond.test, failure);
	asm__jump_if_imm(compiler->as, BPF_JEQ, R0, 0, &otherwise);
	compile__number(compiler, expr->cond.then, failure);
	asm__jump(compiler->as, &done);
	asm__place(compiler->as, &otherwise);
	compile__number(compiler, expr->cond.otherwise, failure);
	asm__place(compiler->as, &done);
}

static void compile__pieces(struct compiler *compiler, const struct expr *expr,
			    struct failure *failure)
{
	uint64_t start = 0;

	asm__set(compiler->as, R0, 0);
	array__for_each(piece, expr->pieces.items, expr->pieces.len) {
		if (start >= 64)
			break;
		if (!piece->value) {
			compile__fail(compiler->as, UNAVAIL_OPTIMIZED_OUT, failure);
			break;
		}
		compile__push(compiler);
		compile__number(compiler, piece->value, failure);
		compile__extend(compiler, piece->bits, false);
		asm__op_imm(compiler->as, BPF_LSH, R0, (int32_t)start);
		compile__pop(compiler, R1);
		asm__op(compiler->as, BPF_OR, R0, R1);
		start += piece->bits;
	}
}

static void compile__user_word(struct assembler *as, int offset, struct label *fault)
{
	add_constant(as, offset);
	emit_read(as, BPF_FUNC_probe_read_user, FP, SLOT_WORD, sizeof(uint64_t));
	asm__jump_if_imm(as, BPF_JNE, R0, 0, fault);
	asm__load(as, BPF_DW, R0, FP, SLOT_WORD);
}

/*
 * Until its first switch, the saved pointer of a main thread on arm64 is that of the program before
 * execve(). The one that glibc's robust list implies is taken if its table leads right past it.
 */
static void compile__thread_pointer(struct compiler *compiler, struct failure *failure)
{
	const struct task_layout *task = &compiler->env->task;
	struct assembler *as = compiler->as;
	struct label saved = {}, found = {};

	if (task->robust_list.len) {
		compile__task_path(as, &task->robust_list, &saved);
		add_constant(as, task->robust_list_distance);
		compile__push(compiler);
		compile__user_word(as, 0, &saved);
		compile__user_word(as, TLS_FIRST_ENTRY, &saved);
		compile__pop(compiler, R1);
		asm__op(as, BPF_SUB, R0, R1);
		asm__jump_if_imm(as, BPF_JGT, R0, MAX_TLS_GAP, &saved);
		asm__op(as, BPF_MOV, R0, R1);
		asm__jump(as, &found);
		asm__place(as, &saved);
	}
	compile__task_path(as, &task->thread_pointer, &failure->fault);
	asm__place(as, &found);
}

void compile__number(struct compiler *compiler, const struct expr *expr, struct failure *failure)
{
	struct assembler *as = compiler->as;

	switch (expr->kind) {
	case EXPR_REG:
		load_register(as, compiler->probe->binary->arch, expr->reg);
		break;
	case EXPR_CONST:
		asm__set(as, R0, expr->constant);
		break;
	case EXPR_ADDR:
		compile__address(compiler, expr, failure);
		break;
	case EXPR_TLS:
		compile__thread_pointer(compiler, failure);
		add_constant(as, expr->constant);
		break;
	case EXPR_LOAD:
		compile__read(compiler, expr, FP, SLOT_WORD, (int)MIN(expr->load.size, 8), failure);
		asm__load(as, BPF_DW, R0, FP, SLOT_WORD);
		break;
	case EXPR_ARITH:
		compile__arith(compiler, expr, failure);
		break;
	case EXPR_BITS:
		compile__number(compiler, expr->bits.from, failure);
		asm__op_imm(as, BPF_RSH, R0, expr->bits.offset % 64);
		compile__extend(compiler, expr->bits.width, expr->bits.is_signed);
		break;
	case EXPR_COND:
		compile__cond(compiler, expr, failure);
		break;
	case EXPR_PIECES:
		compile__pieces(compiler, expr, failure);
		break;
	case EXPR_ENTRY:
		compile__entry(compiler, expr->entry, failure);
		break;
	case EXPR_FIRST_ROUND:
		compile__first_round(compiler, expr, failure);
		break;
	case EXPR_FAIL:
		compile__fail(as, expr->constant, failure);
		break;
	case EXPR_TASK:
		compile__task_fact(compiler, expr->constant);
		break;
	case EXPR_COMM: /* these are no numbers */
	case EXPR_TEXT:
		asm__jump(as, &failure->fault);
		break;
	}
}
