#include <inttypes.h>

#include "tests/unit/interpreter.h"

#define NR_TREES 20000

struct builder {
	uint64_t seed;
	struct world world;
	struct arena arena;
};

/* A tree as the constructors fold it, and the value that was asked of them. */
struct built {
	const struct expr *expr;
	uint64_t value;
};

static struct built build_leaf(struct builder *builder)
{
	struct arena *arena = &builder->arena;
	unsigned int reg = random_below(&builder->seed, NR_TEST_REGS);
	uint64_t number = random_number(&builder->seed);

	switch (random_below(&builder->seed, 5)) {
	case 0:
		return (struct built){ expr__entry(arena, expr__reg(arena, reg)),
				       builder->world.entry_regs[reg] };
	case 1:
		return (struct built){ expr__entry(arena, expr__const(arena, number)), number };
	default:
		return (struct built){ expr__reg(arena, reg), builder->world.regs[reg] };
	}
}

static struct built build(struct builder *builder, unsigned int depth)
{
	/* Most rules are about shifts and masks, so those come more often. */
	static const enum arith_op common[] = { OP_SHL, OP_SHR, OP_SAR, OP_AND, OP_ADD };
	struct arena *arena = &builder->arena;
	uint64_t *seed = &builder->seed, number = random_number(seed);
	enum arith_op op =
		random_below(seed, 2) ? PICK(seed, common) : random_below(seed, OP_ULE + 1);
	unsigned int offset = random_below(seed, 2) ? 0 : random_below(seed, 64);
	unsigned int width = 1 + random_below(seed, 64 - offset), size = 1 << random_below(seed, 4);
	bool is_signed = random_below(seed, 2);
	struct built a, b, c;

	if (!depth)
		return build_leaf(builder);
	a = build(builder, depth - 1);
	b = random_below(seed, 3) ? (struct built){ expr__const(arena, number), number } :
				    build(builder, random_below(seed, depth));
	switch (random_below(seed, 8)) {
	case 0:
		return (struct built){ expr__load(arena, a.expr, size, false),
				       read_memory(a.value, size) };
	case 1:
		return (struct built){ expr__add(arena, a.expr, (int64_t)number),
				       a.value + number };
	case 2:
	case 3:
		return (struct built){ expr__bits(arena, a.expr, offset, width, is_signed),
				       take_bits(a.value, offset, width, is_signed) };
	case 4:
		c = build_leaf(builder);
		return (struct built){ expr__cond(arena, b.expr, a.expr, c.expr),
				       b.value ? a.value : c.value };
	case 5:
		return (struct built){ expr__arith(arena, op, b.expr, a.expr),
				       calculate(op, b.value, a.value) };
	default:
		return (struct built){ expr__arith(arena, op, a.expr, b.expr),
				       calculate(op, a.value, b.value) };
	}
}

static void folding_keeps_the_value(void **state UNUSED)
{
	struct builder builder = { .seed = 1 };

	for (int i = 0; i < NR_TREES; i++) {
		SCOPED(strbuf) struct strbuf text = {};
		struct built built;

		builder.world = random_world(&builder.seed);
		built = build(&builder, 1 + i % 5);
		assert_true(expr__equal(built.expr, expr__copy(&builder.arena, built.expr)));
		if (interpret(built.expr, &builder.world) != built.value) {
			expr__format(built.expr, arch__by_name("x86_64"), &text);
			fail_msg("tree %d became %s, which is not %#" PRIx64, i, text.text,
				 built.value);
		}
		arena__cleanup(&builder.arena);
	}
}

static void shifts_and_masks_become_one_bit_range(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};
	const struct expr *reg = expr__reg(&arena, 1);
	const struct expr *up = expr__arith(&arena, OP_SHL, reg, expr__const(&arena, 48));
	const struct expr *down = expr__arith(&arena, OP_SAR, up, expr__const(&arena, 56));

	assert_true(expr__equal(down, expr__bits(&arena, reg, 8, 8, true)));
	assert_true(expr__equal(expr__arith(&arena, OP_AND, expr__const(&arena, 15), down),
				expr__bits(&arena, reg, 8, 4, false)));
	assert_ptr_equal(expr__add(&arena, expr__add(&arena, reg, 8), -8), reg);
}

static void the_count_of_nodes_saturates(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};
	const struct expr *tree = expr__reg(&arena, 1);

	for (int i = 0; i < 100; i++)
		tree = expr__arith(&arena, OP_MUL, tree, tree);
	assert_int_equal(tree->nr_nodes, EXPR_MAX_NODES + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folding_keeps_the_value),
		cmocka_unit_test(shifts_and_masks_become_one_bit_range),
		cmocka_unit_test(the_count_of_nodes_saturates),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
