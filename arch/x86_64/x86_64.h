/* Shared by the x86-64 files. Other layers go through struct arch. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

enum x86_reg {
	X86_AX,
	X86_DX,
	X86_CX,
	X86_BX,
	X86_SI,
	X86_DI,
	X86_BP,
	X86_SP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	X86_IP,
	X86_XMM0,
	X86_FLAGS = 49,
};

extern const struct arch arch_x86_64;

/* Without @operands (ZYDIS_MAX_OPERAND_COUNT of them), decodes in the faster minimal mode. */
bool x86__decode(struct bytes code, ZydisDecodedInstruction *insn, ZydisDecodedOperand *operands);

bool x86__operation(struct bytes code, struct elf_addr addr, struct operation *ret);
/* That of a jcc, a cmov or a setcc. */
struct branch_test x86__condition(uint8_t opcode);
bool x86__selection(struct bytes code, struct elf_addr addr, struct selection *ret);
bool x86__float_effects(struct bytes code, struct elf_addr addr, struct float_effects *ret);
/* Writes the mnemonic to @out, unless it is false: then Zydis has the usual one. */
bool x86__spell(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
		enum asm_syntax syntax, char *out, size_t size);
bool x86__format(struct bytes code, struct elf_addr addr, enum asm_syntax syntax,
		 struct insn_text *ret);

enum refusal x86__kprobe_refusal(const ZydisDecodedInstruction *insn);
enum refusal x86__uprobe_refusal(const ZydisDecodedInstruction *insn);
