#include "trace/bpf/record.h"

#include "trace/bpf/capture.h"

#define FIELD(name) ((int)offsetof(struct bpf_record, name))
#define HAS_FACT(facts, kind) ((facts)&1u << (kind))

size_t bpf_record__size(const struct traced_site *site, size_t string_size)
{
	size_t size = bpf_record__first_slot(site);

	array__for_each(capture, site->captures, site->nr_captures)
		size += bpf_record__slot_size(capture, string_size);
	return size + (site->has_stack_frames ? sizeof(struct bpf_stack) : 0);
}

void compile__count_in_control(struct assembler *as, const struct bpf_env *env, int counter)
{
	asm__map_value(as, R0, env->control_fd);
	asm__increment(as, R0, counter);
}

void compile__site_number(const struct compiler *compiler, const struct traced_site *site)
{
	asm__load(compiler->as, BPF_W, R0, FP, SLOT_SITE);
	if (site->number != compiler->first_site)
		asm__op_imm(compiler->as, BPF_ADD, R0,
			    (int32_t)(site->number - compiler->first_site));
}

/* The timestamp is taken after the record's place in the ring, so the two nearly always agree. */
static void compile__header(const struct compiler *compiler, const struct traced_site *site,
			    unsigned int facts, int string_size)
{
	struct assembler *as = compiler->as;

	if (facts == ALL_FACTS) {
		asm__call(as, BPF_FUNC_ktime_get_ns);
		asm__store(as, BPF_DW, RECORD, FIELD(time_ns), R0);
	}
	if (HAS_FACT(facts, KEY_TID)) {
		asm__load(as, BPF_W, R0, FP, SLOT_IDS);
		asm__store(as, BPF_W, RECORD, FIELD(tid), R0);
	}
	if (HAS_FACT(facts, KEY_PID)) {
		asm__load(as, BPF_W, R0, FP, SLOT_IDS + (int)sizeof(uint32_t));
		asm__store(as, BPF_W, RECORD, FIELD(pid), R0);
	}
	compile__site_number(compiler, site);
	asm__store(as, BPF_W, RECORD, FIELD(site), R0);
	if (HAS_FACT(facts, KEY_CPU)) {
		asm__call(as, BPF_FUNC_get_smp_processor_id);
		asm__store(as, BPF_H, RECORD, FIELD(cpu), R0);
	}
	asm__store_imm(as, BPF_H, RECORD, FIELD(string_size), string_size);
	if (HAS_FACT(facts, KEY_COMM)) {
		asm__address(as, R1, RECORD, FIELD(comm));
		asm__set(as, R2, COMM_SIZE);
		asm__call(as, BPF_FUNC_get_current_comm);
	}
}

static void compile__kernel_stack(struct assembler *as, int slot)
{
	asm__op(as, BPF_MOV, R1, CONTEXT);
	asm__address(as, R2, RECORD, slot + (int)offsetof(struct bpf_stack, frames));
	asm__set(as, R3, MAX_FRAMES * sizeof(uint64_t));
	asm__set(as, R4, 0);
	asm__call(as, BPF_FUNC_get_stack);
	asm__store(as, BPF_DW, RECORD, slot, R0);
}

void compile__fill(struct compiler *compiler, const struct traced_site *site, unsigned int facts,
		   int string_size, struct label *too_long)
{
	size_t slot = bpf_record__first_slot(site);

	compile__header(compiler, site, facts, string_size);
	for (size_t i = 0; i < site->nr_captures; i++) {
		compile__capture(compiler, &site->captures[i], FIELD(statuses) + (int)i, (int)slot,
				 string_size, too_long);
		slot += bpf_record__slot_size(&site->captures[i], string_size);
	}
	if (site->has_stack_frames && site->probe->binary->kind != DSO_USER)
		compile__kernel_stack(compiler->as, (int)slot);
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
			    int string_size, size_t extra_size, struct label *done)
{
	size_t size = bpf_record__size(site, string_size);
	struct label full = {}, too_long = {};
	struct assembler *as = compiler->as;

	asm__map(as, R1, compiler->env->ring_fd);
	asm__set(as, R2, size + extra_size);
	asm__set(as, R3, 0);
	asm__call(as, BPF_FUNC_ringbuf_reserve);
	asm__jump_if_imm(as, BPF_JEQ, R0, 0, &full);
	asm__op(as, BPF_MOV, RECORD, R0);
	compile__fill(compiler, site, ALL_FACTS, string_size,
		      string_size == SHORT_STRING_SIZE ? &too_long : NULL);
	if (extra_size) {
		asm__address(as, R1, RECORD, (int)size);
		asm__set(as, R2, extra_size);
		compile__peek(compiler, R3);
		asm__call(as, BPF_FUNC_probe_read_kernel);
	}
	end_record(as, BPF_FUNC_ringbuf_submit);
	asm__jump(as, done);

	asm__place(as, &full);
	compile__count_in_control(as, compiler->env, CONTROL(lost));
	asm__jump(as, done);
	asm__place(as, &too_long);
	end_record(as, BPF_FUNC_ringbuf_discard);
}

void compile__emit(struct compiler *compiler, const struct traced_site *site, size_t extra_size)
{
	struct label done = {};

	compile__record(compiler, site, SHORT_STRING_SIZE, extra_size, &done);
	compile__record(compiler, site, LONG_STRING_SIZE, extra_size, &done);
	asm__place(compiler->as, &done);
}

/* @value starts zeroed. */
static void decode_capture(const struct capture *capture, uint8_t status, struct bytes slot,
			   struct hit_value *value)
{
	value->unavailable = status;
	value->data = slot;
	if (status) {
		value->data.size = 0;
	} else if (capture->kind == CAPTURE_COUNTED) {
		uint64_t len = hit_value__number(value), room = slot.size - sizeof(len);

		value->data = (struct bytes){ slot.data + sizeof(len), MIN(len, room) };
		value->truncated = len > room;
	} else if (capture->kind == CAPTURE_STRING || capture->kind == CAPTURE_PATH) {
		value->data.size = strnlen((const char *)slot.data, slot.size);
		value->truncated = value->data.size + 1 >= slot.size;
	}
}

struct error *bpf_record__decode(const struct bpf_record *record, const struct traced_site *site,
				 struct arena *scratch, struct hit *hit, struct hit_value **ret)
{
	struct bytes bytes = { (const uint8_t *)record,
			       bpf_record__size(site, record->string_size) };
	struct reader slots = reader__at(bytes, bpf_record__first_slot(site));

	*hit = (struct hit){ .time_ns = record->time_ns,
			     .pid = (pid_t)record->pid,
			     .tid = (pid_t)record->tid,
			     .cpu = record->cpu };
	TRY_ALLOC(*ret = arena__array(scratch, struct hit_value, site->nr_captures));
	memcpy(hit->comm, record->comm, COMM_SIZE - 1);
	for (size_t i = 0; i < site->nr_captures; i++) {
		size_t size = bpf_record__slot_size(&site->captures[i], record->string_size);

		decode_capture(&site->captures[i], record->statuses[i], reader__bytes(&slots, size),
			       &(*ret)[i]);
	}
	if (site->has_stack_frames)
		hit->stack.frames = reader__bytes(&slots, reader__uint(&slots, sizeof(uint64_t)));
	hit->stack.is_full = hit->stack.frames.size == MAX_FRAMES * sizeof(uint64_t);
	return NULL;
}

struct error *bpf_record__decode_kept(const struct bpf_record *record, struct trace_job *job,
				      struct hit *ret)
{
	const struct traced_site *site = job->layout.sites[record->site].kept;
	struct hit_value *results;

	TRY(bpf_record__decode(record, site, &job->scratch, ret, &results));
	return traced_site__assemble(site, results, &job->scratch, ret);
}
