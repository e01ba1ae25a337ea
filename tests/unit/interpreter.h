/* What an expr means, written from its header's words. It shares no arithmetic with dwarf/. */
#pragma once

#include "tests/unit/checks.h"
#include "value/expr.h"

#define NR_TEST_REGS 4

struct world {
	uint64_t regs[NR_TEST_REGS], entry_regs[NR_TEST_REGS];
};

/* Mostly numbers at which arithmetic changes its ways. */
static inline uint64_t random_number(uint64_t *seed)
{
	uint64_t power = UINT64_C(1) << random_below(seed, 64);
	uint64_t choices[] = { 0,
			       1,
			       -1,
			       power,
			       power - 1,
			       -power,
			       UINT64_C(1) << 63,
			       random_below(seed, 70),
			       8 * random_below(seed, 8),
			       random_below(seed, UINT64_MAX) };

	return PICK(seed, choices);
}

static inline struct world random_world(uint64_t *seed)
{
	struct world world;

	for (size_t i = 0; i < NR_TEST_REGS; i++) {
		world.regs[i] = random_number(seed);
		world.entry_regs[i] = random_number(seed);
	}
	return world;
}

/* Every address holds a byte that depends on it. */
static inline uint64_t read_memory(uint64_t addr, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | (addr + size + 1) * 0x9e3779b97f4a7c15 >> 56;
	return value;
}

static inline uint64_t take_bits(uint64_t from, unsigned int offset, unsigned int width,
				 bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int bit = 0; bit < (is_signed ? 64 : width); bit++)
		value |= (from >> (offset + MIN(bit, width - 1)) & 1) << bit;
	return value;
}

static inline uint64_t calculate(enum arith_op op, uint64_t left, uint64_t right)
{
	__int128 a = (int64_t)left, b = (int64_t)right;
	unsigned int count = right % 64;
	const uint64_t results[] = {
		[OP_ADD] = a + b,
		[OP_SUB] = a - b,
		[OP_MUL] = a * b,
		[OP_SDIV] = b ? a / b : 0,
		[OP_UDIV] = right ? left / right : 0,
		[OP_SMOD] = b ? a % b : a,
		[OP_UMOD] = right ? left % right : left,
		[OP_AND] = left & right,
		[OP_OR] = left | right,
		[OP_XOR] = left ^ right,
		[OP_SHL] = left * (UINT64_C(1) << count),
		[OP_SHR] = take_bits(left, count, 64 - count, false),
		[OP_SAR] = take_bits(left, count, 64 - count, true),
		[OP_EQ] = a == b,
		[OP_NE] = a != b,
		[OP_SLT] = a < b,
		[OP_SLE] = a <= b,
		[OP_ULT] = left < right,
		[OP_ULE] = left <= right,
	};

	assert_true(op < ARRAY_SIZE(results));
	return results[op];
}

static inline uint64_t interpret(const struct expr *expr, const struct world *world)
{
	struct world at_entry;

	switch (expr->kind) {
	case EXPR_REG:
		assert_true(expr->reg < NR_TEST_REGS);
		return world->regs[expr->reg];
	case EXPR_CONST:
		return expr->constant;
	case EXPR_LOAD:
		return read_memory(interpret(expr->load.base, world) + expr->load.offset,
				   expr->load.size);
	case EXPR_ARITH:
		return calculate(expr->arith.op, interpret(expr->arith.left, world),
				 interpret(expr->arith.right, world));
	case EXPR_BITS:
		assert_in_range(expr->bits.width, 1, 64 - expr->bits.offset);
		return take_bits(interpret(expr->bits.from, world), expr->bits.offset,
				 expr->bits.width, expr->bits.is_signed);
	case EXPR_COND:
		return interpret(interpret(expr->cond.test, world) ? expr->cond.then :
								     expr->cond.otherwise,
				 world);
	case EXPR_ENTRY:
		at_entry = *world;
		memcpy(at_entry.regs, world->entry_regs, sizeof(at_entry.regs));
		return interpret(expr->entry, &at_entry);
	default:
		fail_msg("a node of kind %d is no number here", expr->kind);
		return 0;
	}
}
