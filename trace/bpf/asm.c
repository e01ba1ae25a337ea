#include "trace/bpf/asm.h"

static void asm__too_long(struct assembler *as)
{
	as->err =
		as->err ?: error__new(ERR_LIMIT, "a site's values are too much for a BPF program");
}

static void asm__emit(struct assembler *as, int code, int dst, int src, int offset, int32_t imm)
{
	if (offset != (int16_t)offset)
		asm__too_long(as);
	if (!as->unreachable && !as->err)
		as->err = vec__push(&as->insns,
				    (struct bpf_insn){ code, dst, src, (int16_t)offset, imm });
}

void asm__op(struct assembler *as, int op, enum bpf_register dst, enum bpf_register src)
{
	asm__emit(as, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

void asm__op_imm(struct assembler *as, int op, enum bpf_register dst, int32_t imm)
{
	asm__emit(as, BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

static void asm__wide(struct assembler *as, enum bpf_register dst, int meaning, uint64_t value)
{
	asm__emit(as, BPF_LD | BPF_DW, dst, meaning, 0, (int32_t)value);
	asm__emit(as, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void asm__set(struct assembler *as, enum bpf_register dst, uint64_t value)
{
	if ((int64_t)value == (int32_t)value)
		asm__op_imm(as, BPF_MOV, dst, (int32_t)value);
	else
		asm__wide(as, dst, 0, value);
}

void asm__address(struct assembler *as, enum bpf_register dst, enum bpf_register base, int offset)
{
	asm__op(as, BPF_MOV, dst, base);
	asm__op_imm(as, BPF_ADD, dst, offset);
}

void asm__map(struct assembler *as, enum bpf_register dst, int map_fd)
{
	asm__wide(as, dst, BPF_PSEUDO_MAP_FD, (uint32_t)map_fd);
}

void asm__map_value(struct assembler *as, enum bpf_register dst, int map_fd)
{
	asm__wide(as, dst, BPF_PSEUDO_MAP_VALUE, (uint32_t)map_fd);
}

void asm__callback(struct assembler *as, enum bpf_register dst, uint32_t id)
{
	asm__wide(as, dst, BPF_PSEUDO_FUNC, id);
}

/* A record with many long strings is larger than an instruction's offset can span. */
static void asm__reach(struct assembler *as, enum bpf_register *base, int *offset)
{
	if (*offset <= INT16_MAX)
		return;
	asm__address(as, R5, *base, *offset);
	*base = R5;
	*offset = 0;
}

void asm__load(struct assembler *as, int size, enum bpf_register dst, enum bpf_register base,
	       int offset)
{
	asm__reach(as, &base, &offset);
	asm__emit(as, BPF_LDX | BPF_MEM | size, dst, base, offset, 0);
}

void asm__store(struct assembler *as, int size, enum bpf_register base, int offset,
		enum bpf_register src)
{
	asm__reach(as, &base, &offset);
	asm__emit(as, BPF_STX | BPF_MEM | size, base, src, offset, 0);
}

void asm__store_imm(struct assembler *as, int size, enum bpf_register base, int offset, int32_t imm)
{
	asm__reach(as, &base, &offset);
	asm__emit(as, BPF_ST | BPF_MEM | size, base, 0, offset, imm);
}

void asm__atomic(struct assembler *as, int op, enum bpf_register base, int offset,
		 enum bpf_register src)
{
	asm__emit(as, BPF_STX | BPF_ATOMIC | BPF_DW, base, src, offset, op);
}

void asm__increment(struct assembler *as, enum bpf_register base, int offset)
{
	asm__set(as, R1, 1);
	asm__atomic(as, BPF_ADD, base, offset, R1);
}

void asm__call(struct assembler *as, enum bpf_func_id helper)
{
	asm__emit(as, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void asm__exit(struct assembler *as)
{
	asm__return(as, as->result);
}

void asm__return(struct assembler *as, int32_t result)
{
	asm__set(as, R0, result);
	asm__emit(as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	as->unreachable = true;
}

static void asm__emit_jump(struct assembler *as, int code, int dst, int src, int32_t imm,
			   struct label *to)
{
	size_t back = to->last_jump ? as->insns.len + 1 - to->last_jump : 0;

	asm__emit(as, BPF_JMP | code, dst, src, (int)back, imm);
	if (!as->unreachable && !as->err)
		to->last_jump = as->insns.len;
}

void asm__jump_if(struct assembler *as, int test, enum bpf_register left, enum bpf_register right,
		  struct label *to)
{
	asm__emit_jump(as, test | BPF_X, left, right, 0, to);
}

void asm__jump_if_imm(struct assembler *as, int test, enum bpf_register left, int32_t right,
		      struct label *to)
{
	asm__emit_jump(as, test | BPF_K, left, 0, right, to);
}

void asm__jump(struct assembler *as, struct label *to)
{
	asm__emit_jump(as, BPF_JA, 0, 0, 0, to);
	as->unreachable = true;
}

void asm__place(struct assembler *as, struct label *label)
{
	while (label->last_jump) {
		struct bpf_insn *jump = &as->insns.items[label->last_jump - 1];
		size_t distance = as->insns.len - label->last_jump;

		if (distance > INT16_MAX)
			asm__too_long(as);
		label->last_jump = jump->off ? label->last_jump - jump->off : 0;
		jump->off = (int16_t)distance;
		as->unreachable = false;
	}
}

void asm__append(struct assembler *as, const struct assembler *code)
{
	vec__for_each(insn, &code->insns)
		asm__emit(as, insn->code, insn->dst_reg, insn->src_reg, insn->off, insn->imm);
	as->unreachable = true;
}

static size_t asm__function_start(const struct assembler *as, uint32_t id)
{
	vec__for_each(function, &as->functions)
		if (function->id == id)
			return function->start;
	return 0;
}

void asm__link(struct assembler *as,
	       void (*compile)(struct assembler *as, const void *data, uint32_t id),
	       const void *data)
{
	for (size_t i = 0; i < as->insns.len && !as->err; i++) {
		struct bpf_insn insn = as->insns.items[i];

		if (insn.code != (BPF_LD | BPF_DW) || insn.src_reg != BPF_PSEUDO_FUNC)
			continue;
		if (!asm__function_start(as, insn.imm)) {
			as->err = vec__push(&as->functions,
					    (struct linked_function){ insn.imm, as->insns.len });
			as->unreachable = false;
			compile(as, data, insn.imm);
		}
		as->insns.items[i].imm = (int32_t)(asm__function_start(as, insn.imm) - i - 1);
	}
}

struct error *assembler__finish(struct assembler *as)
{
	return TAKE(as->err);
}

void assembler__cleanup(struct assembler *as)
{
	vec__cleanup(&as->insns);
	vec__cleanup(&as->functions);
	error__delete(TAKE(as->err));
}
