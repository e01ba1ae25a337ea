#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "arch/x86_64/x86_64.h"

#define CODE(text) ((struct bytes){ (const uint8_t *)(text), sizeof(text) - 1 })
#define HERE ((struct elf_addr){ 0x1000 })

static struct insn decoded(struct bytes code)
{
	struct insn insn;

	assert_true(arch_x86_64.decode(code, HERE, &insn));
	assert_int_equal(insn.size, code.size);
	return insn;
}

static struct operation operation_of(struct bytes code)
{
	struct operation op;

	assert_true(arch_x86_64.operation(code, HERE, &op));
	return op;
}

static void registers_go_by_name_and_number(void **state UNUSED)
{
	const struct arch *arch = arch__by_machine(EM_X86_64);

	assert_ptr_equal(arch, arch__by_name("x86_64"));
	assert_null(arch__by_machine(EM_VAX));
	assert_string_equal(arch__reg(arch, 5)->name, "di");
	assert_int_equal(arch__reg_by_name(arch, "dx")->number, 1);
	assert_null(arch__reg(arch, X86_XMM0));
	assert_null(arch__reg_by_name(arch, "rax"));
}

static void refusal_names_read_back(void **state UNUSED)
{
	enum refusal refusal;

#define X(id, name, description)                         \
	assert_true(refusal__from_name(name, &refusal)); \
	assert_int_equal(refusal, REFUSAL_##id);
	REFUSALS(X)
#undef X
	assert_false(refusal__from_name("no-such-reason", &refusal));
}

static void flow_and_targets(void **state UNUSED)
{
	struct insn insn;

	assert_int_equal(decoded(CODE("\xeb\xfe")).target.v, HERE.v);
	assert_int_equal(decoded(CODE("\xe8\x10\0\0\0")).target.v, HERE.v + 0x15);
	assert_int_equal(decoded(CODE("\xe3\x02")).flow, FLOW_BRANCH);		  /* jrcxz */
	assert_int_equal(decoded(CODE("\xc7\xf8\0\0\0\0")).flow, FLOW_BRANCH);	  /* xbegin */
	assert_int_equal(decoded(CODE("\x3e\xff\xe0")).flow, FLOW_JUMP_INDIRECT); /* notrack */
	assert_int_equal(decoded(CODE("\x48\x8d\x05\0\0\0\0")).flow, FLOW_NEXT);  /* lea 0(%rip) */
	assert_int_equal(decoded(CODE("\x0f\xb9\xcc")).flow, FLOW_TRAP);	  /* ud1 */
	assert_true(decoded(CODE("\xf3\x0f\x1e\xfa")).is_landing);
	assert_false(arch_x86_64.decode(CODE("\xe8\0"), HERE, &insn));
	assert_false(arch_x86_64.decode((struct bytes){}, HERE, &insn));
}

static void probes_on_single_instructions(void **state UNUSED)
{
	const struct {
		struct bytes code;
		enum refusal kprobe, uprobe;
	} cases[] = {
		{ CODE("\x90"), REFUSAL_NONE, REFUSAL_NONE },
		{ CODE("\xf3\x90"), REFUSAL_NONE, REFUSAL_NONE },		    /* pause */
		{ CODE("\x49\x90"), REFUSAL_NONE, REFUSAL_INSN_HARMFUL },	    /* xchg */
		{ CODE("\x0f\x0b"), REFUSAL_BUG, REFUSAL_NONE },		    /* ud2 */
		{ CODE("\xcc"), REFUSAL_INSN_REJECTED, REFUSAL_INSN_REJECTED },	    /* int3 */
		{ CODE("\x8e\xd0"), REFUSAL_INSN_REJECTED, REFUSAL_INSN_REJECTED }, /* to %ss */
		{ CODE("\xff\xd0"), REFUSAL_NONE, REFUSAL_NONE },		    /* call *%rax */
		{ CODE("\xff\x10"), REFUSAL_INSN_REJECTED, REFUSAL_NONE },     /* call *(%rax) */
		{ CODE("\x0f\x01\xc1"), REFUSAL_INSN_REJECTED, REFUSAL_NONE }, /* vmcall */
		{ CODE("\x3e\xff\xe0"), REFUSAL_NONE, REFUSAL_INSN_REJECTED }, /* notrack */
		{ CODE("\x66\x66\x48\xe8\0\0\0\0"), REFUSAL_NONE, REFUSAL_INSN_REJECTED }, /* TLS */
		{ CODE("\x66\x0f\xeb\xc1"), REFUSAL_NONE, REFUSAL_NONE },		   /* por */
		{ CODE("\xc5\xfd\xeb\xc1"), REFUSAL_INSN_HARMFUL, REFUSAL_INSN_HARMFUL }, /* vpor */
		{ CODE("\xc5\xf8\x77"), REFUSAL_INSN_HARMFUL,
		  REFUSAL_INSN_HARMFUL },					   /* vzeroupper */
		{ CODE("\xc5\xfd\xef\xc1"), REFUSAL_NONE, REFUSAL_INSN_REJECTED }, /* vpxor */
		{ CODE("\xc5\xfd\xfe\xc1"), REFUSAL_NONE, REFUSAL_NONE },	   /* vpaddd */
		{ CODE("\xaa"), REFUSAL_NONE, REFUSAL_NONE },			   /* stos */
		{ CODE("\xf3\xaa"), REFUSAL_NONE, REFUSAL_INSN_REPEATS },
	};

	array__for_each(item, cases, ARRAY_SIZE(cases)) {
		assert_int_equal(decoded(item->code).kprobe, item->kprobe);
		assert_int_equal(decoded(item->code).uprobe, item->uprobe);
	}
}

static void effects_include_hidden_operands(void **state UNUSED)
{
	struct insn_effects divide = operation_of(CODE("\x48\xf7\xf1")).effects;
	struct insn_effects call = operation_of(CODE("\xff\xd0")).effects;
	struct insn_effects push = operation_of(CODE("\x57")).effects;
	struct insn_effects store = operation_of(CODE("\x89\x75\xec")).effects;

	assert_int_equal(divide.regs_written,
			 REG_BIT(X86_AX) | REG_BIT(X86_DX) | REG_BIT(X86_FLAGS));
	assert_false(divide.writes_memory);
	assert_true(call.writes_memory && (call.regs_written & REG_BIT(X86_R11)));
	assert_false(call.regs_written & REG_BIT(X86_BX));
	assert_true(push.store.known && push.store.offset == -8 && push.store.reg == X86_DI);
	assert_true(store.store.from_reg && store.store.base == X86_BP &&
		    store.store.offset == -20);
	assert_int_equal(operation_of(CODE("\x31\xc0")).effects.regs_read, 0);
}

#ifdef __x86_64__
#define TRY_CONDITION(code, suffix)                                                  \
	do {                                                                         \
		asm("sub $128, %%rsp; cmp %3, %2; set" suffix " %0; pushfq; pop %1;" \
		    "add $128, %%rsp"                                                \
		    : "=&q"(taken[code]), "=&r"(flags)                               \
		    : "r"(*left), "r"(*right)                                        \
		    : "cc");                                                         \
	} while (0)

/* The processor itself says what each condition means. */
static void branch_tests_agree_with_the_processor(void **state UNUSED)
{
	static const int64_t numbers[] = { INT64_MIN, -1, 0, 1, 3, INT64_MAX };

	array__for_each(left, numbers, ARRAY_SIZE(numbers)) {
		array__for_each(right, numbers, ARRAY_SIZE(numbers)) {
			uint64_t flags;
			bool taken[8];

			TRY_CONDITION(0, "o");
			TRY_CONDITION(1, "b");
			TRY_CONDITION(2, "e");
			TRY_CONDITION(3, "be");
			TRY_CONDITION(4, "s");
			TRY_CONDITION(5, "p");
			TRY_CONDITION(6, "l");
			TRY_CONDITION(7, "le");
			for (uint8_t i = 0; i < 16; i++) {
				uint8_t jump[] = { 0x70 + i, 0 };
				struct branch_test test;

				assert_true(
					arch_x86_64.branch_test((struct bytes){ jump, 2 }, &test));
				assert_int_equal(((flags & test.any) ||
						  __builtin_parityll(flags & test.odd)) !=
							 test.negated,
						 taken[i / 2] != (i & 1));
			}
		}
	}
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_go_by_name_and_number),
		cmocka_unit_test(refusal_names_read_back),
		cmocka_unit_test(flow_and_targets),
		cmocka_unit_test(probes_on_single_instructions),
		cmocka_unit_test(effects_include_hidden_operands),
#ifdef __x86_64__
		cmocka_unit_test(branch_tests_agree_with_the_processor),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
