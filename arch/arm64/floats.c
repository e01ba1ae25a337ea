/* The arm64 instructions that copy a float or a double. */
#include "arch/arm64/arm64.h"

/* Of a scalar: ldr and str with an unsigned offset, and ldur and stur. */
static bool describe_access(uint32_t word, struct operand vector, struct float_effects *ret)
{
	bool is_scaled = (word & 0xbf800000) == 0xbd000000, is_load = arm64__bit(word, 22);
	struct operand memory =
		arm64__memory_operand(word >> 5 & 31, 0, arm64__bit(word, 30) ? 8 : 4);

	if (!is_scaled && (word & 0xbfa00c00) != 0xbc000000)
		return false;
	memory.value = is_scaled ? (uint64_t)(word >> 10 & 0xfff) * memory.size :
				   (uint64_t)sign_extend(word >> 12 & 0x1ff, 9);
	vector.size = memory.size;
	ret->to = is_load ? vector : memory;
	ret->from = is_load ? memory : vector;
	return true;
}

/* fmov between two vector registers, or from or to a general one. */
static bool describe_move(uint32_t word, struct float_effects *ret)
{
	uint8_t size = arm64__bit(word, 22) ? 8 : 4, to = word & 31, from = word >> 5 & 31;
	bool is_between = (word & 0xffbffc00) == 0x1e204000;

	if (!is_between && (word & 0xfffefc00) != 0x1e260000 && (word & 0xfffefc00) != 0x9e660000)
		return false;
	ret->to = is_between || arm64__bit(word, 16) ? arm64__base_operand(ARM64_V0 + to, size) :
						       arm64__data_operand(to, size);
	ret->from = is_between || !arm64__bit(word, 16) ?
			    arm64__base_operand(ARM64_V0 + from, size) :
			    arm64__data_operand(from, size);
	return true;
}

bool arm64__float_effects(struct bytes code, struct elf_addr addr UNUSED, struct float_effects *ret)
{
	struct reader reader = reader__at(code, 0);
	uint32_t word = reader__uint(&reader, ARM64_INSN_SIZE), group = word >> 25 & 15;
	bool is_vector_access = (group & 7) == 6, is_scalable = group == 2 || group == 0;
	bool is_call = (word & 0xfc000000) == 0x94000000 || (word & 0xfe200000) == 0xd6200000;

	*ret = (struct float_effects){};
	if (describe_access(word, arm64__base_operand(ARM64_V0 + (word & 31), 0), ret) ||
	    describe_move(word, ret))
		ret->written = ret->to.kind == OPERAND_REG && ret->to.reg >= ARM64_V0 ?
				       REG_BIT(word & 31) :
				       0;
	else if ((group & 7) == 7)
		ret->written = REG_BIT(word & 31);
	else if (is_vector_access || is_scalable || is_call)
		ret->written = UINT64_MAX;
	return !reader.failed;
}
