/* The words are what GNU as makes of the text beside them. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "arch/arm64/arm64.h"

#define CODE(...)                                                      \
	((struct bytes){ (const uint8_t *)(uint32_t[]){ __VA_ARGS__ }, \
			 sizeof((uint32_t[]){ __VA_ARGS__ }) })
#define HERE ((struct elf_addr){ 0x11008 })
#define X(n) REG_BIT(n)
#define SP REG_BIT(ARM64_SP)
#define FLAGS REG_BIT(ARM64_PSTATE)

static struct insn decoded(uint32_t word)
{
	struct insn insn;

	assert_true(arch_arm64.decode(CODE(word), HERE, &insn));
	return insn;
}

static void registers_go_by_name_and_number(void **state UNUSED)
{
	const struct arch *arch = arch__by_machine(EM_AARCH64);

	assert_ptr_equal(arch, arch__by_name("arm64"));
	assert_string_equal(arch__reg(arch, 31)->name, "sp");
	assert_int_equal(arch__reg_by_name(arch, "x30")->pt_regs_offset, 240);
	assert_null(arch__reg(arch, 64));
}

static void flow_and_targets(void **state UNUSED)
{
	static const struct {
		uint32_t word;
		enum insn_flow flow;
		int distance;
	} cases[] = {
		{ 0x17fffffe, FLOW_JUMP, -8 },	       /* b .-8 */
		{ 0x94000400, FLOW_CALL, 4096 },       /* bl .+4096 */
		{ 0x54000061, FLOW_BRANCH, 12 },       /* b.ne .+12 */
		{ 0x5400006e, FLOW_JUMP, 12 },	       /* b.al .+12 */
		{ 0x35ffffe3, FLOW_BRANCH, -4 },       /* cbnz w3, .-4 */
		{ 0xb6fc0000, FLOW_BRANCH, -32768 },   /* tbz x0, #63, .-32768 */
		{ 0xd61f0020, FLOW_JUMP_INDIRECT, 0 }, /* br x1 */
		{ 0xd71f0822, FLOW_JUMP_INDIRECT, 0 }, /* braa x1, x2 */
		{ 0xd63f0020, FLOW_CALL_INDIRECT, 0 }, /* blr x1 */
		{ 0xd65f03c0, FLOW_RETURN, 0 },	       /* ret */
		{ 0xd65f0bff, FLOW_RETURN, 0 },	       /* retaa */
		{ 0xd69f03e0, FLOW_RETURN, 0 },	       /* eret */
		{ 0xd4210000, FLOW_TRAP, 0 },	       /* brk #0x800 */
		{ 0x00000000, FLOW_TRAP, 0 },	       /* udf #0 */
		{ 0xd4000001, FLOW_NEXT, 0 },	       /* svc #0 */
		{ 0x10000040, FLOW_NEXT, 0 },	       /* adr x0, .+8 */
	};
	struct insn insn;

	array__for_each(each, cases, ARRAY_SIZE(cases)) {
		insn = decoded(each->word);
		assert_int_equal(insn.flow, each->flow);
		assert_int_equal(insn.target.v, each->distance ? HERE.v + each->distance : 0);
	}
	assert_false(arch_arm64.decode(CODE(0x02000000), HERE, &insn));
	assert_false(arch_arm64.decode(CODE(0xd503201f), (struct elf_addr){ 2 }, &insn));
	assert_false(arch_arm64.decode((struct bytes){ (const uint8_t *)"\x1f\x20\x03", 3 }, HERE,
				       &insn));
}

static void effects_name_every_register(void **state UNUSED)
{
	static const struct {
		uint32_t word;
		bool writes_memory;
		uint64_t written, read;
	} cases[] = {
		{ 0xa9be7bfd, true, SP, SP | X(29) | X(30) },	 /* stp x29, x30, [sp, #-32]! */
		{ 0xa8c27bfd, false, SP | X(29) | X(30), SP },	 /* ldp x29, x30, [sp], #32 */
		{ 0xb822783f, true, 0, X(1) | X(2) },		 /* str wzr, [x1, x2, lsl #2] */
		{ 0x3cc10420, false, X(1), X(1) },		 /* ldr q0, [x1], #16 */
		{ 0x4cc27020, false, X(1), X(1) | X(2) },	 /* ld1 {v0.16b}, [x1], x2 */
		{ 0xf9800020, false, 0, X(1) },			 /* prfm pldl1keep, [x1] */
		{ 0xc8037ca4, true, X(3), X(4) | X(5) },	 /* stxr w3, x4, [x5] */
		{ 0xc87f0861, false, X(1) | X(2), X(3) },	 /* ldxp x1, x2, [x3] */
		{ 0xc8e1fc62, true, X(1), X(1) | X(2) | X(3) },	 /* casal x1, x2, [x3] */
		{ 0x48207c82, true, X(0) | X(1), X(5) - 1 },	 /* casp x0, x1, x2, x3, [x4] */
		{ 0xf8210062, true, X(2), X(1) | X(3) },	 /* ldadd x1, x2, [x3] */
		{ 0xf8bfc061, false, X(1), X(3) },		 /* ldapr x1, [x3] */
		{ 0xf10043ff, false, FLAGS, SP },		 /* cmp sp, #16 */
		{ 0x927cec3f, false, SP, X(1) },		 /* and sp, x1, #-16 */
		{ 0xf240003f, false, FLAGS, X(1) },		 /* tst x1, #1 */
		{ 0xf2a00021, false, X(1), X(1) },		 /* movk x1, #1, lsl #16 */
		{ 0xb37c0c41, false, X(1), X(1) | X(2) },	 /* bfi x1, x2, #4, #4 */
		{ 0xfa421824, false, FLAGS, FLAGS | X(1) },	 /* ccmp x1, #2, #4, ne */
		{ 0x9a9f0041, false, X(1), FLAGS | X(2) },	 /* csel x1, x2, xzr, eq */
		{ 0x9b031041, false, X(1), X(2) | X(3) | X(4) }, /* madd x1, x2, x3, x4 */
		{ 0x9e660041, false, X(1), 0 },			 /* fmov x1, d2 */
		{ 0x9e620041, false, 0, X(2) },			 /* scvtf d1, x2 */
		{ 0x1e18f041, false, X(1), 0 },			 /* fcvtzs w1, s2, #4 */
		{ 0x0e073c41, false, X(1), 0 },			 /* umov w1, v2.b[3] */
		{ 0x1e622020, false, FLAGS, 0 },		 /* fcmp d1, d2 */
		{ 0x1e632841, false, 0, 0 },			 /* fadd d1, d2, d3 */
		{ 0xd5384101, false, X(1), 0 },			 /* mrs x1, sp_el0 */
		{ 0xd503233f, false, X(30), X(30) },		 /* paciasp */
		{ 0xd503245f, false, 0, 0 },			 /* bti c */
	};

	array__for_each(each, cases, ARRAY_SIZE(cases)) {
		struct operation op;

		assert_true(arch_arm64.operation(CODE(each->word), HERE, &op));
		if (op.effects.regs_written != each->written ||
		    op.effects.regs_read != each->read ||
		    op.effects.writes_memory != each->writes_memory)
			fail_msg("%08x", each->word);
	}
}

static bool is_taken(uint32_t word, uint64_t value)
{
	struct branch_test test;

	assert_true(arch_arm64.branch_test(CODE(word), &test));
	return ((value ^ test.flipped) & test.any || __builtin_parityll(value & test.odd)) !=
	       test.negated;
}

static void conditions_mean_what_their_names_say(void **state UNUSED)
{
	static const int32_t numbers[] = { 0, 1, -1, 5, INT32_MAX, INT32_MIN };

	array__for_each(a, numbers, ARRAY_SIZE(numbers)) {
		array__for_each(b, numbers, ARRAY_SIZE(numbers)) {
			uint32_t x = *a, y = *b;
			int32_t difference;
			bool overflows = __builtin_sub_overflow(*a, *b, &difference);
			/* eq, hs, mi, vs, hi, ge and gt; each is followed by its opposite. */
			bool holds[] = { x == y, x >= y, difference<0, overflows, x> y, *a >= *b,
					 *a > *b };
			uint64_t flags =
				(uint64_t)(8 * holds[2] + 4 * holds[0] + 2 * holds[1] + holds[3])
				<< 28;

			for (uint32_t condition = 0; condition < 14; condition++)
				assert_int_equal(is_taken(0x54000040 | condition, flags),
						 holds[condition / 2] ^ (condition & 1));
		}
	}
	assert_true(is_taken(0x34000041, UINT64_C(1) << 32));  /* cbz w1 */
	assert_false(is_taken(0xb4000041, UINT64_C(1) << 32)); /* cbz x1 */
	assert_true(is_taken(0xb7080041, UINT64_C(1) << 33));  /* tbnz x1, #33 */
	assert_false(is_taken(0xb7080041, 2));
}

static void plt_stubs_name_their_slot(void **state UNUSED)
{
	/* adrp x16, two pages on; ldr x17, [x16, #24]; the second after a bti */
	assert_int_equal(arch_arm64.plt_slot(CODE(0xd0000010, 0xf9400e11), HERE).v, 0x13018);
	assert_int_equal(arch_arm64.plt_slot(CODE(0xd503245f, 0xd0000010, 0xf9400e11), HERE).v,
			 0x13018);
	assert_int_equal(arch_arm64.plt_slot(CODE(0xd0000010), HERE).v, 0);
}

static void text_reads_as_it_was_written(void **state UNUSED)
{
	static const struct {
		uint32_t word;
		const char *text;
	} cases[] = {
		{ 0x91002020, "add x0, x1, #8" },
		{ 0x34000080, "cbz w0, 0x11018" },
		{ 0x361fffc0, "tbz w0, #3, 0x11000" },
		{ 0xd503233f, "paciasp" },
		{ 0xd50324df, "bti jc" },
		{ 0xd65f0fff, "retab" },
		{ 0x88e1ffff, "casal w1, wzr, [sp]" },
		{ 0x38610062, "ldaddlb w1, w2, [x3]" },
		{ 0xf8a18062, "swpa x1, x2, [x3]" },
		{ 0x2518e3e0, ".inst 0x2518e3e0" },
	};

	array__for_each(each, cases, ARRAY_SIZE(cases)) {
		struct insn_text text;
		char line[sizeof(text)];

		assert_true(arch_arm64.format(CODE(each->word), HERE, SYNTAX_ATT, &text));
		snprintf(line, sizeof(line), "%s%s%s", text.mnemonic, *text.operands ? " " : "",
			 text.operands);
		assert_string_equal(line, each->text);
	}
}

static void any_word_is_safe_to_decode(void **state UNUSED)
{
	uint32_t word = 1;

	for (int i = 0; i < 200000; i++, word = word * 1664525 + 1013904223) {
		struct operation op;
		struct insn insn;
		bool is_code = arch_arm64.decode(CODE(word), HERE, &insn);

		assert_int_equal(arch_arm64.operation(CODE(word), HERE, &op), is_code);
		if (is_code && op.result.kind == OPERAND_REG)
			assert_true(op.effects.regs_written & REG_BIT(op.result.reg));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_go_by_name_and_number),
		cmocka_unit_test(flow_and_targets),
		cmocka_unit_test(effects_name_every_register),
		cmocka_unit_test(conditions_mean_what_their_names_say),
		cmocka_unit_test(plt_stubs_name_their_slot),
		cmocka_unit_test(text_reads_as_it_was_written),
		cmocka_unit_test(any_word_is_safe_to_decode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
