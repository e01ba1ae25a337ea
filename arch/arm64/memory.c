/* What arm64's loads and stores read and overwrite. */
#include "arch/arm64/arm64.h"

/* A load or store of one or two registers, at a base plus an offset or an index. */
struct transfer {
	struct operand place; /* its size is that of one register */
	uint8_t regs[2];
	uint8_t nr_regs;
	uint8_t reg_size;
	bool is_load;
	bool is_signed;
	bool is_vector;
	bool moves_base;
	int64_t step; /* by which the base moves */
};

static void transfer__add_store(const struct transfer *transfer, struct insn_effects *effects)
{
	bool is_pair = transfer->nr_regs == 2;

	effects->writes_memory = true;
	if (transfer->place.index != NO_REG)
		return;
	effects->store.known = true;
	effects->store.base = transfer->place.reg;
	effects->store.offset = (int64_t)transfer->place.value;
	effects->store.size = transfer->place.size * transfer->nr_regs;
	effects->store.from_reg = !transfer->is_vector && transfer->regs[0] != ARM64_SP &&
				  (!is_pair || transfer->regs[1] != ARM64_SP);
	effects->store.reg = transfer->regs[0];
	effects->store.is_pair = is_pair;
	effects->store.second_reg = transfer->regs[1];
}

static void transfer__describe(const struct transfer *transfer, struct operation *op)
{
	struct operand place = transfer->place;
	struct operand reg = arm64__data_operand(transfer->regs[0], transfer->reg_size);
	struct insn_effects *effects = &op->effects;

	effects->regs_read = (place.reg == NO_REG ? 0 : REG_BIT(place.reg)) |
			     (place.index == NO_REG ? 0 : REG_BIT(place.index));
	for (size_t i = 0; i < transfer->nr_regs && !transfer->is_vector; i++)
		*(transfer->is_load ? &effects->regs_written : &effects->regs_read) |=
			arm64__data_bit(transfer->regs[i]);
	effects->is_narrow = transfer->is_load && transfer->reg_size < sizeof(uint64_t);
	if (!transfer->is_load)
		transfer__add_store(transfer, effects);
	if (transfer->moves_base) {
		/* As of a push or a pop, only what happens to the base is told. */
		effects->regs_written |= REG_BIT(place.reg);
		op->kind = OPERATION_ADDRESS;
		op->result = arm64__base_operand(place.reg, 8);
		op->left = arm64__memory_operand(place.reg, transfer->step, 0);
	} else if (transfer->nr_regs != 1 || transfer->is_vector) {
		op->left = place;
	} else if (!transfer->is_load) {
		*op = (struct operation){ OPERATION_MOVE, place, reg, {}, *effects };
	} else if (reg.kind == OPERAND_REG) {
		*op = (struct operation){ transfer->is_signed ? OPERATION_MOVE_SIGNED :
								OPERATION_MOVE,
					  reg,
					  place,
					  {},
					  *effects };
	}
}

/* @mode is 1 if the base moves after the access, and 3 if before. */
static void transfer__set_offset(struct transfer *transfer, int64_t offset, uint32_t mode)
{
	transfer->moves_base = mode & 1;
	transfer->step = offset;
	transfer->place.value = mode == 1 ? 0 : offset;
}

static void describe_literal(uint32_t word, struct elf_addr addr, struct operation *op)
{
	uint32_t opcode = arm64__field(word, 31, 30);
	bool is_vector = arm64__bit(word, 26);
	uint8_t size = is_vector ? 4 << opcode : opcode == 1 ? 8 : 4;
	struct transfer transfer = {
		.place = arm64__memory_operand(NO_REG, arm64__reference(word, addr).v, size),
		.regs = { arm64__rd(word) },
		.nr_regs = opcode != 3, /* a prefetch */
		.reg_size = opcode ? 8 : 4,
		.is_load = true,
		.is_signed = opcode == 2,
		.is_vector = is_vector,
	};

	transfer__describe(&transfer, op);
}

static void describe_pair(uint32_t word, struct operation *op)
{
	bool is_vector = arm64__bit(word, 26), is_load = arm64__bit(word, 22);
	uint32_t opcode = arm64__field(word, 31, 30);
	bool with_tag = !is_vector && !is_load && opcode == 1;
	uint8_t size = is_vector ? 4 << MIN(opcode, 2) : opcode >= 2 || with_tag ? 8 : 4;
	struct transfer transfer = {
		.place = arm64__memory_operand(arm64__rn(word), 0, size),
		.regs = { arm64__rd(word), arm64__ra(word) },
		.nr_regs = 2,
		.reg_size = opcode ? 8 : 4,
		.is_load = is_load,
		.is_vector = is_vector,
	};

	transfer__set_offset(&transfer, arm64__signed_field(word, 21, 15) * (with_tag ? 16 : size),
			     arm64__field(word, 24, 23));
	transfer__describe(&transfer, op);
}

static void describe_single(uint32_t word, struct operation *op)
{
	uint32_t opcode = arm64__field(word, 23, 22), shift = arm64__field(word, 31, 30);
	bool is_vector = arm64__bit(word, 26), is_signed = !is_vector && opcode >= 2;
	uint8_t size = is_vector && opcode >= 2 ? 16 : 1 << shift;
	struct transfer transfer = {
		.place = arm64__memory_operand(arm64__rn(word), 0, size),
		.regs = { arm64__rd(word) },
		.nr_regs = !(is_signed && size == 8), /* a prefetch */
		.reg_size = size == 8 || opcode == 2 ? 8 : 4,
		.is_load = is_vector ? opcode & 1 : opcode != 0,
		.is_signed = is_signed,
		.is_vector = is_vector,
	};

	if (arm64__bit(word, 29) && arm64__bit(word, 24)) {
		transfer.place.value = (uint64_t)arm64__field(word, 21, 10) * size;
	} else if (!arm64__bit(word, 21)) {
		transfer__set_offset(&transfer, arm64__signed_field(word, 20, 12),
				     arm64__field(word, 11, 10));
	} else if (arm64__rm(word) != ARM64_SP) {
		transfer.place.index = arm64__rm(word);
		transfer.place.scale = arm64__bit(word, 12) ? size : 1;
		arm64__extend_index(&transfer.place, word);
	}
	transfer__describe(&transfer, op);
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static void describe_ordered(uint32_t word, struct insn_effects *effects)
{
	uint64_t rt = arm64__data_bit(arm64__rd(word)), rs = arm64__data_bit(arm64__rm(word));
	bool is_exclusive = arm64__form(word) == FORM_EXCLUSIVE, is_load = arm64__bit(word, 22);

	if (arm64__form(word) == FORM_CAS_PAIR) {
		rs |= arm64__data_bit(arm64__rm(word) | 1);
		rt |= arm64__data_bit(arm64__rd(word) | 1);
	} else if (is_exclusive && arm64__bit(word, 21)) {
		rt |= arm64__data_bit(arm64__ra(word));
	}
	effects->regs_read = REG_BIT(arm64__rn(word));
	if (!is_exclusive && arm64__bit(word, 21)) {
		effects->regs_read |= rs | rt;
		effects->regs_written = rs;
		effects->writes_memory = true;
	} else if (is_load) {
		effects->regs_written = rt;
	} else {
		effects->regs_read |= rt;
		effects->regs_written = is_exclusive ? rs : 0;
		effects->writes_memory = true;
	}
}

/* For rare extensions: any register that the instruction names, and the next, may change. */
static void assume_the_worst(uint32_t word, struct insn_effects *effects)
{
	effects->regs_read = effects->regs_written =
		UINT64_C(3) << arm64__rd(word) | UINT64_C(3) << arm64__rm(word) |
		REG_BIT(arm64__rn(word)) | REG_BIT(ARM64_PSTATE);
	effects->writes_memory = true;
}

static void describe_atomic(uint32_t word, struct insn_effects *effects)
{
	uint32_t opcode = arm64__field(word, 15, 12);

	if (opcode > 8 && opcode != 12) {
		assume_the_worst(word, effects);
		effects->regs_written |= UINT64_C(0xff) << arm64__rd(word); /* ld64b */
		return;
	}
	effects->regs_read = REG_BIT(arm64__rn(word)) | arm64__data_bit(arm64__rm(word));
	effects->regs_written = arm64__data_bit(arm64__rd(word));
	effects->writes_memory = opcode != 12; /* ldapr */
}

static void describe_structures(uint32_t word, struct insn_effects *effects)
{
	bool moves_base = arm64__bit(word, 23);

	effects->regs_read =
		REG_BIT(arm64__rn(word)) | (moves_base ? arm64__data_bit(arm64__rm(word)) : 0);
	effects->regs_written = moves_base ? REG_BIT(arm64__rn(word)) : 0;
	effects->writes_memory = !arm64__bit(word, 22);
}

void arm64__memory_operation(uint32_t word, struct elf_addr addr, struct operation *op)
{
	bool has_index = (word & 0x3b200c00) == 0x38200800;
	bool is_ordered_with_offset = (word & 0x3f200c00) == 0x19000000;

	if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000 || has_index ||
	    is_ordered_with_offset)
		describe_single(word, op);
	else if (arm64__field(word, 29, 28) == 2)
		describe_pair(word, op);
	else if ((word & 0x3b000000) == 0x18000000)
		describe_literal(word, addr, op);
	else if ((word & 0x3f000000) == 0x08000000)
		describe_ordered(word, &op->effects);
	else if ((word & 0x3f200c00) == 0x38200000)
		describe_atomic(word, &op->effects);
	else if ((word & 0xbe000000) == 0x0c000000)
		describe_structures(word, &op->effects);
	else
		assume_the_worst(word, &op->effects);
}
