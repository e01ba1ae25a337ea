/* What an arm64 instruction computes and overwrites. Loads and stores are in memory.c. */
#include "arch/arm64/arm64.h"

#define FLAGS REG_BIT(ARM64_PSTATE)
#define ALL_GENERAL (REG_BIT(ARM64_PC) - 1)
#define ARGUMENTS (REG_BIT(ARM64_X8 + 1) - 1) /* x8 says where a large result goes */
#define SYSTEM_REGISTER_NZCV 0xda10
#define MAX_INDEX_SHIFT 3

static struct operand constant(uint64_t value)
{
	return (struct operand){ .kind = OPERAND_CONST, .size = 8, .value = value };
}

struct operand arm64__base_operand(uint8_t reg, uint8_t size)
{
	return (struct operand){ .kind = OPERAND_REG, .size = size, .reg = reg };
}

struct operand arm64__data_operand(uint8_t reg, uint8_t size)
{
	return reg == ARM64_SP ? constant(0) : arm64__base_operand(reg, size);
}

struct operand arm64__memory_operand(uint8_t base, uint64_t offset, uint8_t size)
{
	return (struct operand){
		.kind = OPERAND_MEMORY, .size = size, .reg = base, .index = NO_REG, .value = offset
	};
}

static uint8_t width_of(uint32_t word)
{
	return arm64__bit(word, 31) ? 8 : 4;
}

static uint64_t low_mask(unsigned int count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t bit_of(struct operand operand)
{
	return operand.kind == OPERAND_REG ? REG_BIT(operand.reg) : 0;
}

/* A result that goes to the zero register is none. */
static void set(struct operation *op, enum operation_kind kind, struct operand result,
		struct operand left, struct operand right)
{
	op->effects.regs_written |= bit_of(result);
	op->effects.regs_read |= bit_of(left) | bit_of(right);
	op->effects.is_narrow = result.size < sizeof(uint64_t);
	if (result.kind != OPERAND_REG && kind == OPERATION_ADD && right.value) { /* cmn */
		kind = OPERATION_SUBTRACT;
		right.value = -right.value;
	}
	if (result.kind != OPERAND_REG)
		kind = kind == OPERATION_SUBTRACT ? OPERATION_COMPARE :
		       kind == OPERATION_AND	  ? OPERATION_TEST :
						    OPERATION_OTHER;
	if (kind == OPERATION_OTHER)
		return;
	op->kind = kind;
	op->result = result.kind == OPERAND_REG ? result : (struct operand){};
	op->left = left;
	op->right = right;
}

static struct operand destination(uint32_t word)
{
	return arm64__data_operand(arm64__rd(word), width_of(word));
}

static struct operand first_source(uint32_t word)
{
	return arm64__data_operand(arm64__rn(word), width_of(word));
}

/* Where an instruction can write the stack pointer, the form that sets flags cannot. */
static struct operand destination_or_sp(uint32_t word, bool sets_flags, struct operation *op)
{
	op->effects.regs_written |= sets_flags ? FLAGS : 0;
	return sets_flags ? destination(word) :
			    arm64__base_operand(arm64__rd(word), width_of(word));
}

static void add_immediate(uint32_t word, struct operation *op)
{
	uint64_t amount = arm64__field(word, 21, 10) << (12 * arm64__bit(word, 22));

	set(op, arm64__bit(word, 30) ? OPERATION_SUBTRACT : OPERATION_ADD,
	    destination_or_sp(word, arm64__bit(word, 29), op),
	    arm64__base_operand(arm64__rn(word), width_of(word)), constant(amount));
}

/* A run of ones, rotated within an element that is then repeated. */
static uint64_t logical_mask(uint32_t word)
{
	uint32_t ones = arm64__field(word, 15, 10);
	uint32_t length_code = arm64__bit(word, 22) << 6 | (~ones & 0x3f) | 1;
	unsigned int size = 1U << (31 - __builtin_clz(length_code));
	unsigned int rotation = arm64__field(word, 21, 16) % size;
	uint64_t mask = low_mask(ones % size + 1);

	if (rotation)
		mask = (mask >> rotation | mask << (size - rotation)) & low_mask(size);
	for (; size < 64; size *= 2)
		mask |= mask << size;
	return mask & low_mask(8 * width_of(word));
}

static enum operation_kind logical_kind(uint32_t word)
{
	static const enum operation_kind kinds[] = { OPERATION_AND, OPERATION_OR, OPERATION_XOR,
						     OPERATION_AND };

	return kinds[arm64__field(word, 30, 29)];
}

static void logical_immediate(uint32_t word, struct operation *op)
{
	uint32_t opcode = arm64__field(word, 30, 29); /* and, orr, eor, ands */
	struct operand result = destination_or_sp(word, opcode == 3, op);
	struct operand mask = constant(logical_mask(word));

	if (opcode == 1 && arm64__rn(word) == ARM64_SP)
		set(op, OPERATION_MOVE, result, mask, (struct operand){});
	else
		set(op, logical_kind(word), result, first_source(word), mask);
}

static void move_wide(uint32_t word, struct operation *op)
{
	uint64_t value = (uint64_t)arm64__field(word, 20, 5) << (16 * arm64__field(word, 22, 21));

	if (!arm64__bit(word, 30))
		value = ~value & low_mask(8 * width_of(word));
	if (arm64__bit(word, 29)) /* movk keeps the other bits */
		set(op, OPERATION_OTHER, destination(word), destination(word), constant(value));
	else
		set(op, OPERATION_MOVE, destination(word), constant(value), (struct operand){});
}

/* Shifts and extensions are spelt as moves of a bitfield. */
static void bitfield(uint32_t word, struct operation *op)
{
	uint32_t rotation = arm64__field(word, 21, 16), top = arm64__field(word, 15, 10);
	bool is_signed = !arm64__field(word, 30, 29), is_unsigned = arm64__bit(word, 30);
	struct operand result = destination(word), source = first_source(word);
	unsigned int shift = 8 * width_of(word) - rotation;

	if (is_signed && !rotation && (top == 7 || top == 15 || top == 31))
		set(op, OPERATION_MOVE_SIGNED, result,
		    arm64__data_operand(arm64__rn(word), (top + 1) / 8), (struct operand){});
	else if (is_unsigned && !rotation)
		set(op, OPERATION_AND, result, source, constant(low_mask(top + 1)));
	else if (is_unsigned && top + 1 == rotation)
		set(op, OPERATION_SHIFT_LEFT, result, source, constant(shift));
	else if (is_unsigned && top == 31 && top < rotation)
		set(op, OPERATION_SHIFT_LEFT, result, arm64__data_operand(arm64__rn(word), 4),
		    constant(shift));
	else if ((is_signed || is_unsigned) && top + 1 == 8 * width_of(word))
		set(op, is_signed ? OPERATION_SHIFT_RIGHT_SIGNED : OPERATION_SHIFT_RIGHT, result,
		    source, constant(rotation));
	else
		set(op, OPERATION_OTHER, result, source,
		    is_signed || is_unsigned ? source : result);
}

static void with_immediate(uint32_t word, struct elf_addr addr, struct operation *op)
{
	struct operand pointer = arm64__data_operand(arm64__rd(word), 8), none = {};

	switch (arm64__field(word, 25, 23)) {
	case 0 ... 1:
		if (arm64__form(word) == FORM_ADRP)
			set(op, OPERATION_PAGE, pointer, constant(arm64__reference(word, addr).v),
			    none);
		else if (arm64__form(word) == FORM_ADR)
			set(op, OPERATION_ADDRESS, pointer,
			    arm64__memory_operand(NO_REG, arm64__reference(word, addr).v, 0), none);
		break;
	case 2:
		add_immediate(word, op);
		break;
	case 3: /* tags, minimum and maximum */
		op->effects.regs_written = REG_BIT(arm64__rd(word));
		op->effects.regs_read = REG_BIT(arm64__rn(word));
		break;
	case 4:
		logical_immediate(word, op);
		break;
	case 5:
		move_wide(word, op);
		break;
	case 6:
		bitfield(word, op);
		break;
	default: /* extr; the rest authenticate the link register */
		set(op, OPERATION_OTHER, destination(word), first_source(word),
		    arm64__data_operand(arm64__rm(word), 8));
		op->effects.regs_written |= arm64__field(word, 30, 29) ? REG_BIT(ARM64_LR) : 0;
	}
}

/* With a shifted or an extended register. Switches add the entry of their table in this way. */
static void add_register(uint32_t word, struct operation *op)
{
	bool extends = arm64__bit(word, 21), sets_flags = arm64__bit(word, 29);
	bool subtracts = arm64__bit(word, 30);
	uint32_t shift = extends ? arm64__field(word, 12, 10) : arm64__field(word, 15, 10);
	struct operand result = destination_or_sp(word, sets_flags, op), left = first_source(word);
	struct operand right = arm64__data_operand(arm64__rm(word), width_of(word)), sum;

	if (extends)
		left = arm64__base_operand(arm64__rn(word), width_of(word));
	else
		result = destination(word);
	if (!extends && !shift) {
		set(op, subtracts ? OPERATION_SUBTRACT : OPERATION_ADD, result, left, right);
		return;
	}
	set(op, OPERATION_OTHER, result, left, right);
	if (subtracts || shift > MAX_INDEX_SHIFT || (!extends && arm64__field(word, 23, 22)) ||
	    left.kind != OPERAND_REG || right.kind != OPERAND_REG)
		return;
	sum = arm64__memory_operand(left.reg, 0, 0);
	sum.index = right.reg;
	sum.scale = 1 << shift;
	if (extends)
		arm64__extend_index(&sum, word);
	set(op, OPERATION_ADDRESS, result, sum, (struct operand){});
}

static void logical_register(uint32_t word, struct operation *op)
{
	struct operand second = arm64__data_operand(arm64__rm(word), width_of(word));
	bool is_move = (word & 0x7fe0ffe0) == 0x2a0003e0;
	bool is_plain =
		!arm64__field(word, 15, 10) && !arm64__bit(word, 21); /* no shift, no "not" */

	op->effects.regs_written |= arm64__field(word, 30, 29) == 3 ? FLAGS : 0;
	if (is_move)
		set(op, OPERATION_MOVE, destination(word), second, (struct operand){});
	else
		set(op, is_plain ? logical_kind(word) : OPERATION_OTHER, destination(word),
		    first_source(word), second);
}

/* Of these, only the effects are told. */
static void other_register(uint32_t word, struct insn_effects *effects)
{
	uint64_t rd = arm64__data_bit(arm64__rd(word)), rn = arm64__data_bit(arm64__rn(word));
	uint64_t rm = arm64__data_bit(arm64__rm(word));

	effects->regs_written = rd | (arm64__bit(word, 29) ? FLAGS : 0);
	effects->regs_read = rn | rm;
	effects->is_narrow = !arm64__bit(word, 31);
	switch (arm64__field(word, 24, 21)) {
	case 0: /* with carry; otherwise flags from a register, or checked pointer arithmetic */
		effects->regs_read |= FLAGS;
		if (arm64__field(word, 15, 10))
			effects->regs_written =
				arm64__bit(word, 29) ? FLAGS : REG_BIT(arm64__rd(word));
		break;
	case 2: /* conditional comparison */
		effects->regs_written = FLAGS;
		effects->regs_read = FLAGS | rn | (arm64__bit(word, 11) ? 0 : rm);
		break;
	case 4: /* conditional selection */
		effects->regs_read |= FLAGS;
		break;
	case 6:
		if (arm64__bit(word, 30)) /* one source; a pointer is signed in place */
			effects->regs_read = rn | (arm64__rm(word) ? rd : 0);
		else if (arm64__field(word, 15, 10) == 4) /* irg */
			effects->regs_written = REG_BIT(arm64__rd(word));
		break;
	default: /* multiplication */
		effects->regs_read |= arm64__data_bit(arm64__ra(word));
	}
}

/* Vector registers have no bit, so this only finds what crosses over to the others. */
static void vector_effects(uint32_t word, struct insn_effects *effects)
{
	uint64_t rd = arm64__data_bit(arm64__rd(word)), rn = arm64__data_bit(arm64__rn(word));

	if ((word & 0xbfe08400) == 0x0e000400) { /* dup, ins, smov and umov */
		uint32_t opcode = arm64__field(word, 14, 11);

		effects->regs_read = opcode == 1 || opcode == 3 ? rn : 0;
		effects->regs_written = opcode == 5 || opcode == 7 ? rd : 0;
		effects->is_narrow = !arm64__bit(word, 30);
	} else if ((word & 0x5f000000) != 0x1e000000) {
		return;
	} else if (!arm64__bit(word, 21) || !arm64__field(word, 15, 10)) { /* conversions */
		uint32_t opcode = arm64__field(word, 18, 16);

		effects->is_narrow = !arm64__bit(word, 31);
		if (opcode == 2 || opcode == 3 || opcode == 7)
			effects->regs_read = rn;
		else /* fjcvtzs also says whether it was exact */
			effects->regs_written = rd | (word >> 10 == 0x1e7e0000 >> 10 ? FLAGS : 0);
	} else if (arm64__field(word, 13, 10) == 8 || arm64__field(word, 11, 10) == 1) {
		effects->regs_written = FLAGS; /* fcmp and fccmp */
		effects->regs_read = arm64__bit(word, 10) ? FLAGS : 0;
	} else if (arm64__field(word, 11, 10) == 3) {
		effects->regs_read = FLAGS;
	}
}

static uint64_t written_by_hint(enum arm64_hint hint)
{
	if (hint == HINT_XPACLRI || (hint >= HINT_PACIAZ && hint <= HINT_AUTIBSP))
		return REG_BIT(ARM64_LR);
	if (hint >= HINT_PACIA1716 && hint <= HINT_AUTIB1716)
		return REG_BIT(ARM64_X16 + 1);
	return hint == HINT_CHKFEAT ? REG_BIT(ARM64_X16) : 0;
}

static enum operation_kind branch_kind(uint32_t condition)
{
	switch (condition) {
	case 2:
		return OPERATION_IF_NOT_BELOW;
	case 3:
		return OPERATION_IF_BELOW;
	case 8:
		return OPERATION_IF_ABOVE;
	case 9:
		return OPERATION_IF_NOT_ABOVE;
	default:
		return OPERATION_OTHER;
	}
}

static void control(uint32_t word, struct operation *op)
{
	struct insn_effects *effects = &op->effects;
	uint64_t rt = arm64__data_bit(arm64__rd(word));
	enum arm64_form form = arm64__form(word);

	switch (form) {
	case FORM_B:
	case FORM_BL:
	case FORM_BRK:
		break;
	case FORM_B_COND:
	case FORM_BC_COND:
		op->kind = branch_kind(arm64__field(word, 3, 0));
		effects->regs_read = FLAGS;
		break;
	case FORM_CBZ:
	case FORM_TBZ:
		effects->regs_read = rt;
		break;
	case FORM_BR:
	case FORM_BLR:
	case FORM_BR_SIGNED:
	case FORM_BLR_SIGNED:
		op->kind = OPERATION_GO_TO;
		op->left = arm64__data_operand(arm64__rn(word), 8);
		FALLTHROUGH;
	case FORM_RET:
		effects->regs_read = arm64__data_bit(arm64__rn(word));
		break;
	case FORM_HINT:
		effects->regs_read = effects->regs_written = written_by_hint(arm64__hint(word));
		break;
	case FORM_MRS: /* reading a random number sets the flags */
		effects->regs_written = rt | (arm64__field(word, 20, 8) == 0x1b24 ? FLAGS : 0);
		effects->regs_read = arm64__field(word, 20, 5) == SYSTEM_REGISTER_NZCV ? FLAGS : 0;
		break;
	case FORM_EXCEPTION: /* a hypervisor may answer in as many registers as a function */
		effects->regs_written = ~arch_arm64.callee_saved;
		effects->regs_read = ARGUMENTS;
		effects->writes_memory = true;
		break;
	default: /* barriers, cache operations, writes to system registers, and the unknown */
		effects->regs_written = FLAGS | (arm64__bit(word, 21) ? rt | rt << 1 : 0);
		effects->regs_read = rt;
		effects->writes_memory = true;
	}
	if (form == FORM_BL || form == FORM_BLR || form == FORM_BLR_SIGNED) {
		effects->regs_written = ~arch_arm64.callee_saved;
		effects->regs_read |= ARGUMENTS;
		effects->writes_memory = true;
	}
}

bool arm64__operation(struct bytes code, struct elf_addr addr, struct operation *ret)
{
	uint32_t word;

	if (!arm64__fetch(code, &word))
		return false;
	*ret = (struct operation){};
	switch (arm64__group(word)) {
	case GROUP_IMMEDIATE:
		with_immediate(word, addr, ret);
		break;
	case GROUP_CONTROL:
		control(word, ret);
		break;
	case GROUP_MEMORY:
		arm64__memory_operation(word, addr, ret);
		break;
	case GROUP_REGISTER:
		if (arm64__bit(word, 28))
			other_register(word, &ret->effects);
		else if (arm64__bit(word, 24))
			add_register(word, ret);
		else
			logical_register(word, ret);
		break;
	case GROUP_VECTOR:
		vector_effects(word, &ret->effects);
		break;
	case GROUP_SCALABLE: /* the few that give a number put it in the usual place */
	case GROUP_UNALLOCATED:
		ret->effects =
			(struct insn_effects){ .regs_written = REG_BIT(arm64__rd(word)) | FLAGS,
					       .regs_read = ALL_GENERAL | FLAGS,
					       .writes_memory = true };
	}
	return true;
}
