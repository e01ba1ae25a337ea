#include "trace/bpf/tally.h"

#include "probe/safety/displace.h"
#include "trace/bpf/unwind.h"

#define TOTALS(name) ((int)offsetof(struct bpf_totals, name))
/* One is lost only if another thread raises the same number at that very moment. */
#define NR_TRIES 4
/* No thread has such an ID. */
#define BUILDER_ON_CPU (1 << 30)

void compile__count_at_site(const struct compiler *compiler, int counter)
{
	struct assembler *as = compiler->as;
	struct label done = {};

	asm__store(as, BPF_W, FP, SLOT_WORD, R0);
	compile__map_call_at(as, compiler->env->table.sites_fd, FP, SLOT_WORD,
			     BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	asm__increment(as, R0, counter);
	asm__place(as, &done);
}

/*
 * A program's probe can sleep, so its key belongs to the thread. The kernel's cannot nest on a CPU.
 */
static void compile__builder(const struct compiler *compiler)
{
	struct assembler *as = compiler->as;

	if (compiler->probe->binary->kind == DSO_USER) {
		asm__call(as, BPF_FUNC_get_current_pid_tgid);
	} else {
		asm__call(as, BPF_FUNC_get_smp_processor_id);
		asm__op_imm(as, BPF_OR, R0, BUILDER_ON_CPU);
	}
	asm__store(as, BPF_DW, FP, SLOT_WORD, R0);
}

/* Points RECORD at zeros. */
static void compile__borrow(const struct compiler *compiler, const struct key_tier *tier,
			    struct label *no_room)
{
	struct assembler *as = compiler->as;

	if (!tier->scratch_fd) {
		for (int offset = 0; offset < tier->key_size; offset += (int)sizeof(uint64_t))
			asm__store_imm(as, BPF_DW, FP, SLOT_TEXT + offset, 0);
		asm__address(as, RECORD, FP, SLOT_TEXT);
		return;
	}
	compile__builder(compiler);
	asm__map_value(as, R3, compiler->env->blank_fd);
	asm__set(as, R4, BPF_ANY);
	compile__map_call_at(as, tier->scratch_fd, FP, SLOT_WORD, BPF_FUNC_map_update_elem);
	compile__map_call_at(as, tier->scratch_fd, FP, SLOT_WORD, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, no_room);
	asm__op(as, BPF_MOV, RECORD, R0);
}

static void compile__give_back(const struct compiler *compiler, const struct key_tier *tier)
{
	if (!tier->scratch_fd)
		return;
	compile__builder(compiler);
	compile__map_call_at(compiler->as, tier->scratch_fd, FP, SLOT_WORD,
			     BPF_FUNC_map_delete_elem);
}

/* Leaves in R9 the ID of the key at RECORD. Of two CPUs that add it at once, one wins for both. */
static void compile__intern(const struct compiler *compiler, const struct traced_site *site,
			    const struct key_tier *tier)
{
	struct assembler *as = compiler->as;
	int lone_key = traced_site__lone_key_at(site);
	struct label in_map = {}, found = {}, done = {};

	if (lone_key && site->kept->nr_captures) {
		asm__load(as, BPF_B, R0, RECORD, offsetof(struct bpf_record, statuses));
		asm__jump_if_imm(as, BPF_JNE, R0, UNAVAIL_NONE, &in_map);
	}
	if (lone_key) {
		asm__load(as, BPF_DW, R9, RECORD, lone_key);
		asm__set(as, R0, ID_IS_KEY);
		asm__jump_if(as, BPF_JGE, R9, R0, &in_map);
		asm__op(as, BPF_OR, R9, R0);
		asm__jump(as, &done);
	}
	asm__place(as, &in_map);
	compile__map_call_at(as, tier->ids_fd, RECORD, 0, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &found);
	asm__map_value(as, R0, compiler->env->control_fd);
	asm__set(as, R1, 1);
	asm__atomic(as, BPF_ADD | BPF_FETCH, R0, CONTROL(last_key_id), R1);
	asm__op_imm(as, BPF_ADD, R1, 1);
	asm__store(as, BPF_DW, FP, SLOT_WORD, R1);
	asm__address(as, R3, FP, SLOT_WORD);
	asm__set(as, R4, BPF_NOEXIST);
	compile__map_call_at(as, tier->ids_fd, RECORD, 0, BPF_FUNC_map_update_elem);
	compile__map_call_at(as, tier->ids_fd, RECORD, 0, BPF_FUNC_map_lookup_elem);
	asm__set(as, R9, ID_NO_ROOM);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	asm__place(as, &found);
	asm__load(as, BPF_DW, R9, R0, 0);
	asm__place(as, &done);
}

void compile__key_id(struct compiler *compiler, const struct traced_site *site,
		     struct label *unwound_by_reader)
{
	const struct key_tier *tiers = compiler->env->table.tiers;
	const struct traced_site *kept = site->kept;
	struct assembler *as = compiler->as;
	struct label no_room = {}, done = {};

	if (!tiers->ids_fd || !traced_site__has_keys(site))
		return asm__set(as, R0, 0);
	for (const struct key_tier *tier = tiers; tier < tiers + NR_KEY_TIERS && !as->unreachable;
	     tier++) {
		struct label too_long = {}, not_unwound = {};

		compile__borrow(compiler, tier, &no_room);
		compile__fill(compiler, kept, site->duty->facts, tier->string_size,
			      tier->string_size < LONG_STRING_SIZE ? &too_long : NULL);
		if (kept->has_stack_frames && site->probe->binary->kind == DSO_USER)
			compile__unwind(compiler,
					(int)(bpf_record__size(kept, tier->string_size) -
					      sizeof(struct bpf_stack)),
					tier->key_size, &not_unwound);
		compile__intern(compiler, site, tier);
		compile__give_back(compiler, tier);
		asm__jump(as, &done);
		asm__place(as, &not_unwound);
		compile__give_back(compiler, tier);
		asm__jump(as, unwound_by_reader);
		asm__place(as, &too_long);
		compile__give_back(compiler, tier);
	}
	asm__place(as, &no_room);
	asm__set(as, R9, ID_NO_ROOM);
	asm__place(as, &done);
	asm__op(as, BPF_MOV, R0, R9);
}

/* As summary__bucket(). Any number will do that is the same for all of one bucket. */
static void compile__bucket(struct assembler *as, uint64_t step, bool is_signed)
{
	asm__op(as, BPF_MOV, R0, R9);
	asm__op(as, BPF_MOV, R2, R9);
	asm__op_imm(as, is_signed ? BPF_ARSH : BPF_AND, R2, is_signed ? 63 : 0);
	asm__op(as, BPF_XOR, R0, R2);
	if (step) {
		asm__set(as, R1, step);
		asm__op(as, BPF_DIV, R0, R1);
	}
	for (int shift = 1; shift < 64 && !step; shift *= 2) {
		asm__op(as, BPF_MOV, R1, R0);
		asm__op_imm(as, BPF_RSH, R1, shift);
		asm__op(as, BPF_OR, R0, R1);
	}
	asm__op(as, BPF_XOR, R0, R2);
	asm__store(as, BPF_DW, FP, CELL(bucket), R0);
}

/* Raises a number of the totals at R8 to R2. */
static void compile__raise(struct assembler *as, int offset)
{
	struct label done = {};

	for (int i = 0; i < NR_TRIES; i++) {
		asm__load(as, BPF_DW, R0, R8, offset);
		asm__jump_if(as, BPF_JGE, R0, R2, &done);
		asm__atomic(as, BPF_CMPXCHG, R8, offset, R2);
	}
	asm__place(as, &done);
}

static void compile__measure(struct assembler *as, bool is_signed)
{
	struct label no_carry = {}, done = {};

	asm__set(as, R2, is_signed ? (uint64_t)INT64_MIN : 0);
	asm__op(as, BPF_XOR, R2, R9);
	compile__raise(as, TOTALS(max));
	asm__op_imm(as, BPF_XOR, R2, -1);
	compile__raise(as, TOTALS(inverted_min));

	asm__op(as, BPF_MOV, R1, R9);
	asm__atomic(as, BPF_ADD | BPF_FETCH, R8, TOTALS(sum_low), R1);
	asm__op(as, BPF_ADD, R1, R9);
	asm__op(as, BPF_MOV, R2, R9);
	asm__op_imm(as, is_signed ? BPF_ARSH : BPF_AND, R2, is_signed ? 63 : 0);
	asm__jump_if(as, BPF_JGE, R1, R9, &no_carry);
	asm__op_imm(as, BPF_ADD, R2, 1);
	asm__place(as, &no_carry);
	asm__jump_if_imm(as, BPF_JEQ, R2, 0, &done);
	asm__atomic(as, BPF_ADD, R8, TOTALS(sum_high), R2);
	asm__place(as, &done);
}

/* Points R8 at this CPU's totals in the cell, which is added if need be. */
static void compile__find_cell(struct assembler *as, const struct bpf_env *env,
			       struct label *no_room)
{
	const struct table_maps *table = &env->table;
	struct label found = {};

	for (int i = 0; i < 2 && table->tiers->ids_fd; i++) {
		asm__load(as, BPF_DW, R0, FP, i ? CELL(end_id) : CELL(id));
		asm__jump_if_imm(as, BPF_JEQ, R0, ID_NO_ROOM, no_room);
	}
	compile__map_call_at(as, table->cells_fd, FP, SLOT_TEXT, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JNE, R0, 0, &found);
	asm__map_value(as, R3, env->blank_fd);
	asm__set(as, R4, BPF_NOEXIST);
	compile__map_call_at(as, table->cells_fd, FP, SLOT_TEXT, BPF_FUNC_map_update_elem);
	compile__map_call_at(as, table->cells_fd, FP, SLOT_TEXT, BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, no_room);
	asm__place(as, &found);
	asm__op(as, BPF_MOV, R8, R0);
	asm__call(as, BPF_FUNC_get_smp_processor_id);
	asm__op_imm(as, BPF_AND, R0, table->nr_shards - 1);
	asm__op_imm(as, BPF_LSH, R0, __builtin_ctz(SHARD_SIZE));
	asm__op(as, BPF_ADD, R8, R0);
}

void compile__tally(const struct compiler *compiler, enum amount_kind kind)
{
	const struct summary *summary = compiler->env->job->options.summary;
	bool lacks_amount = !kind && (summary->has_amount || summary->is_timed);
	struct label no_room = {}, add = {}, done = {};
	struct assembler *as = compiler->as;

	if (kind && summary->has_buckets)
		compile__bucket(as, summary->step, kind == AMOUNT_SIGNED);
	else
		asm__store_imm(as, BPF_DW, FP, CELL(bucket), 0);
	if (!lacks_amount)
		asm__store_imm(as, BPF_W, FP, CELL(missing), UNAVAIL_NONE);
	compile__find_cell(as, compiler->env, &no_room);
	asm__jump(as, &add);
	asm__place(as, &no_room);
	compile__map_call_at(as, compiler->env->table.sites_fd, FP, CELL(site),
			     BPF_FUNC_map_lookup_elem);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &done);
	asm__address(as, R8, R0, lacks_amount ? SITE_STATE(overflow[1]) : SITE_STATE(overflow[0]));
	asm__place(as, &add);
	if (kind)
		compile__measure(as, kind == AMOUNT_SIGNED);
	asm__increment(as, R8, TOTALS(count));
	asm__place(as, &done);
}

void compile__duty_number(struct compiler *compiler, const struct duty *duty,
			  struct failure *failure)
{
	const struct plan_arg *arg = duty->number;
	struct label early = {}, done = {};
	struct assembler *as = compiler->as;

	if (!arg || !arg->value)
		return compile__fail(as, arg ? arg->unavailable : UNAVAIL_NOT_IN_SCOPE, failure);
	compile__await(compiler, arg, &early);
	compile__number(compiler, arg->value, failure);
	compile__extend(compiler, arg->format.size * 8, plan_arg__is_signed(arg));
	if (!early.last_jump)
		return;
	asm__jump(as, &done);
	asm__place(as, &early);
	compile__fail(as, expr__why_awaited(arg->value, compiler->probe->binary->arch), failure);
	asm__place(as, &done);
}

static void compile__tally_value(struct compiler *compiler, const struct duty *duty)
{
	struct assembler *as = compiler->as;
	struct failure failure = {};
	struct label done = {};

	compile__duty_number(compiler, duty, &failure);
	asm__op(as, BPF_MOV, R9, R0);
	compile__tally(compiler, duty->number && plan_arg__is_signed(duty->number) ?
					 AMOUNT_SIGNED :
					 AMOUNT_UNSIGNED);
	asm__jump(as, &done);
	asm__place(as, &failure.fault);
	asm__store_imm(as, BPF_DW, FP, SLOT_REASON, UNAVAIL_FAULT);
	asm__place(as, &failure.stated);
	asm__load(as, BPF_DW, R0, FP, SLOT_REASON);
	asm__store(as, BPF_W, FP, CELL(missing), R0);
	compile__tally(compiler, AMOUNT_NONE);
	asm__place(as, &done);
}

void compile__count(struct compiler *compiler, const struct traced_site *site)
{
	const struct summary *summary = compiler->env->job->options.summary;
	struct label unwound_by_reader = {}, done = {};
	struct assembler *as = compiler->as;

	compile__site_number(compiler, site);
	compile__count_at_site(compiler, SITE_STATE(hits));
	if (summary__is_plain(summary))
		return;
	compile__key_id(compiler, site, &unwound_by_reader);
	asm__store(as, BPF_DW, FP, CELL(id), R0);
	asm__store_imm(as, BPF_DW, FP, CELL(end_id), 0);
	compile__site_number(compiler, site);
	asm__store(as, BPF_W, FP, CELL(site), R0);
	if (summary->has_amount)
		compile__tally_value(compiler, site->duty);
	else
		compile__tally(compiler, AMOUNT_NONE);
	if (!unwound_by_reader.last_jump)
		return;
	asm__jump(as, &done);
	asm__place(as, &unwound_by_reader);
	compile__emit(compiler, site, 0);
	asm__place(as, &done);
}
