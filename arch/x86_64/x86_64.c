/* x86-64: registers, the System V calling convention, and where an instruction sends control. */
#include "arch/x86_64/x86_64.h"

#include <elf.h>

#include "lib/path.h"

#define FLAG_CARRY ZYDIS_CPUFLAG_CF
#define FLAG_ZERO ZYDIS_CPUFLAG_ZF
#define FLAGS_LESS (ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)

static const struct arch_reg regs[] = {
	{ "r15", X86_R15, 0 },	{ "r14", X86_R14, 8 },	     { "r13", X86_R13, 16 },
	{ "r12", X86_R12, 24 }, { "bp", X86_BP, 32 },	     { "bx", X86_BX, 40 },
	{ "r11", X86_R11, 48 }, { "r10", X86_R10, 56 },	     { "r9", X86_R9, 64 },
	{ "r8", X86_R8, 72 },	{ "ax", X86_AX, 80 },	     { "cx", X86_CX, 88 },
	{ "dx", X86_DX, 96 },	{ "si", X86_SI, 104 },	     { "di", X86_DI, 112 },
	{ "ip", X86_IP, 128 },	{ "flags", X86_FLAGS, 144 }, { "sp", X86_SP, 152 },
};

static const unsigned int arg_regs[] = { X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9 };

bool x86__decode(struct bytes code, ZydisDecodedInstruction *insn, ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;

	if (!code.size)
		return false;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (operands)
		return ZYAN_SUCCESS(
			ZydisDecoderDecodeFull(&decoder, code.data, code.size, insn, operands));
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, insn));
}

static enum insn_flow flow_of(const ZydisDecodedInstruction *insn)
{
	bool is_direct = insn->raw.imm[0].is_relative;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? FLOW_CALL : FLOW_CALL_INDIRECT;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_TRAP;
	default:
		/* Besides jcc, this finds loop, jrcxz and xbegin. */
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	}
}

/* The number that the stack pointer has in encodings; in r/m it means that a SIB byte follows. */
#define ENCODED_SP 4
#define CALL_SIZE 5

static bool extends_base(const ZydisDecodedInstruction *insn)
{
	switch (insn->encoding) {
	case ZYDIS_INSTRUCTION_ENCODING_VEX:
		return insn->raw.vex.size == 3 && !insn->raw.vex.B;
	case ZYDIS_INSTRUCTION_ENCODING_EVEX:
		return !insn->raw.evex.B;
	default:
		return insn->attributes & ZYDIS_ATTRIB_HAS_REX && insn->raw.rex.B;
	}
}

static bool addresses_stack(const ZydisDecodedInstruction *insn)
{
	return insn->attributes & ZYDIS_ATTRIB_HAS_SIB && insn->raw.sib.base == ENCODED_SP &&
	       !extends_base(insn);
}

static bool copies_sp(const ZydisDecodedInstruction *insn)
{
	if (insn->mnemonic != ZYDIS_MNEMONIC_MOV || insn->raw.modrm.mod != 3)
		return insn->mnemonic == ZYDIS_MNEMONIC_LEA && addresses_stack(insn);
	return insn->opcode == 0x89 ? insn->raw.modrm.reg == ENCODED_SP && !insn->raw.rex.R :
				      insn->raw.modrm.rm == ENCODED_SP && !extends_base(insn);
}

/* Scalar code also copies, clears and masks whole vector registers. */
static bool is_packed(const ZydisDecodedInstruction *insn)
{
	const char *name = ZydisMnemonicGetString(insn->mnemonic);

	if (insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT || !name)
		return false;
	name += *name == 'v';
	if (starts_with(name, "mov"))
		return insn->raw.modrm.mod != 3 &&
		       (starts_with(name, "movdq") || starts_with(name, "movup") ||
			starts_with(name, "movap"));
	if (*name == 'p')
		return strcmp(name, "pxor") != 0 && !starts_with(name, "pop") &&
		       !starts_with(name, "pre") && !starts_with(name, "push") &&
		       strcmp(name, "pdep") != 0 && strcmp(name, "pext") != 0;
	return (ends_with(name, "ps") || ends_with(name, "pd")) && !strstr(name, "or") &&
	       !starts_with(name, "and");
}

static bool decode(struct bytes code, struct elf_addr addr, struct insn *ret)
{
	ZydisDecodedInstruction insn;

	if (!x86__decode(code, &insn, NULL))
		return false;
	*ret = (struct insn){
		.addr = addr,
		.size = insn.length,
		.flow = flow_of(&insn),
		.kprobe = x86__kprobe_refusal(&insn),
		.uprobe = x86__uprobe_refusal(&insn),
		.is_nop = insn.mnemonic == ZYDIS_MNEMONIC_NOP,
		.is_landing = insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
		.is_breakpoint = insn.mnemonic == ZYDIS_MNEMONIC_INT3,
		.may_become_call = insn.mnemonic == ZYDIS_MNEMONIC_NOP && insn.length == CALL_SIZE,
		.reaches_below_sp = addresses_stack(&insn) && insn.raw.disp.value < 0,
		.copies_sp = copies_sp(&insn),
		.is_packed = is_packed(&insn),
	};
	if (insn.raw.imm[0].is_relative)
		ret->target.v = addr.v + insn.length + insn.raw.imm[0].value.u;
	return true;
}

struct branch_test x86__condition(uint8_t opcode)
{
	/* By bits 1 to 3 of the opcode; bit 0 negates. */
	static const struct branch_test tests[] = {
		{ .any = ZYDIS_CPUFLAG_OF }, { .any = FLAG_CARRY },
		{ .any = FLAG_ZERO },	     { .any = FLAG_CARRY | FLAG_ZERO },
		{ .any = ZYDIS_CPUFLAG_SF }, { .any = ZYDIS_CPUFLAG_PF },
		{ .odd = FLAGS_LESS },	     { .any = FLAG_ZERO, .odd = FLAGS_LESS },
	};
	struct branch_test test = tests[(opcode >> 1) & 7];

	test.reg = X86_FLAGS;
	test.negated = opcode & 1;
	return test;
}

static bool branch_test(struct bytes code, struct branch_test *ret)
{
	ZydisDecodedInstruction insn;

	if (!x86__decode(code, &insn, NULL) || flow_of(&insn) != FLOW_BRANCH)
		return false;
	if (insn.mnemonic == ZYDIS_MNEMONIC_JRCXZ || insn.mnemonic == ZYDIS_MNEMONIC_JECXZ) {
		*ret = (struct branch_test){
			.reg = X86_CX,
			.any = insn.address_width == 64 ? UINT64_MAX : UINT32_MAX,
			.negated = true,
		};
		return true;
	}
	if (insn.opcode < 0x70 || insn.opcode > 0x8f)
		return false;
	*ret = x86__condition(insn.opcode);
	return true;
}

static struct elf_addr plt_slot(struct bytes stub, struct elf_addr addr)
{
	struct operation op;
	struct insn insn;

	/* The jump may follow an endbr64 and, from mold, a load of the stub's number. */
	while (decode(stub, addr, &insn) && insn.flow == FLOW_NEXT) {
		stub = bytes__from(stub, insn.size);
		addr.v += insn.size;
	}
	if (x86__operation(stub, addr, &op) && op.kind == OPERATION_GO_TO &&
	    operand__is_fixed_memory(&op.left))
		return (struct elf_addr){ op.left.value };
	return (struct elf_addr){};
}

static const unsigned int go_regs[] = { X86_AX, X86_BX, X86_CX,	 X86_DI, X86_SI,
					X86_R8, X86_R9, X86_R10, X86_R11 };

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.relative_relocation = R_X86_64_RELATIVE,
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.regs = regs,
	.nr_regs = ARRAY_SIZE(regs),
	.sp = X86_SP,
	.fp = X86_BP,
	.pc = X86_IP,
	.flags = X86_FLAGS,
	.return_reg = X86_AX,
	.second_return_reg = X86_DX,
	.result_address_reg = X86_AX,
	.go_regs = go_regs,
	.nr_go_regs = ARRAY_SIZE(go_regs),
	.nr_go_vector_regs = 15,
	.arg_regs = arg_regs,
	.nr_arg_regs = ARRAY_SIZE(arg_regs),
	.callee_saved = REG_BIT(X86_BX) | REG_BIT(X86_BP) | REG_BIT(X86_SP) | REG_BIT(X86_R12) |
			REG_BIT(X86_R13) | REG_BIT(X86_R14) | REG_BIT(X86_R15),
	.entry_cfa_offset = 8,
	.insn_alignment = 1,
	.decode = decode,
	.operation = x86__operation,
	.float_effects = x86__float_effects,
	.first_vector_reg = X86_XMM0,
	.nr_vector_regs = 16,
	.branch_test = branch_test,
	.selection = x86__selection,
	.flag_bits = { FLAG_ZERO, ZYDIS_CPUFLAG_SF, FLAG_CARRY, ZYDIS_CPUFLAG_OF, true },
	.format = x86__format,
	.plt_slot = plt_slot,
};
