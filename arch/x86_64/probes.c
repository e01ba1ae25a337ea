/*
 * The x86-64 instructions on which Linux rejects a probe, or goes wrong under one.
 *
 * The kernel picks its treatment by the first opcode byte. Behind a VEX or EVEX prefix, that byte
 * means something else, so a vector instruction is handled as the one-byte instruction with the
 * same number: `vpor` (eb) as a short jump, for example.
 */
#include "arch/x86_64/x86_64.h"

static bool is_vector(const ZydisDecodedInstruction *insn)
{
	return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
	       insn->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
}

static uint8_t first_opcode_byte(const ZydisDecodedInstruction *insn)
{
	return is_vector(insn) || insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? insn->opcode :
										 0x0f;
}

static bool has_prefix(const ZydisDecodedInstruction *insn, uint8_t value)
{
	array__for_each(prefix, insn->raw.prefixes, insn->raw.prefix_count) {
		if (prefix->value == value)
			return true;
	}
	return false;
}

/* A load of %ss holds back the trap that ends a single step. */
static bool loads_stack_segment(const ZydisDecodedInstruction *insn)
{
	return first_opcode_byte(insn) == 0x8e && insn->raw.modrm.reg == 2;
}

/* The kernel's decoder knows neither of these AMD encodings, and gets their lengths wrong. */
static bool is_foreign(const ZydisDecodedInstruction *insn)
{
	return insn->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
	       insn->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW;
}

enum refusal x86__kprobe_refusal(const ZydisDecodedInstruction *insn)
{
	bool is_register = insn->raw.modrm.mod == 3;
	uint8_t group = insn->raw.modrm.reg;

	if (insn->mnemonic == ZYDIS_MNEMONIC_UD0 || insn->mnemonic == ZYDIS_MNEMONIC_UD1 ||
	    insn->mnemonic == ZYDIS_MNEMONIC_UD2)
		return REFUSAL_BUG;
	if (loads_stack_segment(insn) || is_foreign(insn))
		return REFUSAL_INSN_REJECTED;
	switch (first_opcode_byte(insn)) {
	case 0xcc ... 0xcf: /* software interrupts, iret */
	case 0xf1:
	case 0x9a: /* far call and jump */
	case 0xea:
		return REFUSAL_INSN_REJECTED;
	case 0x0f: /* vmcall and its group */
		return !is_vector(insn) && insn->opcode_map == ZYDIS_OPCODE_MAP_0F &&
				       insn->opcode == 0x01 && group == 0 && is_register ?
			       REFUSAL_INSN_REJECTED :
			       REFUSAL_NONE;
	case 0xff: /* of the indirect calls and jumps, only near ones through a register work */
		return group >= 2 && group <= 5 && (!is_register || insn->address_width != 64) ?
			       REFUSAL_INSN_REJECTED :
			       REFUSAL_NONE;
	case 0x70 ... 0x7f: /* emulated: branches, calls, returns and changes to the flags */
	case 0x9c ... 0x9d:
	case 0xc2 ... 0xc3:
	case 0xca ... 0xcb:
	case 0xe0 ... 0xe3:
	case 0xe8 ... 0xe9:
	case 0xeb:
	case 0xfa ... 0xfb:
		return is_vector(insn) ? REFUSAL_INSN_HARMFUL : REFUSAL_NONE;
	default:
		return REFUSAL_NONE;
	}
}

static bool uprobe_rejects_opcode(uint8_t opcode)
{
	switch (opcode) {
	case 0x06 ... 0x07: /* not valid in 64-bit mode */
	case 0x0e:
	case 0x16 ... 0x17:
	case 0x1e ... 0x1f:
	case 0x27:
	case 0x2f:
	case 0x37:
	case 0x3f:
	case 0x60 ... 0x62:
	case 0x82:
	case 0x9a:
	case 0xd4 ... 0xd6:
	case 0xea:
	case 0x6c ... 0x6f: /* port I/O */
	case 0xe4 ... 0xe7:
	case 0xec ... 0xef:
	case 0xcc ... 0xcf: /* software interrupts, iret */
	case 0xf1:
	case 0xf4: /* hlt, cli, sti */
	case 0xfa ... 0xfb:
		return true;
	default:
		return false;
	}
}

static bool uprobe_rejects_prefix(const ZydisDecodedInstruction *insn)
{
	array__for_each(prefix, insn->raw.prefixes, insn->raw.prefix_count) {
		switch (prefix->value) {
		case 0xf0: /* lock */
		case 0x26: /* segments other than %fs and %gs */
		case 0x2e:
		case 0x36:
		case 0x3e:
			return true;
		case 0x66:
			if (insn->raw.imm[0].is_relative)
				return true;
			break;
		default:
			break;
		}
	}
	return false;
}

enum refusal x86__uprobe_refusal(const ZydisDecodedInstruction *insn)
{
	uint8_t opcode = first_opcode_byte(insn);

	if (uprobe_rejects_prefix(insn) || uprobe_rejects_opcode(opcode) ||
	    loads_stack_segment(insn))
		return REFUSAL_INSN_REJECTED;
	/* Each of these would carry the trap flag of the single step away with it. */
	if (insn->mnemonic == ZYDIS_MNEMONIC_SYSCALL || insn->mnemonic == ZYDIS_MNEMONIC_SYSENTER ||
	    insn->mnemonic == ZYDIS_MNEMONIC_PUSHF || insn->mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
		return REFUSAL_INSN_HARMFUL;
	if (is_foreign(insn))
		return REFUSAL_INSN_HARMFUL;
	switch (opcode) {
	case 0x90: /* skipped as a nop, which `xchg %rax,%r8` is not */
		return insn->mnemonic == ZYDIS_MNEMONIC_NOP ||
				       insn->mnemonic == ZYDIS_MNEMONIC_PAUSE ?
			       REFUSAL_NONE :
			       REFUSAL_INSN_HARMFUL;
	case 0x70 ... 0x7f: /* emulated as branches */
	case 0xe8 ... 0xe9:
	case 0xeb:
	case 0xc2 ... 0xc3: /* taken for returns, and left running in the kernel's copy */
	case 0xca ... 0xcb:
	case 0x9d: /* taken for popf, and left with the trap flag set */
		return is_vector(insn) ? REFUSAL_INSN_HARMFUL : REFUSAL_NONE;
	case 0xa4 ... 0xa7: /* a single step ends after one round of a string instruction */
	case 0xaa ... 0xaf:
		return has_prefix(insn, 0xf2) || has_prefix(insn, 0xf3) ? REFUSAL_INSN_REPEATS :
									  REFUSAL_NONE;
	default:
		return REFUSAL_NONE;
	}
}
