#include "trace/bpf/span.h"

#include "trace/bpf/site.h"
#include "trace/bpf/tally.h"

#define SPAN(name) ((int)offsetof(struct bpf_span, name))

/* Each CPU has an idle task, and all of those have the ID 0. */
static void compile__thread(struct assembler *as)
{
	struct label done = {};

	asm__call(as, BPF_FUNC_get_current_pid_tgid);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &done);
	asm__call(as, BPF_FUNC_get_smp_processor_id);
	asm__op_imm(as, BPF_XOR, R0, -1);
	asm__place(as, &done);
}

/* Fills SLOT_KEY. */
static void compile__span_key(struct compiler *compiler, const struct duty *duty,
			      struct failure *failure)
{
	struct assembler *as = compiler->as;

	switch (duty->pairing) {
	case PAIR_BY_FRAME:
	case PAIR_BY_GOROUTINE:
		compile__call_key(compiler,
				  duty->pairing == PAIR_BY_FRAME ? compiler->site->frame :
								   compiler->site->goroutine,
				  duty->span, failure);
		asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(depth), 0);
		return;
	case PAIR_BY_THREAD:
		compile__thread(as);
		break;
	case PAIR_BY_VALUE:
	case PAIR_BY_VALUE_IN_PROCESS:
		compile__duty_number(compiler, duty, failure);
		break;
	}
	asm__store(as, BPF_DW, FP, SLOT_KEY + KEY(frame), R0);
	asm__set(as, R0, 0);
	if (duty->pairing == PAIR_BY_VALUE_IN_PROCESS) {
		asm__call(as, BPF_FUNC_get_current_pid_tgid);
		asm__op_imm(as, BPF_RSH, R0, 32);
	}
	asm__store(as, BPF_DW, FP, SLOT_KEY + KEY(owner), R0);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(index), (int32_t)duty->span);
	asm__store_imm(as, BPF_W, FP, SLOT_KEY + KEY(depth), 0);
}

/* For the start whose ID is in R1 and whose site is in R0. */
static void compile__unpaired(const struct compiler *compiler)
{
	struct assembler *as = compiler->as;
	struct label done = {};

	asm__jump_if_imm(as, BPF_JEQ, R1, ID_FILTERED, &done);
	asm__store(as, BPF_DW, FP, CELL(id), R1);
	asm__store_imm(as, BPF_DW, FP, CELL(end_id), 0);
	asm__store(as, BPF_W, FP, CELL(site), R0);
	asm__store_imm(as, BPF_W, FP, CELL(missing), UNAVAIL_END_NOT_SEEN);
	compile__count_at_site(compiler, SITE_STATE(closed));
	compile__tally(compiler, AMOUNT_NONE);
	asm__place(as, &done);
}

/* Clears the span at RECORD away, if that is still under way. */
static void compile__make_way(const struct compiler *compiler, const struct duty *duty)
{
	struct assembler *as = compiler->as;
	struct label done = {};

	asm__load(as, BPF_DW, R0, RECORD, SPAN(start_ns));
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	if (duty->nests) {
		asm__load(as, BPF_W, R9, RECORD, SPAN(nr_below));
		asm__op_imm(as, BPF_ADD, R9, 1);
		asm__store(as, BPF_W, FP, SLOT_KEY + KEY(depth), R9);
		asm__op(as, BPF_MOV, R3, RECORD);
		asm__set(as, R4, BPF_ANY);
		compile__map_call(as, compiler->env->table.spans_fd, BPF_FUNC_map_update_elem);
		asm__store(as, BPF_W, RECORD, SPAN(nr_below), R9);
	} else {
		asm__load(as, BPF_W, R0, RECORD, SPAN(site));
		asm__load(as, BPF_DW, R1, RECORD, SPAN(id));
		compile__unpaired(compiler);
	}
	asm__place(as, &done);
}

/* Leaves in R0 the ID of the start's keys, or ID_FILTERED. */
static void compile__start_id(struct compiler *compiler, const struct traced_site *site)
{
	struct label filtered = {}, done = {};
	struct assembler *as = compiler->as;

	if (site->duty->condition)
		compile__condition(compiler, site->duty->condition, &filtered);
	compile__site_number(compiler, site);
	compile__count_at_site(compiler, SITE_STATE(hits));
	compile__key_id(compiler, site, &filtered);
	if (!filtered.last_jump)
		return;
	asm__jump(as, &done);
	asm__place(as, &filtered);
	asm__set(as, R0, ID_FILTERED);
	asm__place(as, &done);
}

/*
 * A frame or a thread will soon have another span, so its entry stays when one ends, while there is
 * room. Adding and removing it would cost more than all the rest.
 */
static bool duty__keeps_entries(const struct duty *duty)
{
	return duty->pairing != PAIR_BY_VALUE && duty->pairing != PAIR_BY_VALUE_IN_PROCESS;
}

/* Points RECORD at the entry for SLOT_KEY. */
static void compile__open(struct assembler *as, const struct bpf_env *env, const struct duty *duty,
			  struct label *no_room)
{
	struct label found = {};

	if (duty__keeps_entries(duty)) {
		compile__map_call(as, env->table.spans_fd, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JNE, R0, 0, &found);
		compile__count_in_control(as, env, CONTROL(nr_span_entries));
	}
	asm__map_value(as, R3, env->blank_fd);
	asm__set(as, R4, BPF_NOEXIST);
	compile__map_call(as, env->table.spans_fd, BPF_FUNC_map_update_elem);
	compile__map_call(as, env->table.spans_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, no_room);
	asm__place(as, &found);
	asm__op(as, BPF_MOV, RECORD, R0);
}

void compile__start(struct compiler *compiler, const struct traced_site *site)
{
	const struct bpf_env *env = compiler->env;
	struct label timed = {}, done = {};
	struct assembler *as = compiler->as;
	struct failure alone = {};

	compile__start_id(compiler, site);
	compile__push(compiler);
	compile__span_key(compiler, site->duty, &alone);
	compile__open(as, env, site->duty, &alone.fault);
	compile__make_way(compiler, site->duty);
	compile__site_number(compiler, site);
	asm__store(as, BPF_W, RECORD, SPAN(site), R0);
	compile__peek(compiler, R0);
	asm__store(as, BPF_DW, RECORD, SPAN(id), R0);
	if (env->job->options.summary->slow_ns) {
		asm__jump_if_imm(as, BPF_JEQ, R0, ID_FILTERED, &timed);
		asm__op_imm(as, BPF_ADD, RECORD, SPAN(record));
		compile__fill(compiler, site->kept, ALL_FACTS, LONG_STRING_SIZE, NULL);
		asm__op_imm(as, BPF_ADD, RECORD, -SPAN(record));
	}
	asm__place(as, &timed);
	asm__call(as, BPF_FUNC_ktime_get_ns);
	asm__store(as, BPF_DW, RECORD, SPAN(start_ns), R0);
	asm__jump(as, &done);

	failure__place(&alone, as);
	compile__site_number(compiler, site);
	compile__pop(compiler, R1);
	compile__unpaired(compiler);
	asm__place(as, &done);
}

static void copy_key(struct assembler *as, enum bpf_register to, int to_offset,
		     enum bpf_register from, int from_offset)
{
	for (int i = 0; i < (int)sizeof(struct call_key); i += (int)sizeof(uint64_t)) {
		asm__load(as, BPF_DW, R0, from, from_offset + i);
		asm__store(as, BPF_DW, to, to_offset + i, R0);
	}
}

/* Points R9 at the span, and stops its clock. Of two threads that end it at once, one does. */
static void compile__claim(struct compiler *compiler, const struct duty *duty, struct failure *none)
{
	struct assembler *as = compiler->as;

	compile__span_key(compiler, duty, none);
	compile__map_call(as, compiler->env->table.spans_fd, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &none->fault);
	asm__op(as, BPF_MOV, R9, R0);
	asm__set(as, R8, 0);
	asm__atomic(as, BPF_XCHG, R9, SPAN(start_ns), R8);
	asm__jump_if_imm(as, BPF_JEQ, R8, 0, &none->fault);
	asm__call(as, BPF_FUNC_ktime_get_ns);
	asm__op(as, BPF_SUB, R0, R8);
	asm__store(as, BPF_DW, R9, SPAN(duration_ns), R0);
	copy_key(as, R9, SPAN(key), FP, SLOT_KEY);
}

/* The last spill points at the span. */
static void compile__report(struct compiler *compiler, const struct traced_site *site,
			    struct label *done)
{
	uint64_t slow_ns = compiler->env->job->options.summary->slow_ns;
	struct assembler *as = compiler->as;

	compile__key_id(compiler, site, done);
	asm__store(as, BPF_DW, FP, CELL(end_id), R0);
	compile__peek(compiler, R1);
	asm__load(as, BPF_DW, R0, R1, SPAN(id));
	asm__store(as, BPF_DW, FP, CELL(id), R0);
	asm__load(as, BPF_W, R0, R1, SPAN(site));
	asm__store(as, BPF_W, FP, CELL(site), R0);
	asm__load(as, BPF_DW, R9, R1, SPAN(duration_ns));
	compile__tally(compiler, AMOUNT_UNSIGNED);
	if (!slow_ns)
		return;
	asm__set(as, R0, slow_ns);
	asm__jump_if(as, BPF_JLE, R9, R0, done);
	compile__emit(compiler, site, compiler->env->table.span_size);
}

/* Removes the span at R9. The one that it lay within takes its place. */
static void compile__close(struct assembler *as, const struct bpf_env *env, const struct duty *duty)
{
	const struct table_maps *table = &env->table;
	struct label outermost = {}, done = {};

	if (duty->nests) {
		asm__load(as, BPF_W, R8, R9, SPAN(nr_below));
		asm__jump_if_imm(as, BPF_JEQ, R8, 0, &outermost);
		copy_key(as, FP, SLOT_KEY, R9, SPAN(key));
		asm__store(as, BPF_W, FP, SLOT_KEY + KEY(depth), R8);
		compile__map_call(as, table->spans_fd, BPF_FUNC_map_lookup_elem);
		asm__jump_if_imm(as, BPF_JEQ, R0, 0, &outermost);
		asm__op(as, BPF_MOV, R1, R9);
		asm__set(as, R2, table->span_size);
		asm__op(as, BPF_MOV, R3, R0);
		asm__call(as, BPF_FUNC_probe_read_kernel);
		compile__map_call(as, table->spans_fd, BPF_FUNC_map_delete_elem);
		asm__jump(as, &done);
	}
	asm__place(as, &outermost);
	if (duty__keeps_entries(duty)) {
		asm__store_imm(as, BPF_W, R9, SPAN(nr_below), 0);
		asm__map_value(as, R0, env->control_fd);
		asm__load(as, BPF_DW, R1, R0, CONTROL(nr_span_entries));
		asm__jump_if_imm(as, BPF_JLE, R1, table->nr_spare_spans, &done);
		asm__set(as, R1, -1);
		asm__atomic(as, BPF_ADD, R0, CONTROL(nr_span_entries), R1);
	}
	compile__map_call_at(as, table->spans_fd, R9, SPAN(key), BPF_FUNC_map_delete_elem);
	asm__place(as, &done);
}

void compile__end(struct compiler *compiler, const struct traced_site *site)
{
	struct assembler *as = compiler->as;
	struct failure none = {};
	struct label close = {};

	compile__claim(compiler, site->duty, &none);
	asm__op(as, BPF_MOV, R0, R9);
	compile__push(compiler);
	asm__load(as, BPF_DW, R0, R9, SPAN(id));
	asm__jump_if_imm(as, BPF_JEQ, R0, ID_FILTERED, &close);
	asm__load(as, BPF_W, R0, R9, SPAN(site));
	compile__count_at_site(compiler, SITE_STATE(closed));
	if (site->duty->condition)
		compile__condition(compiler, site->duty->condition, &close);
	compile__report(compiler, site, &close);
	asm__place(as, &close);
	compile__pop(compiler, R9);
	compile__close(as, compiler->env, site->duty);
	failure__place(&none, as);
	compile__site_number(compiler, site);
	compile__count_at_site(compiler, SITE_STATE(hits));
}
