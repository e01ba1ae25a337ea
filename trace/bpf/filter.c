/* Compiles --if. It must agree with condition__holds(). */
#include "trace/bpf/site.h"

static void compile__term(struct compiler *compiler, const struct term *term,
			  struct failure *failure)
{
	struct assembler *as = compiler->as;
	const struct expr *value;

	switch (term->kind) {
	case TERM_ARG:
		value = compiler->site->args[term->arg].value;
		if (!value) {
			asm__jump(as, &failure->fault);
			break;
		}
		compile__await(compiler, &compiler->site->args[term->arg], &failure->fault);
		compile__number(compiler, value, failure);
		compile__extend(compiler, term->size * 8, term->is_signed);
		break;
	case TERM_PID:
	case TERM_TID:
		asm__load(as, BPF_DW, R0, FP, SLOT_IDS);
		if (term->kind == TERM_PID)
			asm__op_imm(as, BPF_RSH, R0, 32);
		compile__extend(compiler, 32, false);
		break;
	case TERM_CPU:
		asm__call(as, BPF_FUNC_get_smp_processor_id);
		break;
	case TERM_CONSTANT:
	case TERM_TEXT:
	case TERM_COMM:
		asm__set(as, R0, term->constant);
		break;
	}
	if (term->mask != UINT64_MAX) {
		asm__set(as, R1, term->mask);
		asm__op(as, BPF_AND, R0, R1);
	}
}

static void compile__numbers(struct compiler *compiler, const struct condition *test,
			     struct label *holds, struct failure *failure)
{
	static const int jumps[][2] = {
		[COMPARE_EQ] = { BPF_JEQ, BPF_JEQ },  [COMPARE_NE] = { BPF_JNE, BPF_JNE },
		[COMPARE_LT] = { BPF_JLT, BPF_JSLT }, [COMPARE_GE] = { BPF_JGE, BPF_JSGE },
		[COMPARE_GT] = { BPF_JGT, BPF_JSGT }, [COMPARE_LE] = { BPF_JLE, BPF_JSLE },
	};

	compile__term(compiler, &test->left, failure);
	compile__push(compiler);
	compile__term(compiler, &test->right, failure);
	compile__pop(compiler, R1);
	asm__jump_if(compiler->as, jumps[test->comparison][test->is_signed], R1, R0, holds);
}

/* Jumps to @differs unless the string in SLOT_TEXT starts with @size bytes of @text. */
static void compare_text(struct assembler *as, const char *text, size_t size, struct label *differs)
{
	for (size_t i = 0; i < size; i++) {
		asm__load(as, BPF_B, R0, FP, SLOT_TEXT + (int)i);
		asm__jump_if_imm(as, BPF_JNE, R0, (uint8_t)text[i], differs);
	}
}

static void compile__strings(struct compiler *compiler, const struct condition *test,
			     struct label *holds, struct failure *failure)
{
	const struct plan_arg *arg =
		test->left.kind == TERM_ARG ? &compiler->site->args[test->left.arg] : NULL;
	bool wants_equal = test->comparison == COMPARE_EQ;
	const char *text = test->right.text;
	/* A byte more than the text and its NUL: the helpers always end what they copy. */
	int size = (int)strlen(text) + 2;
	struct assembler *as = compiler->as;

	if (arg && !arg->value)
		return;
	if (arg && arg->value->kind == EXPR_TEXT) {
		if (!strcmp(arg->value->text, text) == wants_equal)
			asm__jump(as, holds);
		return;
	}
	if (arg) {
		size = (int)MIN((size_t)size - 1, plan_arg__text_limit(arg)) + 1;
		compile__await(compiler, arg, &failure->fault);
		compile__string(compiler, arg->value, arg->format.kind == FORMAT_USTRING, FP,
				SLOT_TEXT, size, failure);
	} else {
		asm__address(as, R1, FP, SLOT_TEXT);
		asm__set(as, R2, size);
		asm__call(as, BPF_FUNC_get_current_comm);
	}
	/* No more was read than the array holds, and the verifier lets no other byte be tested. */
	compare_text(as, text, MIN(strlen(text) + 1, (size_t)size),
		     wants_equal ? &failure->fault : holds);
	if (wants_equal)
		asm__jump(as, holds);
}

void compile__condition(struct compiler *compiler, const struct condition *condition,
			struct label *otherwise)
{
	struct label holds = {}, second = {};
	struct assembler *as = compiler->as;
	struct failure failure = {};

	switch (condition->kind) {
	case CONDITION_AND:
		compile__condition(compiler, condition->first, otherwise);
		compile__condition(compiler, condition->second, otherwise);
		return;
	case CONDITION_OR:
		compile__condition(compiler, condition->first, &second);
		asm__jump(as, &holds);
		asm__place(as, &second);
		compile__condition(compiler, condition->second, otherwise);
		asm__place(as, &holds);
		return;
	case CONDITION_NUMBERS:
		compile__numbers(compiler, condition, &holds, &failure);
		break;
	case CONDITION_STRINGS:
		compile__strings(compiler, condition, &holds, &failure);
		break;
	case CONDITION_FALSE:
		break;
	}
	failure__place(&failure, as);
	asm__jump(as, otherwise);
	asm__place(as, &holds);
}
