/* A forward data-flow analysis, which carries a state along every edge until none changes. */
#include "flow/build/values.h"

#define NR_TRACED_REGS 32
#define NR_CELLS 12

/* A place in memory whose contents are known. */
struct traced_cell {
	uint64_t offset;
	uint32_t base; /* an unknown; 0 for a fixed address */
	uint8_t size;  /* 0 if unused */
	struct traced_number value;
};

/* What is known of registers and memory at one instruction. */
struct traced_state {
	struct traced_number regs[NR_TRACED_REGS];
	struct traced_cell cells[NR_CELLS];
	/* The flags hold the comparison of this with @bound, unless its scale is 0. */
	struct traced_number compared;
	uint64_t bound;
	uint8_t next_cell;
	bool is_reached;
};

/*
 * Widths are ignored: an index is small and not negative, so it survives every truncation and
 * extension that a compiler applies to it.
 */

#define MAX_SCALE 8
#define MAX_LIMIT 65536
/* Names of unknowns: the stack pointer on entry, then a few for each instruction and each block. */
#define ENTRY_STACK 1
#define NAMES_PER_PLACE 64
#define NAME_OF_RESULT 48
#define NAME_OF_BOUNDED 49

static struct traced_number constant(uint64_t number)
{
	return (struct traced_number){ .offset = number };
}

static struct traced_number unknown(uint32_t name)
{
	return (struct traced_number){ .unknown = name, .scale = 1 };
}

static uint32_t first_name(size_t place)
{
	return (place + 1) * NAMES_PER_PLACE;
}

static bool same_shape(const struct traced_number *a, const struct traced_number *b)
{
	return a->offset == b->offset && a->scale == b->scale && a->table == b->table &&
	       a->element_size == b->element_size && a->is_signed == b->is_signed;
}

static bool same_number(const struct traced_number *a, const struct traced_number *b)
{
	return a->unknown == b->unknown && same_shape(a, b);
}

static struct traced_number sum(struct traced_number a, struct traced_number b, uint32_t name)
{
	struct traced_number result = a.scale ? a : b;

	if (a.scale && b.scale)
		return unknown(name);
	result.offset = a.offset + b.offset;
	return result;
}

/* What is scaled is an index, and a table starts where its index is 0. */
static struct traced_number scaled(struct traced_number index, unsigned int scale, uint32_t name)
{
	if (scale == 1)
		return index;
	if (index.scale != 1 || index.offset || index.element_size)
		index = unknown(name);
	index.scale = scale;
	return index;
}

static struct traced_number read_reg(const struct traced_state *state, uint8_t reg, uint32_t name)
{
	if (reg == NO_REG)
		return constant(0);
	return reg < NR_TRACED_REGS ? state->regs[reg] : unknown(name);
}

static struct traced_number address_of(const struct traced_state *state,
				       const struct operand *operand, uint32_t name)
{
	struct traced_number addr =
		sum(read_reg(state, operand->reg, name), constant(operand->value), name);

	if (operand->kind != OPERAND_MEMORY)
		return unknown(name);
	if (operand->index == NO_REG)
		return addr;
	return sum(addr, scaled(read_reg(state, operand->index, name), operand->scale, name), name);
}

/* An index into bytes is not scaled, so only the other register tells that this is a table. */
static struct traced_number byte_of_table(const struct traced_state *state,
					  const struct operand *operand, uint32_t name)
{
	struct traced_number base = read_reg(state, operand->reg, name), result = unknown(name);
	struct traced_number index = read_reg(state, operand->index, name);

	if (!base.scale && base.offset + operand->value) {
		result.table = base.offset + operand->value;
		result.element_size = 1;
		result.limit = index.offset || index.element_size ? 0 : index.limit;
	}
	return result;
}

/* arm64's tables count instructions, so their entries are scaled before they are added. */
static struct traced_number sum_with_entry(const struct traced_state *state,
					   const struct operand *operand, uint32_t name)
{
	struct traced_number entry = read_reg(state, operand->index, name);

	if (operand->kind != OPERAND_MEMORY || !entry.element_size || entry.scale != 1 ||
	    entry.offset)
		return address_of(state, operand, name);
	entry.scale = operand->scale;
	entry.is_signed |= operand->is_index_signed && operand->index_size == entry.element_size;
	return sum(sum(read_reg(state, operand->reg, name), constant(operand->value), name), entry,
		   name);
}

static struct traced_number load(const struct traced_state *state, const struct operand *operand,
				 uint32_t name)
{
	struct traced_number addr = address_of(state, operand, name), result = unknown(name);
	bool is_indexed = operand->index != NO_REG && operand->size < sizeof(int32_t);

	if (addr.scale > 1) {
		if (addr.scale == operand->size && addr.offset) {
			result.table = addr.offset;
			result.element_size = operand->size;
			result.limit = addr.element_size ? 0 : addr.limit;
		}
		return result;
	}
	array__for_each(cell, state->cells, NR_CELLS) {
		if (cell->size == operand->size && cell->base == addr.unknown &&
		    cell->offset == addr.offset)
			return cell->value;
	}
	if (addr.scale && is_indexed && operand->size == 1)
		return byte_of_table(state, operand, name);
	/* Where the index is known, gcc still reads the offset from the table. */
	if (!addr.scale && (operand->size == sizeof(int32_t) || is_indexed)) {
		result.table = addr.offset;
		result.element_size = operand->size;
		result.limit = 1;
	}
	return result;
}

static struct traced_number evaluate(const struct traced_state *state,
				     const struct operand *operand, uint32_t name)
{
	switch (operand->kind) {
	case OPERAND_REG:
		return read_reg(state, operand->reg, name);
	case OPERAND_CONST:
		return constant(operand->value);
	case OPERAND_MEMORY:
		return load(state, operand, name);
	case OPERAND_UNKNOWN:
		break;
	}
	return unknown(name);
}

static void remember(struct traced_state *state, struct traced_number addr, uint8_t size,
		     struct traced_number value)
{
	struct traced_cell *spare = NULL;

	if (addr.scale > 1)
		return;
	array__for_each(cell, state->cells, NR_CELLS) {
		if (cell->base == addr.unknown &&
		    (addr.offset - cell->offset < cell->size || cell->offset - addr.offset < size))
			cell->size = 0;
		if (!cell->size)
			spare = cell;
	}
	if (!spare)
		spare = &state->cells[state->next_cell++ % NR_CELLS];
	*spare = (struct traced_cell){ addr.offset, addr.unknown, size, value };
}

/* A table's address in a spill slot is safe from stores through pointers. */
static void forget_memory(struct traced_state *state, bool keep_stack)
{
	array__for_each(cell, state->cells, NR_CELLS) {
		if (cell->base != ENTRY_STACK || (!keep_stack && cell->value.scale))
			cell->size = 0;
	}
}

static void store_pair(struct traced_state *state, const struct insn_effects *effects,
		       uint32_t name)
{
	struct traced_number addr = sum(read_reg(state, effects->store.base, name),
					constant(effects->store.offset), name);
	unsigned int regs[] = { effects->store.reg, effects->store.second_reg };
	uint8_t size = effects->store.size / 2;

	forget_memory(state, addr.unknown == ENTRY_STACK);
	for (size_t i = 0; i < 2 && addr.unknown == ENTRY_STACK; i++, addr.offset += size)
		remember(state, addr, size,
			 effects->store.from_reg ? read_reg(state, regs[i], name) : unknown(name));
}

static struct traced_number compute(const struct traced_state *state, const struct operation *op,
				    uint32_t name)
{
	struct traced_number left = evaluate(state, &op->left, name),
			     right = evaluate(state, &op->right, name);
	struct traced_number result = unknown(name);

	switch (op->kind) {
	case OPERATION_MOVE_SIGNED:
		left.is_signed = left.element_size > 0;
		return left;
	case OPERATION_MOVE:
	case OPERATION_PAGE:
		return left;
	case OPERATION_ADDRESS:
		return sum_with_entry(state, &op->left, name);
	case OPERATION_ADD:
		return sum(left, right, name);
	case OPERATION_SUBTRACT:
		return right.scale ? result : sum(left, constant(-right.offset), name);
	case OPERATION_AND:
		if (!right.scale && right.offset < MAX_LIMIT)
			result.limit = right.offset + 1;
		/* A mask cannot make an index larger. */
		if (left.limit && left.scale == 1 && !left.offset && !left.element_size)
			result.limit = MIN(result.limit ?: MAX_LIMIT, left.limit);
		return result;
	case OPERATION_SHIFT_LEFT:
		if (right.scale || right.offset >= MAX_SCALE || (1U << right.offset) > MAX_SCALE)
			return result;
		return scaled(left, 1U << right.offset, name);
	default:
		return result;
	}
}

static void note_comparison(struct traced_state *state, const struct operation *op, uint32_t name)
{
	state->compared = constant(0);
	if ((op->kind != OPERATION_COMPARE && op->kind != OPERATION_SUBTRACT) ||
	    op->right.kind != OPERAND_CONST)
		return;
	state->compared = evaluate(state, &op->left, name);
	state->bound = op->right.value;
	if (op->left.size < sizeof(uint64_t))
		state->bound &= (UINT64_C(1) << (op->left.size * 8)) - 1;
	if (op->kind == OPERATION_COMPARE && op->left.kind == OPERAND_MEMORY)
		remember(state, address_of(state, &op->left, name), op->left.size, state->compared);
}

/* Runs instruction number @index. */
static void traced_state__step(struct traced_state *state, const struct code *code, size_t index,
			       const struct operation *op)
{
	uint32_t names = first_name(index), name = names + NAME_OF_RESULT;
	struct traced_number result = compute(state, op, name);

	if (op->effects.regs_written & REG_BIT(dso__arch(code->dso)->flags))
		note_comparison(state, op, name);
	if (op->result.kind == OPERAND_MEMORY) {
		struct traced_number addr = address_of(state, &op->result, name);

		forget_memory(state, addr.unknown == ENTRY_STACK);
		if (addr.unknown == ENTRY_STACK)
			remember(state, addr, op->result.size, result);
	} else if (op->effects.store.known && op->effects.store.is_pair) {
		store_pair(state, &op->effects, name);
	} else if (op->effects.writes_memory) {
		forget_memory(state, false);
	}
	for (uint32_t regs = op->effects.regs_written; regs; regs &= regs - 1) {
		unsigned int reg = __builtin_ctz(regs);

		/* gcc keeps a table's address in any register that it knows the callee to spare. */
		if (state->regs[reg].scale || !insn__is_call(&code->insns[index]))
			state->regs[reg] = unknown(names + reg);
	}
	if (op->result.kind == OPERAND_REG && op->result.reg < NR_TRACED_REGS)
		state->regs[op->result.reg] = result;
}

/* The exclusive bound that a branch proves on one of its edges, or 0. */
static uint64_t proven_limit(const struct traced_state *state, enum operation_kind branch,
			     bool is_taken)
{
	if (!state->compared.scale || state->compared.unknown == ENTRY_STACK ||
	    state->bound >= MAX_LIMIT)
		return 0;
	if (branch == (is_taken ? OPERATION_IF_NOT_ABOVE : OPERATION_IF_ABOVE))
		return state->bound + 1;
	return branch == (is_taken ? OPERATION_IF_BELOW : OPERATION_IF_NOT_BELOW) ? state->bound :
										    0;
}

/* Applies the bound that the branch number @index proves on one of its edges, if any. */
static void traced_state__branch(struct traced_state *state, size_t index,
				 enum operation_kind branch, bool is_taken)
{
	struct traced_number bounded = unknown(first_name(index) + NAME_OF_BOUNDED);

	bounded.limit = proven_limit(state, branch, is_taken);
	if (!bounded.limit)
		return;
	array__for_each(reg, state->regs, NR_TRACED_REGS) {
		if (same_number(reg, &state->compared))
			*reg = bounded;
	}
	array__for_each(cell, state->cells, NR_CELLS) {
		if (same_number(&cell->value, &state->compared))
			cell->value = bounded;
	}
	state->compared = bounded;
}

/* Returns whether @into changed. */
static bool merge_value(struct traced_number *into, const struct traced_number *from, uint32_t name)
{
	struct traced_number merged = *into;

	if (!same_shape(into, from))
		merged = unknown(name);
	else if (into->unknown != from->unknown)
		merged.unknown = name;
	if (same_shape(into, from))
		merged.limit = into->limit && from->limit ? MAX(into->limit, from->limit) : 0;
	if (same_number(into, &merged) && into->limit == merged.limit)
		return false;
	*into = merged;
	return true;
}

/* Returns whether @into changed. @place is a number that no other join, and no instruction, has. */
static bool traced_state__merge(struct traced_state *into, const struct traced_state *from,
				size_t place)
{
	uint32_t names = first_name(place);
	bool changed = false;

	for (unsigned int reg = 0; reg < NR_TRACED_REGS; reg++)
		changed |= merge_value(&into->regs[reg], &from->regs[reg], names + reg);
	for (unsigned int i = 0; i < NR_CELLS; i++) {
		struct traced_cell *cell = &into->cells[i];
		const struct traced_cell *match = NULL;

		if (!cell->size)
			continue;
		array__for_each(other, from->cells, NR_CELLS) {
			if (other->size == cell->size && other->base == cell->base &&
			    other->offset == cell->offset)
				match = other;
		}
		if (!match)
			cell->size = 0;
		changed |= !match ||
			   merge_value(&cell->value, &match->value, names + NR_TRACED_REGS + i);
	}
	if (into->compared.scale &&
	    (!same_number(&into->compared, &from->compared) || into->bound != from->bound)) {
		into->compared = constant(0);
		changed = true;
	}
	return changed;
}

/* Makes a zeroed state that of a function's first instruction. */
static void traced_state__enter(struct traced_state *state, const struct arch *arch)
{
	for (unsigned int reg = 0; reg < NR_TRACED_REGS; reg++)
		state->regs[reg] = unknown(reg == arch->sp ? ENTRY_STACK : ENTRY_STACK + 1 + reg);
	state->is_reached = true;
}

/* Fills in @jump from the state before it. */
static void traced_state__describe(const struct traced_state *state, const struct code *code,
				   const struct operation *op, struct jump_facts *jump)
{
	uint32_t name = first_name(jump->insn - code->insns) + NAME_OF_RESULT;
	struct traced_number entry_stack = unknown(ENTRY_STACK);

	jump->is_reached = state->is_reached;
	jump->frame_is_gone = same_number(&state->regs[dso__arch(code->dso)->sp], &entry_stack);
	jump->target = jump->reg == NO_REG ? evaluate(state, &op->left, name) :
					     read_reg(state, jump->reg, name);
}

struct analysis {
	const struct code *code;
	const struct operation *ops;
	struct traced_state *entering; /* for each block */
	bool *is_pending;
};

static void flow_along(struct analysis *analysis, struct traced_state state, size_t last,
		       const struct edge *edge)
{
	struct traced_state *entering = &analysis->entering[edge->block];
	const struct code *code = analysis->code;
	bool is_join = code->blocks[edge->block].nr_preds > 1 || edge->block == code->entry_block;

	traced_state__branch(&state, last, analysis->ops[last].kind, edge->kind == EDGE_JUMP);
	/* Every cycle has a join, and values at a join only lose detail, so this ends. */
	if (!is_join || !entering->is_reached)
		*entering = state;
	else if (!traced_state__merge(entering, &state, code->nr_insns + edge->block))
		return;
	analysis->is_pending[edge->block] = true;
}

/* The state before the block's last instruction. */
static struct traced_state run_to_last(const struct analysis *analysis, uint32_t index)
{
	const struct block *block = &analysis->code->blocks[index];
	struct traced_state state = analysis->entering[index];

	for (size_t i = block->first; i + 1 < block->first + block->nr_insns; i++)
		traced_state__step(&state, analysis->code, i, &analysis->ops[i]);
	return state;
}

static void settle(struct analysis *analysis)
{
	const struct code *code = analysis->code;

	traced_state__enter(&analysis->entering[code->entry_block], dso__arch(code->dso));
	analysis->is_pending[code->entry_block] = true;
	for (bool busy = true; busy;) {
		busy = false;
		for (uint32_t i = 0; i < code->nr_blocks; i++) {
			const struct block *block = &code->blocks[i];
			size_t last = block->first + block->nr_insns - 1;
			struct traced_state state;

			if (!analysis->is_pending[i])
				continue;
			analysis->is_pending[i] = false;
			busy = true;
			state = run_to_last(analysis, i);
			traced_state__step(&state, code, last, &analysis->ops[last]);
			array__for_each(edge, block->succs, block->nr_succs)
				flow_along(analysis, state, last, edge);
		}
	}
}

struct error *code__trace_values(const struct code *code, const struct operation *ops,
				 struct jump_list *jumps)
{
	SCOPED(heap) struct traced_state *entering = calloc(code->nr_blocks, sizeof(*entering));
	SCOPED(heap) bool *is_pending = calloc(code->nr_blocks, sizeof(*is_pending));
	struct analysis analysis = { code, ops, entering, is_pending };

	TRY_ALLOC(entering && is_pending);
	settle(&analysis);
	vec__for_each(jump, jumps) {
		struct traced_state state = run_to_last(&analysis, jump->insn->block);

		traced_state__describe(&state, code, &ops[jump->insn - code->insns], jump);
	}
	return NULL;
}
