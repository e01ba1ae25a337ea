/* Shared by the arm64 files. Other layers go through struct arch. */
#pragma once

#include "arch/arch.h"

#define ARM64_INSN_SIZE 4

enum arm64_dwarf_reg {
	ARM64_X0,
	ARM64_X8 = 8,
	ARM64_X16 = 16,
	ARM64_X19 = 19,
	ARM64_FP = 29,
	ARM64_LR,
	ARM64_SP, /* in an instruction, this number can also stand for zero */
	ARM64_PC,
	ARM64_PSTATE, /* DWARF has no number for it; no variable lives in this one */
};

/* The groups of encodings, as the architecture manual divides them. */
enum arm64_group {
	GROUP_UNALLOCATED,
	GROUP_SCALABLE, /* SVE and SME */
	GROUP_IMMEDIATE,
	GROUP_CONTROL, /* branches, exceptions and system instructions */
	GROUP_MEMORY,
	GROUP_REGISTER,
	GROUP_VECTOR,
};

/* An instruction that the decoder knows by name, because of its flow or a rule about probes. */
enum arm64_form {
	FORM_OTHER,
	FORM_UDF,
	FORM_B,
	FORM_BL,
	FORM_B_COND,
	FORM_BC_COND,
	FORM_CBZ,	     /* and cbnz */
	FORM_TBZ,	     /* and tbnz */
	FORM_COMPARE_BRANCH, /* cb<cond> */
	FORM_BR,
	FORM_BLR,
	FORM_RET,
	FORM_BR_SIGNED, /* these three authenticate their target */
	FORM_BLR_SIGNED,
	FORM_RET_SIGNED,
	FORM_RET_SIGNED_PC, /* retaasppc and its kin */
	FORM_ERET,
	FORM_BRK,
	FORM_EXCEPTION, /* svc, hvc and the like */
	FORM_HINT,
	FORM_MSR,
	FORM_MRS,
	FORM_ADR,
	FORM_ADRP,
	FORM_LOAD_LITERAL,
	FORM_LOAD_VECTOR_LITERAL,
	FORM_PREFETCH_LITERAL,
	FORM_CAS_PAIR,
	FORM_EXCLUSIVE,
	FORM_ORDERED,	  /* ldar, stlr and cas */
	FORM_MEMORY_COPY, /* cpy and set, which come in threes */
};

enum arm64_hint {
	HINT_NOP,
	HINT_XPACLRI = 7,
	HINT_PACIA1716,
	HINT_PACIB1716 = 10,
	HINT_AUTIA1716 = 12,
	HINT_AUTIB1716 = 14,
	HINT_PACIAZ = 24,
	HINT_PACIASP,
	HINT_PACIBZ,
	HINT_PACIBSP,
	HINT_AUTIAZ,
	HINT_AUTIASP,
	HINT_AUTIBZ,
	HINT_AUTIBSP,
	HINT_BTI,
	HINT_BTI_C = 34,
	HINT_BTI_J = 36,
	HINT_BTI_JC = 38,
	HINT_CHKFEAT = 40,
};

static inline uint32_t arm64__field(uint32_t word, unsigned int high, unsigned int low)
{
	return word >> low & ((UINT32_C(2) << (high - low)) - 1);
}

static inline bool arm64__bit(uint32_t word, unsigned int bit)
{
	return word >> bit & 1;
}

static inline int64_t arm64__signed_field(uint32_t word, unsigned int high, unsigned int low)
{
	return sign_extend(arm64__field(word, high, low), high - low + 1);
}

/* The four places for a register's number. */
static inline uint8_t arm64__rd(uint32_t word)
{
	return arm64__field(word, 4, 0);
}

static inline uint8_t arm64__rn(uint32_t word)
{
	return arm64__field(word, 9, 5);
}

static inline uint8_t arm64__ra(uint32_t word)
{
	return arm64__field(word, 14, 10);
}

static inline uint8_t arm64__rm(uint32_t word)
{
	return arm64__field(word, 20, 16);
}

static inline enum arm64_hint arm64__hint(uint32_t word)
{
	return arm64__field(word, 11, 5);
}

/* The bit of a register, in a place where 31 stands for zero. */
static inline uint64_t arm64__data_bit(uint8_t reg)
{
	return reg == ARM64_SP ? 0 : REG_BIT(reg);
}

extern const struct arch arch_arm64;

bool arm64__fetch(struct bytes code, uint32_t *ret);
enum arm64_group arm64__group(uint32_t word);
enum arm64_form arm64__form(uint32_t word);
/* The address that an instruction names relative to itself, or 0. */
struct elf_addr arm64__reference(uint32_t word, struct elf_addr addr);

/* These two read 31 as the stack pointer and as zero. */
struct operand arm64__base_operand(uint8_t reg, uint8_t size);
struct operand arm64__data_operand(uint8_t reg, uint8_t size);
struct operand arm64__memory_operand(uint8_t base, uint64_t offset, uint8_t size);
bool arm64__operation(struct bytes code, struct elf_addr addr, struct operation *ret);
#define ARM64_V0 64
bool arm64__float_effects(struct bytes code, struct elf_addr addr, struct float_effects *ret);
void arm64__memory_operation(uint32_t word, struct elf_addr addr, struct operation *op);

/* Whether Capstone, which arm64__format() needs, can be loaded. */
bool arm64__can_format(void);
bool arm64__format(struct bytes code, struct elf_addr addr, enum asm_syntax syntax,
		   struct insn_text *ret);

/* Fills in what @insn says about probes. */
void arm64__judge(uint32_t word, enum arm64_form form, struct insn *insn);

/* As the option in bits 13 to 15 says: "uxtb" to "sxtx". */
static inline void arm64__extend_index(struct operand *operand, uint32_t word)
{
	operand->index_size = 1 << arm64__field(word, 14, 13);
	operand->is_index_signed = arm64__bit(word, 15);
}
