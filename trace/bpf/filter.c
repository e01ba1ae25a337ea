/* Compiles --if. It must agree with condition__holds(). */
#include "trace/bpf/capture.h"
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
	case TERM_TASK:
		compile__task_fact(compiler, term->constant);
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

/*
 * Brings to SLOT_TEXT enough of the value to compare, and gives how many bytes of @text to compare.
 */
static size_t compile__fetch_text(struct compiler *compiler, const struct plan_arg *arg, size_t len,
				  bool is_whole, struct label *differs, struct failure *failure)
{
	struct capture capture = capture__of_indirect((struct plan_arg *)arg);
	struct assembler *as = compiler->as;
	/* A byte more than the text and its NUL: the helpers always end what they copy. */
	size_t size = MIN(len + 1, plan_arg__text_limit(arg)) + 1;
	enum memory memory;

	compile__await(compiler, arg, &failure->fault);
	if (capture.kind == CAPTURE_COUNTED) {
		memory = compile__counted_parts(compiler, &capture, failure);
		asm__jump_if_imm(as, is_whole ? BPF_JNE : BPF_JLT, R9, (int32_t)len, differs);
		asm__set(as, R9, len);
		if (len)
			compile__counted(compiler, memory, FP, SLOT_TEXT, failure);
		return len;
	}
	memory = compile__text_address(compiler, &capture, failure);
	compile__string(compiler, memory, FP, SLOT_TEXT, (int)size, failure);
	/* No more was read than the array holds, and the verifier lets no other byte be tested. */
	return MIN(len + is_whole, size);
}

/* Of a glob, only what comes before its first sign is tested here. The reader tests the rest. */
static void compile__strings(struct compiler *compiler, const struct condition *test,
			     struct label *holds, struct failure *failure)
{
	const struct plan_arg *arg =
		test->left.kind == TERM_ARG ? &compiler->site->args[test->left.arg] : NULL;
	bool wants_equal = test->comparison == COMPARE_EQ, is_whole = test->match == MATCH_WHOLE;
	struct label *differs = wants_equal ? &failure->fault : holds;
	const char *text = test->right.text;
	size_t len = test->match == MATCH_GLOB ? strcspn(text, GLOB_SIGNS) : strlen(text);
	struct assembler *as = compiler->as;

	if (arg && !arg->value)
		return;
	if (test->match == MATCH_GLOB && (!wants_equal || !len)) {
		asm__jump(as, holds);
		return;
	}
	if (arg && arg->value->kind == EXPR_TEXT) {
		if (!strncmp(arg->value->text, text, len + is_whole) == wants_equal)
			asm__jump(as, holds);
		return;
	}
	if (arg) {
		len = compile__fetch_text(compiler, arg, len, is_whole, differs, failure);
	} else {
		asm__address(as, R1, FP, SLOT_TEXT);
		asm__set(as, R2, len + 2);
		asm__call(as, BPF_FUNC_get_current_comm);
		len += is_whole;
	}
	compare_text(as, text, len, differs);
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
