#include "trace/bpf/site.h"

#include "trace/bpf/capture.h"
#include "trace/bpf/record.h"
#include "trace/bpf/tail.h"

#define FIELD(name) ((int)offsetof(struct bpf_record, name))

void compile__count_in_control(struct assembler *as, const struct bpf_env *env, int counter)
{
	asm__map_value(as, R0, env->control_fd);
	asm__increment(as, R0, counter);
}

static void store_site_number(const struct compiler *compiler, const struct traced_site *site,
			      enum bpf_register base, int offset)
{
	if (compiler->is_resumed)
		asm__load(compiler->as, BPF_W, R0, FP, SLOT_SITE);
	else
		asm__set(compiler->as, R0, site->number);
	asm__store(compiler->as, BPF_W, base, offset, R0);
}

/* The timestamp is taken after the record's place in the ring, so the two nearly always agree. */
static void compile__header(const struct compiler *compiler, const struct traced_site *site,
			    int string_size)
{
	struct assembler *as = compiler->as;

	asm__call(as, BPF_FUNC_ktime_get_ns);
	asm__store(as, BPF_DW, RECORD, FIELD(time_ns), R0);
	asm__load(as, BPF_DW, R0, FP, SLOT_IDS);
	asm__store(as, BPF_DW, RECORD, FIELD(tid), R0);
	store_site_number(compiler, site, RECORD, FIELD(site));
	asm__call(as, BPF_FUNC_get_smp_processor_id);
	asm__store(as, BPF_H, RECORD, FIELD(cpu), R0);
	asm__store_imm(as, BPF_H, RECORD, FIELD(string_size), string_size);
	asm__address(as, R1, RECORD, FIELD(comm));
	asm__set(as, R2, COMM_SIZE);
	asm__call(as, BPF_FUNC_get_current_comm);
}

static void compile__kernel_stack(struct assembler *as, int slot)
{
	asm__op(as, BPF_MOV, R1, CONTEXT);
	asm__address(as, R2, RECORD, slot + (int)offsetof(struct bpf_kernel_stack, frames));
	asm__set(as, R3, MAX_KERNEL_FRAMES * sizeof(uint64_t));
	asm__set(as, R4, 0);
	asm__call(as, BPF_FUNC_get_stack);
	asm__store(as, BPF_DW, RECORD, slot, R0);
}

/* The reader comes by on a timer. Waking it would cost an interrupt for each hit. */
static void end_record(struct assembler *as, enum bpf_func_id helper)
{
	asm__op(as, BPF_MOV, R1, RECORD);
	asm__set(as, R2, BPF_RB_NO_WAKEUP);
	asm__call(as, helper);
}

/* Falls through only if a string needs more than SHORT_STRING_SIZE. */
static void compile__record(struct compiler *compiler, const struct traced_site *site,
			    int string_size, struct label *done)
{
	bool has_stack = compiler->env->job->options.stack && site->probe->binary->kind != DSO_USER;
	size_t slot = bpf_record__first_slot(site), size = slot;
	struct label full = {}, too_long = {};
	struct assembler *as = compiler->as;

	array__for_each(capture, site->captures, site->nr_captures)
		size += bpf_record__slot_size(capture, string_size);
	asm__map(as, R1, compiler->env->ring_fd);
	asm__set(as, R2, size + (has_stack ? sizeof(struct bpf_kernel_stack) : 0));
	asm__set(as, R3, 0);
	asm__call(as, BPF_FUNC_ringbuf_reserve);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &full);
	asm__op(as, BPF_MOV, RECORD, R0);
	compile__header(compiler, site, string_size);
	for (size_t i = 0; i < site->nr_captures; i++) {
		compile__capture(compiler, &site->captures[i], FIELD(statuses) + (int)i, (int)slot,
				 string_size, string_size == SHORT_STRING_SIZE ? &too_long : NULL);
		slot += bpf_record__slot_size(&site->captures[i], string_size);
	}
	if (has_stack)
		compile__kernel_stack(as, (int)slot);
	end_record(as, BPF_FUNC_ringbuf_submit);
	asm__jump(as, done);

	asm__place(as, &full);
	compile__count_in_control(as, compiler->env, CONTROL(lost));
	asm__jump(as, done);
	asm__place(as, &too_long);
	end_record(as, BPF_FUNC_ringbuf_discard);
}

static void compile__count(const struct compiler *compiler, const struct traced_site *site,
			   struct label *done)
{
	struct assembler *as = compiler->as;

	store_site_number(compiler, site, FP, SLOT_WORD);
	asm__map(as, R1, compiler->env->counts_fd);
	asm__address(as, R2, FP, SLOT_WORD);
	asm__call(as, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, done);
	asm__increment(as, R0, 0);
}

static void compile__guard(struct compiler *compiler, struct label *otherwise)
{
	struct failure failure = {};
	struct label holds = {};

	compile__number(compiler, compiler->site->guard, &failure);
	asm__jump_if_imm(compiler->as, BPF_JNE, R0, 0, &holds);
	asm__jump(compiler->as, otherwise);
	failure__place(&failure, compiler->as);
	compile__count_in_control(compiler->as, compiler->env, CONTROL(missed));
	asm__jump(compiler->as, otherwise);
	asm__place(compiler->as, &holds);
}

void compile__hit(struct compiler *compiler, const struct traced_site *site)
{
	struct label done = {};

	if (site->condition)
		compile__condition(compiler, site->condition, &done);
	if (compiler->env->counts_fd >= 0) {
		compile__count(compiler, site, &done);
	} else {
		compile__record(compiler, site, SHORT_STRING_SIZE, &done);
		compile__record(compiler, site, LONG_STRING_SIZE, &done);
	}
	asm__place(compiler->as, &done);
}

static void compile__save_all(struct compiler *compiler)
{
	const struct plan_site *site = compiler->site;

	if (!site->frame || expr__contains(site->frame, EXPR_ENTRY) ||
	    bpf_expr__check(compiler->env, compiler->probe, site, site->frame))
		return;
	compile__companion(compiler);
	compile__stashes(compiler);
}

static void compile__site(struct assembler *as, const struct bpf_env *env,
			  const struct traced_site *site)
{
	struct compiler compiler = { as, env, site->probe, .site = site->site };
	struct label done = {};

	if (site->site->guard)
		compile__guard(&compiler, &done);
	if (site->step)
		compile__step(&compiler, site->step);
	else if (site->site->role == ROLE_COMPANION)
		compile__save_all(&compiler);
	else if (site->site->tail_chain)
		compile__wait(&compiler, site);
	else
		compile__hit(&compiler, site);
	asm__place(as, &done);
}

void compile__hook(struct assembler *as, const struct bpf_env *env, const struct hook *hook)
{
	array__for_each(site, hook->sites, hook->nr_sites)
		compile__site(as, env, *site);
	asm__exit(as);
}
