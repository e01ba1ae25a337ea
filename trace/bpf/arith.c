#include "trace/bpf/arith.h"

/* Negates @value where @sign is all ones, and leaves it where @sign is 0. */
static void apply_sign(struct assembler *as, enum bpf_register value, enum bpf_register sign)
{
	asm__op(as, BPF_XOR, value, sign);
	asm__op(as, BPF_SUB, value, sign);
}

/* Before Linux 6.6, BPF divides only unsigned numbers. */
static void emit_signed_division(struct assembler *as, int op)
{
	asm__op(as, BPF_MOV, R2, R0);
	asm__op_imm(as, BPF_ARSH, R2, 63);
	asm__op(as, BPF_MOV, R3, R1);
	asm__op_imm(as, BPF_ARSH, R3, 63);
	apply_sign(as, R0, R2);
	apply_sign(as, R1, R3);
	asm__op(as, op, R0, R1);
	if (op == BPF_DIV)
		asm__op(as, BPF_XOR, R2, R3);
	apply_sign(as, R0, R2);
}

static void emit_comparison(struct assembler *as, int test)
{
	struct label done = {};

	asm__op(as, BPF_MOV, R2, R0);
	asm__set(as, R0, 1);
	asm__jump_if(as, test, R2, R1, &done);
	asm__set(as, R0, 0);
	asm__place(as, &done);
}

void asm__arith(struct assembler *as, enum arith_op op)
{
	static const int codes[] = {
		[OP_ADD] = BPF_ADD,  [OP_SUB] = BPF_SUB,  [OP_MUL] = BPF_MUL,  [OP_SDIV] = BPF_DIV,
		[OP_UDIV] = BPF_DIV, [OP_SMOD] = BPF_MOD, [OP_UMOD] = BPF_MOD, [OP_AND] = BPF_AND,
		[OP_OR] = BPF_OR,    [OP_XOR] = BPF_XOR,  [OP_SHL] = BPF_LSH,  [OP_SHR] = BPF_RSH,
		[OP_SAR] = BPF_ARSH, [OP_EQ] = BPF_JEQ,	  [OP_NE] = BPF_JNE,   [OP_SLT] = BPF_JSLT,
		[OP_SLE] = BPF_JSLE, [OP_ULT] = BPF_JLT,  [OP_ULE] = BPF_JLE,
	};

	switch (op) {
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
		asm__op_imm(as, BPF_AND, R1, 63);
		FALLTHROUGH;
	case OP_ADD:
	case OP_SUB:
	case OP_MUL:
	case OP_UDIV:
	case OP_UMOD:
	case OP_AND:
	case OP_OR:
	case OP_XOR:
		asm__op(as, codes[op], R0, R1);
		break;
	case OP_SDIV:
	case OP_SMOD:
		emit_signed_division(as, codes[op]);
		break;
	case OP_EQ:
	case OP_NE:
	case OP_SLT:
	case OP_SLE:
	case OP_ULT:
	case OP_ULE:
		emit_comparison(as, codes[op]);
		break;
	}
}
