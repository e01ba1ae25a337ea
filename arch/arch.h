/* Registers, calling conventions and instructions. Registers go by their DWARF numbers. */
#pragma once

#include "arch/refusal.h"
#include "lib/address.h"
#include "lib/reader.h"

/* Where control goes after an instruction. */
enum insn_flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH, /* to the target, or to the next instruction */
	FLOW_JUMP_INDIRECT,
	FLOW_CALL,
	FLOW_CALL_INDIRECT,
	FLOW_RETURN,
	FLOW_TRAP,
};

/* An exclusive store fails if anything, such as a probe, has trapped since the exclusive load. */
enum insn_atomic {
	ATOMIC_NONE,
	ATOMIC_LOAD_EXCLUSIVE,
	ATOMIC_STORE_EXCLUSIVE,
	/* Instructions with similar encodings, which the kernel takes for those two. */
	ATOMIC_LIKE_LOAD,
	ATOMIC_LIKE_STORE,
};

struct insn {
	struct elf_addr addr;
	struct elf_addr target; /* of a direct jump, branch or call; with FLOW_NEXT, of a veneer */
	uint32_t block;		/* in a flow graph, the index of its block */
	uint8_t size;
	enum insn_flow flow : 8;
	enum refusal kprobe : 8; /* judged by the instruction alone */
	enum refusal uprobe : 8;
	bool is_nop : 1;
	bool is_landing : 1;	  /* endbr64, bti */
	bool is_breakpoint : 1;	  /* a trap that is also used as filler: int3 */
	bool loads_literal : 1;	  /* from among the code */
	bool may_become_call : 1; /* under a uprobe */
	bool is_packed : 1;	  /* it moves or computes several numbers at once */
	bool reaches_below_sp : 1;
	bool copies_sp : 1; /* into another register, perhaps with an offset */
	enum insn_atomic atomic : 3;
};

static inline bool insn__is_call(const struct insn *insn)
{
	return insn->flow == FLOW_CALL || insn->flow == FLOW_CALL_INDIRECT;
}

/* Those of a call include all that the callee may do. */
struct insn_effects {
	uint64_t regs_written; /* a bit for each register */
	uint64_t regs_read;
	bool writes_memory;
	bool is_narrow; /* it writes no more than 32 bits of a general register */
	/* A push, or a plain store to base + offset, where base is taken before the instruction. */
	struct {
		bool known;
		bool from_reg; /* it copies the low bytes of @reg */
		bool is_pair;  /* @reg fills the first half, and @second_reg the other */
		unsigned int base, reg, second_reg;
		uint32_t size;
		int64_t offset;
	} store;
};

#define REG_BIT(reg) (UINT64_C(1) << (reg))
#define NO_REG 0xff
#define MAX_PROBED_REGS 34 /* the greatest arch.nr_regs */

enum operand_kind {
	OPERAND_UNKNOWN,
	OPERAND_REG,
	OPERAND_CONST,
	OPERAND_MEMORY, /* at reg + index * scale + value; the program counter is folded in */
};

struct operand {
	enum operand_kind kind;
	uint8_t size; /* in bytes */
	uint8_t reg, index, scale;
	uint8_t index_size; /* if not 0, only so many bytes of the index count */
	bool is_index_signed;
	uint64_t value;
};

static inline bool operand__is_fixed_memory(const struct operand *operand)
{
	return operand->kind == OPERAND_MEMORY && operand->reg == NO_REG &&
	       operand->index == NO_REG;
}

/* As much of an instruction's meaning as it takes to follow addresses and whole numbers. */
enum operation_kind {
	OPERATION_OTHER,
	OPERATION_MOVE,	       /* result = left, extended with zeros */
	OPERATION_MOVE_SIGNED, /* result = left, extended with its sign */
	OPERATION_ADDRESS,     /* result = the address of left */
	OPERATION_PAGE,	       /* result = left, an address that lacks its low bits as yet */
	OPERATION_ADD,	       /* result = left + right */
	OPERATION_SUBTRACT,    /* also compares */
	OPERATION_AND,
	OPERATION_OR,
	OPERATION_XOR,
	OPERATION_MULTIPLY,
	OPERATION_SHIFT_LEFT,
	OPERATION_SHIFT_RIGHT,
	OPERATION_SHIFT_RIGHT_SIGNED,
	OPERATION_COMPARE, /* left with right */
	OPERATION_TEST,	   /* compares left & right with 0 */
	OPERATION_GO_TO,   /* an indirect jump or call to left */
	/* Branches on the last comparison, taken as unsigned. */
	OPERATION_IF_ABOVE,
	OPERATION_IF_NOT_ABOVE,
	OPERATION_IF_BELOW,
	OPERATION_IF_NOT_BELOW,
};

struct operation {
	enum operation_kind kind;
	struct operand result, left, right;
	struct insn_effects effects;
};

/*
 * A conditional branch is taken when the register has any bit of @any set, or an odd number of the
 * bits of @odd; or, if negated, when neither holds. For @any, the bits of @flipped count if clear.
 */
struct branch_test {
	unsigned int reg;
	uint64_t any;
	uint64_t flipped;
	uint64_t odd;
	bool negated;
};

static inline bool branch_test__holds(const struct branch_test *test, uint64_t reg)
{
	return ((reg ^ test->flipped) & test->any || __builtin_parityll(reg & test->odd)) !=
	       test->negated;
}

/* A choice without a branch. A conditional comparison chooses the flags: the new or the old. */
struct selection {
	struct branch_test test;
	struct operand result, then, otherwise;
};

/* Where the flags register tells the outcome of a comparison. */
struct flag_bits {
	uint64_t zero, negative, carry, overflow;
	bool carry_is_borrow;
};

/* What an instruction does to vector registers. A call is taken to overwrite them all. */
struct float_effects {
	uint64_t written; /* a bit for each, counted from arch.first_vector_reg */
	/*
	 * If it copies the low bytes of one to or from somewhere, as they are. Else
	 * OPERAND_UNKNOWN.
	 */
	struct operand to, from;
};

/* Matters only where an architecture has two. */
enum asm_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

/* An instruction for people. Addresses in it are absolute, as "0x1f". */
struct insn_text {
	char mnemonic[48];	   /* with any prefixes */
	char operands[160];	   /* the target of a direct jump, branch or call comes last */
	struct elf_addr reference; /* what an operand names relative to the program counter, or 0 */
	uint64_t constant;	   /* a 64-bit immediate, which may be an address; or 0 */
};

struct arch_reg {
	const char *name; /* as tracefs spells it, without the % */
	unsigned int number;
	unsigned int pt_regs_offset;
};

struct arch {
	const char *name; /* "x86_64" */
	unsigned int elf_machine;
	unsigned int relative_relocation, ifunc_relocation;
	const struct arch_reg *regs; /* those that a probe can read */
	size_t nr_regs;
	unsigned int sp, fp, pc, flags, return_reg;
	unsigned int link_reg; /* in which a call leaves its return address; 0 if it pushes that */
	const unsigned int *arg_regs;
	size_t nr_arg_regs;
	unsigned int first_vector_reg, nr_vector_regs;
	unsigned int second_return_reg;
	unsigned int result_address_reg; /* for a result in memory; if not @return_reg, on entry */
	const unsigned int *go_regs;	 /* for Go's arguments, and again for its results */
	size_t nr_go_regs, nr_go_vector_regs;
	uint64_t callee_saved;	       /* a bit for each register */
	unsigned int entry_cfa_offset; /* CFA - sp at a function's first instruction */
	unsigned int insn_alignment;
	struct flag_bits flag_bits;
	bool signs_return_addresses; /* may do so: pointer authentication */

	/* @code starts at @addr. These fail on bytes that are no instruction. */
	bool (*decode)(struct bytes code, struct elf_addr addr, struct insn *ret);
	bool (*operation)(struct bytes code, struct elf_addr addr, struct operation *ret);
	bool (*float_effects)(struct bytes code, struct elf_addr addr, struct float_effects *ret);
	bool (*branch_test)(struct bytes code, struct branch_test *ret);
	bool (*selection)(struct bytes code, struct elf_addr addr, struct selection *ret);
	bool (*format)(struct bytes code, struct elf_addr addr, enum asm_syntax syntax,
		       struct insn_text *ret);
	/* The GOT slot that a PLT stub jumps through, or 0. */
	struct elf_addr (*plt_slot)(struct bytes stub, struct elf_addr addr);
};

/* NULL past the last. */
const struct arch *arch__by_index(size_t index);
/* NULL if not supported. */
const struct arch *arch__by_machine(unsigned int elf_machine);
const struct arch *arch__by_name(const char *name);
/* NULL for a register that no probe can read, such as a vector register. */
const struct arch_reg *arch__reg(const struct arch *arch, unsigned int number);
const struct arch_reg *arch__reg_by_name(const struct arch *arch, const char *name);
