/* arm64: registers, the standard calling convention, and where an instruction sends control. */
#include "arch/arm64/arm64.h"

#include <elf.h>

#define FLAG_NEGATIVE (UINT64_C(1) << 31)
#define FLAG_ZERO (UINT64_C(1) << 30)
#define FLAG_CARRY (UINT64_C(1) << 29)
#define FLAG_OVERFLOW (UINT64_C(1) << 28)
#define FLAGS_LESS (FLAG_NEGATIVE | FLAG_OVERFLOW)
#define CONDITION_ALWAYS 7 /* without the bit that negates */
#define PAGE_SHIFT 12

/* clang-format off */
#define X(n) { "x" #n, n, 8 * (n) }
static const struct arch_reg regs[] = {
	X(0),  X(1),  X(2),  X(3),  X(4),  X(5),  X(6),  X(7),  X(8),  X(9),  X(10),
	X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19), X(20), X(21),
	X(22), X(23), X(24), X(25), X(26), X(27), X(28), X(29), X(30),
	{ "sp", ARM64_SP, 248 }, { "pc", ARM64_PC, 256 }, { "pstate", ARM64_PSTATE, 264 },
};
#undef X
/* clang-format on */

static const unsigned int arg_regs[] = { 0, 1, 2, 3, 4, 5, 6, 7 };

struct encoding {
	uint32_t mask, value;
	enum arm64_form form;
};

/* In each list the first match counts, and the last entry matches all. */
static const struct encoding control_encodings[] = {
	{ 0xfc000000, 0x94000000, FORM_BL },
	{ 0xfc000000, 0x14000000, FORM_B },
	{ 0xff000010, 0x54000000, FORM_B_COND },
	{ 0x7e000000, 0x34000000, FORM_CBZ },
	{ 0x7e000000, 0x36000000, FORM_TBZ },
	{ 0xfffff01f, 0xd503201f, FORM_HINT },
	{ 0xfffffc1f, 0xd65f0000, FORM_RET },
	{ 0xfffffc1f, 0xd63f0000, FORM_BLR },
	{ 0xfffffc1f, 0xd61f0000, FORM_BR },
	{ 0xfff00000, 0xd5300000, FORM_MRS },
	{ 0xfff00000, 0xd5100000, FORM_MSR },
	{ 0xfff8f01f, 0xd500401f, FORM_MSR },
	{ 0xffe0001f, 0xd4200000, FORM_BRK },
	{ 0xff000000, 0xd4000000, FORM_EXCEPTION },
	{ 0xfefff800, 0xd61f0800, FORM_BR_SIGNED },
	{ 0xfefff800, 0xd63f0800, FORM_BLR_SIGNED },
	{ 0xfffffbff, 0xd65f0bff, FORM_RET_SIGNED },
	{ 0xfffffbe0, 0xd65f0be0, FORM_RET_SIGNED_PC },
	{ 0xffc0001f, 0x5500001f, FORM_RET_SIGNED_PC },
	{ 0xffdff3e0, 0xd69f03e0, FORM_ERET },
	{ 0xff000010, 0x54000010, FORM_BC_COND },
	{ 0x7e000000, 0x74000000, FORM_COMPARE_BRANCH },
	{ 0, 0, FORM_OTHER },
};

static const struct encoding memory_encodings[] = {
	{ 0xbfa00000, 0x08200000, FORM_CAS_PAIR },
	{ 0x3f800000, 0x08000000, FORM_EXCLUSIVE },
	{ 0x3f800000, 0x08800000, FORM_ORDERED },
	{ 0xff000000, 0xd8000000, FORM_PREFETCH_LITERAL },
	{ 0x3f000000, 0x18000000, FORM_LOAD_LITERAL },
	{ 0x3f000000, 0x1c000000, FORM_LOAD_VECTOR_LITERAL },
	{ 0x3b200c00, 0x19000400, FORM_MEMORY_COPY },
	{ 0, 0, FORM_OTHER },
};

static const struct encoding other_encodings[] = {
	{ 0x9f000000, 0x10000000, FORM_ADR },
	{ 0x9f000000, 0x90000000, FORM_ADRP },
	{ 0xffff0000, 0x00000000, FORM_UDF },
	{ 0, 0, FORM_OTHER },
};

bool arm64__fetch(struct bytes code, uint32_t *ret)
{
	struct reader reader = reader__at(code, 0);

	*ret = reader__uint(&reader, ARM64_INSN_SIZE);
	return !reader.failed && arm64__group(*ret) != GROUP_UNALLOCATED;
}

enum arm64_group arm64__group(uint32_t word)
{
	switch (arm64__field(word, 28, 25)) {
	case 0x0:
		if (arm64__bit(word, 31))
			return GROUP_SCALABLE;
		return word >> 16 ? GROUP_UNALLOCATED : GROUP_IMMEDIATE; /* udf */
	case 0x2:
		return GROUP_SCALABLE;
	case 0x1:
	case 0x3:
		return GROUP_UNALLOCATED;
	case 0x8:
	case 0x9:
		return GROUP_IMMEDIATE;
	case 0xa:
	case 0xb:
		return GROUP_CONTROL;
	case 0x5:
	case 0xd:
		return GROUP_REGISTER;
	case 0x7:
	case 0xf:
		return GROUP_VECTOR;
	default:
		return GROUP_MEMORY;
	}
}

enum arm64_form arm64__form(uint32_t word)
{
	enum arm64_group group = arm64__group(word);
	const struct encoding *encoding = group == GROUP_CONTROL ? control_encodings :
					  group == GROUP_MEMORY	 ? memory_encodings :
								   other_encodings;

	while ((word & encoding->mask) != encoding->value)
		encoding++;
	return encoding->form;
}

static struct elf_addr reference_of(uint32_t word, enum arm64_form form, struct elf_addr addr)
{
	int64_t split = arm64__signed_field(word, 23, 5) * 4 + arm64__field(word, 30, 29), words;

	switch (form) {
	case FORM_ADR:
		return (struct elf_addr){ addr.v + split };
	case FORM_ADRP:
		return (struct elf_addr){ ((addr.v >> PAGE_SHIFT) + split) << PAGE_SHIFT };
	case FORM_B:
	case FORM_BL:
		words = arm64__signed_field(word, 25, 0);
		break;
	case FORM_B_COND:
	case FORM_BC_COND:
	case FORM_CBZ:
	case FORM_LOAD_LITERAL:
	case FORM_LOAD_VECTOR_LITERAL:
	case FORM_PREFETCH_LITERAL:
		words = arm64__signed_field(word, 23, 5);
		break;
	case FORM_TBZ:
		words = arm64__signed_field(word, 18, 5);
		break;
	case FORM_COMPARE_BRANCH:
		words = arm64__signed_field(word, 13, 5);
		break;
	default:
		return (struct elf_addr){};
	}
	return (struct elf_addr){ addr.v + words * ARM64_INSN_SIZE };
}

struct elf_addr arm64__reference(uint32_t word, struct elf_addr addr)
{
	return reference_of(word, arm64__form(word), addr);
}

static enum insn_flow flow_of(uint32_t word, enum arm64_form form)
{
	switch (form) {
	case FORM_B:
		return FLOW_JUMP;
	case FORM_B_COND:
	case FORM_BC_COND:
		return arm64__field(word, 3, 1) == CONDITION_ALWAYS ? FLOW_JUMP : FLOW_BRANCH;
	case FORM_CBZ:
	case FORM_TBZ:
	case FORM_COMPARE_BRANCH:
		return FLOW_BRANCH;
	case FORM_BL:
		return FLOW_CALL;
	case FORM_BLR:
	case FORM_BLR_SIGNED:
		return FLOW_CALL_INDIRECT;
	case FORM_BR:
	case FORM_BR_SIGNED:
		return FLOW_JUMP_INDIRECT;
	case FORM_RET:
	case FORM_RET_SIGNED:
	case FORM_RET_SIGNED_PC:
	case FORM_ERET:
		return FLOW_RETURN;
	case FORM_BRK:
	case FORM_UDF:
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

/* Advanced SIMD and SVE, and loads and stores of 16-byte registers. */
static bool is_packed(uint32_t word)
{
	return (word & 0x9e000000) == 0x0e000000 || (word & 0xbe000000) == 0x0c000000 ||
	       (word & 0x1e000000) == 0x04000000 || (word & 0xfe800000) == 0x3c800000 ||
	       (word & 0xfe000000) == 0xac000000;
}

static bool decode(struct bytes code, struct elf_addr addr, struct insn *ret)
{
	enum arm64_form form;
	uint32_t word;

	if (addr.v % ARM64_INSN_SIZE || !arm64__fetch(code, &word))
		return false;
	form = arm64__form(word);
	*ret = (struct insn){ .addr = addr, .size = ARM64_INSN_SIZE, .flow = flow_of(word, form) };
	if (ret->flow != FLOW_NEXT)
		ret->target = reference_of(word, form, addr);
	if (form == FORM_HINT) {
		ret->is_nop = arm64__hint(word) == HINT_NOP;
		ret->is_landing = arm64__hint(word) >= HINT_BTI && arm64__hint(word) <= HINT_BTI_JC;
	}
	ret->loads_literal = form == FORM_LOAD_LITERAL || form == FORM_LOAD_VECTOR_LITERAL;
	ret->is_packed = is_packed(word);
	arm64__judge(word, form, ret);
	return true;
}

static struct branch_test condition_test(uint32_t condition)
{
	/* By bits 1 to 3 of the condition; bit 0 negates. */
	static const struct branch_test tests[] = {
		{ .any = FLAG_ZERO },
		{ .any = FLAG_CARRY },
		{ .any = FLAG_NEGATIVE },
		{ .any = FLAG_OVERFLOW },
		{ .flipped = FLAG_CARRY, .any = FLAG_CARRY | FLAG_ZERO, .negated = true },
		{ .odd = FLAGS_LESS, .negated = true },
		{ .any = FLAG_ZERO, .odd = FLAGS_LESS, .negated = true },
	};
	struct branch_test test = tests[condition >> 1];

	test.reg = ARM64_PSTATE;
	test.negated ^= condition & 1;
	return test;
}

static bool branch_test(struct bytes code, struct branch_test *ret)
{
	enum arm64_form form;
	uint32_t word;

	if (!arm64__fetch(code, &word))
		return false;
	form = arm64__form(word);
	if (flow_of(word, form) != FLOW_BRANCH || form == FORM_COMPARE_BRANCH)
		return false;
	if (form == FORM_B_COND || form == FORM_BC_COND) {
		*ret = condition_test(arm64__field(word, 3, 0));
		return true;
	}
	*ret = (struct branch_test){ .reg = arm64__rd(word), .negated = !arm64__bit(word, 24) };
	if (ret->reg == ARM64_SP) /* the zero register has no bit set */
		return true;
	if (form == FORM_TBZ)
		ret->any = UINT64_C(1) << (32 * arm64__bit(word, 31) + arm64__field(word, 23, 19));
	else
		ret->any = arm64__bit(word, 31) ? UINT64_MAX : UINT32_MAX;
	return true;
}

static bool selection(struct bytes code, UNUSED struct elf_addr addr, struct selection *ret)
{
	struct operand flags = arm64__base_operand(ARM64_PSTATE, sizeof(uint64_t));
	bool inverts, increments;
	uint32_t word;
	uint8_t size;

	if (!arm64__fetch(code, &word) || arm64__field(word, 15, 13) == CONDITION_ALWAYS)
		return false;
	*ret = (struct selection){ condition_test(arm64__field(word, 15, 12)), flags, {}, flags };
	if ((word & 0x3fe00410) == 0x3a400000) /* ccmp and ccmn */
		return true;
	if ((word & 0x3fe00800) != 0x1a800000) /* csel, csinc, csinv and csneg */
		return false;
	size = arm64__bit(word, 31) ? 8 : 4;
	inverts = arm64__bit(word, 30);
	increments = arm64__bit(word, 10);
	ret->result = arm64__data_operand(arm64__rd(word), size);
	ret->then = arm64__data_operand(arm64__rn(word), size);
	ret->otherwise = arm64__data_operand(arm64__rm(word), size);
	if (ret->otherwise.kind == OPERAND_CONST)
		ret->otherwise.value = (inverts ? UINT64_MAX : 0) + increments;
	else if (inverts || increments)
		ret->otherwise = (struct operand){};
	return true;
}

/* "adrp x16, PAGE; ldr x17, [x16, #OFFSET]", perhaps after a bti. */
static struct elf_addr plt_slot(struct bytes stub, struct elf_addr addr)
{
	struct operation page, load;
	struct insn first;

	if (decode(stub, addr, &first) && first.is_landing) {
		stub = bytes__from(stub, ARM64_INSN_SIZE);
		addr.v += ARM64_INSN_SIZE;
	}
	if (arm64__operation(stub, addr, &page) && page.kind == OPERATION_PAGE &&
	    arm64__operation(bytes__from(stub, ARM64_INSN_SIZE), addr, &load) &&
	    load.kind == OPERATION_MOVE && load.left.kind == OPERAND_MEMORY &&
	    load.left.reg == page.result.reg && load.left.index == NO_REG)
		return (struct elf_addr){ page.left.value + load.left.value };
	return (struct elf_addr){};
}

static const unsigned int go_regs[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

const struct arch arch_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.relative_relocation = R_AARCH64_RELATIVE,
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.regs = regs,
	.nr_regs = ARRAY_SIZE(regs),
	.sp = ARM64_SP,
	.fp = ARM64_FP,
	.pc = ARM64_PC,
	.flags = ARM64_PSTATE,
	.return_reg = ARM64_X0,
	.second_return_reg = ARM64_X0 + 1,
	.result_address_reg = ARM64_X0 + 8,
	.go_regs = go_regs,
	.nr_go_regs = ARRAY_SIZE(go_regs),
	.nr_go_vector_regs = 16,
	.arg_regs = arg_regs,
	.nr_arg_regs = ARRAY_SIZE(arg_regs),
	.callee_saved = (REG_BIT(ARM64_LR) - REG_BIT(ARM64_X19)) | REG_BIT(ARM64_SP),
	.entry_cfa_offset = 0,
	.insn_alignment = ARM64_INSN_SIZE,
	.link_reg = ARM64_LR,
	.signs_return_addresses = true,
	.decode = decode,
	.operation = arm64__operation,
	.float_effects = arm64__float_effects,
	.first_vector_reg = ARM64_V0,
	.nr_vector_regs = 32,
	.branch_test = branch_test,
	.selection = selection,
	.flag_bits = { FLAG_ZERO, FLAG_NEGATIVE, FLAG_CARRY, FLAG_OVERFLOW, false },
	.plt_slot = plt_slot,
	.format = arm64__format,
};
