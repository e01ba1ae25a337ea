/* What an x86-64 instruction computes and overwrites. */
#include "arch/x86_64/x86_64.h"

#define NR_XMM 16

static uint8_t dwarf_number(ZydisRegister reg)
{
	static const uint8_t general[] = {
		X86_AX, X86_CX, X86_DX,	 X86_BX,  X86_SP,  X86_BP,  X86_SI,  X86_DI,
		X86_R8, X86_R9, X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15,
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
		return general[whole - ZYDIS_REGISTER_RAX];
	if (whole >= ZYDIS_REGISTER_ZMM0 && whole < ZYDIS_REGISTER_ZMM0 + NR_XMM)
		return X86_XMM0 + (whole - ZYDIS_REGISTER_ZMM0);
	if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_FLAGS)
		return X86_FLAGS;
	return NO_REG;
}

static struct operand register_operand(uint8_t reg, uint8_t size)
{
	return (struct operand){ .kind = OPERAND_REG, .size = size, .reg = reg };
}

static struct operand constant_operand(uint64_t value)
{
	return (struct operand){ .kind = OPERAND_CONST, .size = 8, .value = value };
}

static struct operand memory_operand(const ZydisDecodedOperand *from, uint64_t next_insn)
{
	struct operand operand = {
		.kind = OPERAND_MEMORY,
		.size = from->size / 8 <= UINT8_MAX ? from->size / 8 : 0,
		.reg = dwarf_number(from->mem.base),
		.index = dwarf_number(from->mem.index),
		.scale = from->mem.scale,
		.value = from->mem.disp.value,
	};

	if (from->mem.segment == ZYDIS_REGISTER_FS || from->mem.segment == ZYDIS_REGISTER_GS ||
	    from->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
		return (struct operand){};
	if (from->mem.base == ZYDIS_REGISTER_RIP)
		operand.value += next_insn;
	return operand;
}

static struct operand operand_of(const ZydisDecodedOperand *from, uint64_t next_insn)
{
	switch (from->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		/* %ah and its kin are not the low bits of their register. */
		if (dwarf_number(from->reg.value) > X86_R15 ||
		    (from->reg.value >= ZYDIS_REGISTER_AH && from->reg.value <= ZYDIS_REGISTER_BH))
			return (struct operand){};
		return register_operand(dwarf_number(from->reg.value), from->size / 8);
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return constant_operand(from->imm.value.u);
	case ZYDIS_OPERAND_TYPE_MEMORY:
		return memory_operand(from, next_insn);
	default:
		return (struct operand){};
	}
}

static uint64_t bit_of(ZydisRegister reg)
{
	uint8_t number = dwarf_number(reg);

	return number == NO_REG ? 0 : REG_BIT(number);
}

static void add_access(struct insn_effects *effects, const ZydisDecodedOperand *operand)
{
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		effects->writes_memory |= is_written;
		effects->regs_read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
	} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		if (is_written)
			effects->regs_written |= bit_of(operand->reg.value);
		effects->is_narrow |= is_written && dwarf_number(operand->reg.value) <= X86_R15 &&
				      operand->size <= 32;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			effects->regs_read |= bit_of(operand->reg.value);
	}
}

static void describe_store(struct insn_effects *effects, const ZydisDecodedInstruction *insn,
			   const ZydisDecodedOperand *operands)
{
	struct operand place = operand_of(&operands[0], 0), source = {};

	if (insn->mnemonic == ZYDIS_MNEMONIC_PUSH) {
		source = place;
		place = (struct operand){ .kind = OPERAND_MEMORY,
					  .size = insn->operand_width / 8,
					  .reg = X86_SP,
					  .index = NO_REG };
		place.value = -(uint64_t)place.size;
	} else if (insn->mnemonic == ZYDIS_MNEMONIC_MOV) {
		source = operand_of(&operands[1], 0);
	}
	if (place.kind != OPERAND_MEMORY || place.reg == NO_REG || place.index != NO_REG ||
	    !place.size || insn->meta.category == ZYDIS_CATEGORY_STRINGOP ||
	    insn->mnemonic == ZYDIS_MNEMONIC_CALL)
		return;
	effects->store.known = true;
	effects->store.base = place.reg;
	effects->store.offset = (int64_t)place.value;
	effects->store.size = place.size;
	effects->store.from_reg = source.kind == OPERAND_REG;
	effects->store.reg = source.reg;
}

static struct insn_effects effects_of(const ZydisDecodedInstruction *insn,
				      const ZydisDecodedOperand *operands)
{
	struct insn_effects effects = {};

	if (insn->mnemonic == ZYDIS_MNEMONIC_NOP)
		return effects;
	array__for_each(operand, operands, insn->operand_count)
		add_access(&effects, operand);
	if (effects.writes_memory)
		describe_store(&effects, insn, operands);
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		effects.regs_written = ~arch_x86_64.callee_saved;
		array__for_each(reg, arch_x86_64.arg_regs, arch_x86_64.nr_arg_regs)
			effects.regs_read |= REG_BIT(*reg);
		break;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_INT:
		effects.regs_written |= REG_BIT(X86_AX);
		effects.regs_read |= REG_BIT(X86_IP) - 1;
		effects.writes_memory = true;
		break;
	case ZYDIS_MNEMONIC_XOR:
		if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[0].reg.value == operands[1].reg.value)
			effects.regs_read = 0;
		break;
	case ZYDIS_MNEMONIC_VZEROALL:
		effects.regs_written |= (REG_BIT(NR_XMM) - 1) << X86_XMM0;
		break;
	default:
		break;
	}
	return effects;
}

static enum operation_kind kind_of(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
		return OPERATION_MOVE;
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		return OPERATION_MOVE_SIGNED;
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_LEAVE:
		return OPERATION_ADDRESS;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		return OPERATION_ADD;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_NEG:
		return OPERATION_SUBTRACT;
	case ZYDIS_MNEMONIC_OR:
		return OPERATION_OR;
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_NOT:
		return OPERATION_XOR;
	case ZYDIS_MNEMONIC_IMUL:
		return OPERATION_MULTIPLY;
	case ZYDIS_MNEMONIC_SHR:
		return OPERATION_SHIFT_RIGHT;
	case ZYDIS_MNEMONIC_SAR:
		return OPERATION_SHIFT_RIGHT_SIGNED;
	case ZYDIS_MNEMONIC_AND:
		return OPERATION_AND;
	case ZYDIS_MNEMONIC_SHL:
		return OPERATION_SHIFT_LEFT;
	case ZYDIS_MNEMONIC_CMP:
		return OPERATION_COMPARE;
	case ZYDIS_MNEMONIC_TEST:
		return OPERATION_TEST;
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_CALL:
		return OPERATION_GO_TO;
	case ZYDIS_MNEMONIC_JNBE:
		return OPERATION_IF_ABOVE;
	case ZYDIS_MNEMONIC_JBE:
		return OPERATION_IF_NOT_ABOVE;
	case ZYDIS_MNEMONIC_JB:
		return OPERATION_IF_BELOW;
	case ZYDIS_MNEMONIC_JNB:
		return OPERATION_IF_NOT_BELOW;
	default:
		return OPERATION_OTHER;
	}
}

/* Of a push, a pop or a leave, only what happens to the stack pointer is told. */
static void move_stack(struct operation *op, uint8_t from, int64_t offset)
{
	op->result = register_operand(X86_SP, 8);
	op->left = (struct operand){
		.kind = OPERAND_MEMORY, .reg = from, .index = NO_REG, .value = offset
	};
	op->right = (struct operand){};
}

static void place_operands(struct operation *op, const ZydisDecodedInstruction *insn,
			   const struct operand *operands)
{
	op->result = op->left = operands[0];
	op->right = operands[1];
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		move_stack(op, X86_SP, -8);
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		move_stack(op, X86_SP, 8);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		move_stack(op, X86_BP, 8);
		break;
	case ZYDIS_MNEMONIC_INC:
		op->right = constant_operand(1);
		break;
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_NOT:
		op->right = constant_operand(UINT64_MAX);
		break;
	case ZYDIS_MNEMONIC_NEG:
		op->left = constant_operand(0);
		op->right = operands[0];
		break;
	case ZYDIS_MNEMONIC_IMUL:
		/* With one operand, it fills two registers. */
		if (insn->operand_count_visible == 1)
			*op = (struct operation){ .effects = op->effects };
		else if (insn->operand_count_visible == 3)
			op->left = operands[2];
		break;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_CALL:
		op->result = (struct operand){};
		break;
	default:
		if (op->kind <= OPERATION_ADDRESS) {
			op->left = operands[1];
			op->right = (struct operand){};
		} else if (op->kind == OPERATION_XOR && !op->effects.regs_read &&
			   op->left.kind == OPERAND_REG) {
			*op = (struct operation){
				OPERATION_MOVE, op->result, constant_operand(0), {}, op->effects
			};
		}
	}
}

bool x86__operation(struct bytes code, struct elf_addr addr, struct operation *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct operand described[3] = {};
	ZydisDecodedInstruction insn;

	if (!x86__decode(code, &insn, operands))
		return false;
	*ret = (struct operation){ .kind = kind_of(insn.mnemonic),
				   .effects = effects_of(&insn, operands) };
	if (ret->kind == OPERATION_OTHER)
		return true;
	if (insn.raw.imm[0].is_relative) {
		if (ret->kind == OPERATION_GO_TO)
			ret->kind = OPERATION_OTHER;
		return true;
	}
	for (size_t i = 0; i < MIN(insn.operand_count, ARRAY_SIZE(described)); i++)
		described[i] = operand_of(&operands[i], addr.v + insn.length);
	place_operands(ret, &insn, described);
	return true;
}

bool x86__selection(struct bytes code, struct elf_addr addr, struct selection *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction insn;
	struct operand result;

	if (!x86__decode(code, &insn, operands) || !insn.operand_count)
		return false;
	result = operand_of(&operands[0], addr.v + insn.length);
	*ret = (struct selection){ x86__condition(insn.opcode), result, constant_operand(1),
				   constant_operand(0) };
	if (insn.meta.category == ZYDIS_CATEGORY_CMOV) {
		ret->then = operand_of(&operands[1], addr.v + insn.length);
		ret->otherwise = result;
	} else if (insn.mnemonic == ZYDIS_MNEMONIC_SBB && result.kind == OPERAND_REG &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   operands[0].reg.value == operands[1].reg.value) {
		ret->test = (struct branch_test){ .reg = X86_FLAGS, .any = ZYDIS_CPUFLAG_CF };
		ret->then = constant_operand(UINT64_MAX);
	} else if (insn.meta.category != ZYDIS_CATEGORY_SETCC) {
		return false;
	}
	return true;
}

static bool copies_float(ZydisMnemonic mnemonic)
{
	static const ZydisMnemonic copies[] = {
		ZYDIS_MNEMONIC_MOVSS,	ZYDIS_MNEMONIC_MOVSD,	ZYDIS_MNEMONIC_MOVD,
		ZYDIS_MNEMONIC_MOVQ,	ZYDIS_MNEMONIC_MOVAPS,	ZYDIS_MNEMONIC_MOVAPD,
		ZYDIS_MNEMONIC_MOVUPS,	ZYDIS_MNEMONIC_MOVUPD,	ZYDIS_MNEMONIC_VMOVSS,
		ZYDIS_MNEMONIC_VMOVSD,	ZYDIS_MNEMONIC_VMOVD,	ZYDIS_MNEMONIC_VMOVQ,
		ZYDIS_MNEMONIC_VMOVAPS, ZYDIS_MNEMONIC_VMOVAPD,
	};

	array__for_each(copy, copies, ARRAY_SIZE(copies)) {
		if (*copy == mnemonic)
			return true;
	}
	return false;
}

static struct operand float_operand(const ZydisDecodedOperand *from, uint64_t next_insn)
{
	uint8_t reg =
		from->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(from->reg.value) : NO_REG;

	return reg >= X86_XMM0 && reg < X86_XMM0 + NR_XMM ? register_operand(reg, from->size / 8) :
							    operand_of(from, next_insn);
}

bool x86__float_effects(struct bytes code, struct elf_addr addr, struct float_effects *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction insn;

	if (!x86__decode(code, &insn, operands))
		return false;
	*ret = (struct float_effects){
		.written = low_bits(effects_of(&insn, operands).regs_written >> X86_XMM0, NR_XMM)
	};
	/* The string instruction that is also called movsd shows no operand. */
	if (copies_float(insn.mnemonic) && insn.operand_count_visible == 2) {
		ret->to = float_operand(&operands[0], addr.v + insn.length);
		ret->from = float_operand(&operands[1], addr.v + insn.length);
	}
	return true;
}
