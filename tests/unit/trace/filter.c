#include "trace/filter/filter.h"
#include "tests/unit/checks.h"

static struct enumerator states[] = { { "BROKEN", (uint64_t)-2 }, { "IDLE", 0 } };
static const struct type state_type = {
	.kind = TYPE_ENUM, .size = 4, .is_signed = true, .enumerators = states, .nr_enumerators = 2
};
static const struct expr anywhere = { .kind = EXPR_REG };

#define ARG(arg_name, arg_text, kind, size, ...)                                     \
	{                                                                            \
		.name = (arg_name), .text = (arg_text), .format = { kind, size, 0 }, \
		.value = &anywhere, __VA_ARGS__                                      \
	}

static struct plan_arg args[] = {
	ARG("len", "skb->len", FORMAT_HEX, 4),
	ARG("delta", "delta", FORMAT_SIGNED, 1),
	ARG("arg1", "$retval", FORMAT_HEX, 8),
	ARG("state", "state", FORMAT_HEX, 4, .type = &state_type),
	ARG("name", "name", FORMAT_STRING, 0),
	ARG("gone", "gone", FORMAT_HEX, 4),
	ARG("ratio", "ratio", FORMAT_FLOAT, 4),
	ARG("debt", "debt", FORMAT_FLOAT, 8),
	ARG("nought", "nought", FORMAT_FLOAT, 4),
	ARG("nan", "nan", FORMAT_FLOAT, 4),
	ARG("file", "file", FORMAT_HEX, 8, .is_pointer = true),
	ARG("failed", "failed", FORMAT_HEX, 8, .is_pointer = true),
	ARG("pair", "pair", FORMAT_RECORD, 8),
};

#define BYTES(text) .data = { (const uint8_t *)(text), sizeof(text) - 1 }

/*
 * 0x80000004, -3, -22, BROKEN; and of the floats: 0.1, -2.5, -0.0, NaN; of the pointers: -4096, -2
 */
static const struct hit_value values[] = {
	{ BYTES("\x04\0\0\x80") },
	{ BYTES("\xfd") },
	{ BYTES("\xea\xff\xff\xff\xff\xff\xff\xff") },
	{ BYTES("\xfe\xff\xff\xff") },
	{ BYTES("a \"b") },
	{ .unavailable = UNAVAIL_FAULT },
	{ BYTES("\xcd\xcc\xcc\x3d") },
	{ BYTES("\0\0\0\0\0\0\x04\xc0") },
	{ BYTES("\0\0\0\x80") },
	{ BYTES("\0\0\xc0\x7f") },
	{ BYTES("\0\xf0\xff\xff\xff\xff\xff\xff") },
	{ BYTES("\xfe\xff\xff\xff\xff\xff\xff\xff") },
};

static struct error *test(const char *text, bool *holds)
{
	struct plan_arg foreign = ARG("other", "other", FORMAT_HEX, 4);
	struct plan_site sites[] = { { .args = args, .nr_args = ARRAY_SIZE(args) },
				     { .args = &foreign, .nr_args = 1 } };
	struct plan_probe probes[] = { { .sites = { &sites[0], 1, 1 } },
				       { .sites = { &sites[1], 1, 1 } } };
	struct plan plan = { .probes = { probes, 2, 2 } };
	SCOPED(tested_list) struct tested_list lacking = {};
	struct error *err;
	struct hit hit = { .pid = 10, .tid = 11, .cpu = 1, .comm = "x", .values = values };
	SCOPED(arena) struct arena arena = {};
	const struct condition *condition;
	const struct filter *filter;

	TRY(filter__parse(&arena, text, &filter));
	TRY(filter__list_lacking(filter, &plan, &arena, &lacking));
	err = tested_list__derive(&lacking, &plan) ?: tested_list__check(&lacking);
	arena__cleanup(&plan.arena);
	if (err || lacking.len)
		return err ?: error__new(ERR_UNSUPPORTED, "a probe has to compute that");
	TRY(filter__bind(filter, probes, sites, &arena, &condition));
	*holds = condition__holds(condition, &hit);
	return NULL;
}

static void expect(const char *const *texts, bool expected)
{
	for (bool holds = !expected; *texts; texts++) {
		assert_ok(test(*texts, &holds));
		if (holds != expected)
			fail_msg("wrong result for: %s", *texts);
	}
}

#define HOLD(...) expect((const char *[]){ __VA_ARGS__, NULL }, true)
#define FAIL(...) expect((const char *[]){ __VA_ARGS__, NULL }, false)

static void numbers_keep_their_sign(void **state UNUSED)
{
	HOLD("len == 0x80000004", "skb->len>5", "5 < len", "delta == -3", "delta < 1",
	     "delta < len", "delta == 0xfd", "delta != 'a'", "len", "len & 4", "(len & 3) == 0",
	     "tid > pid && cpu == 1");
	FAIL("len == 4", "len == 0x180000004", "delta > 0", "delta == 0x1fd", "!len", "len & 1");
}

static void an_unsigned_error_code_reads_as_negative(void **state UNUSED)
{
	HOLD("$retval < 0", "arg1 == -22", "$retval > -4096", "$retval > 5", "0 > $retval");
	FAIL("$retval >= 0", "$retval < -22");
}

static void only_a_pointer_that_holds_an_error_is_negative(void **state UNUSED)
{
	HOLD("failed < 0", "0 > failed", "failed == -ENOENT", "file >= 0", "!(file < 0)", "file");
	FAIL("file < 0", "failed >= 0");
}

static void constants_have_their_c_names(void **state UNUSED)
{
	HOLD("$retval == -EINVAL", "len != NULL", "cpu == true", "(len & 1) == false");
	FAIL("$retval == -ENOENT", "len == NULL");
}

static void floats_compare_by_value(void **state UNUSED)
{
	HOLD("ratio == 0.1", "ratio < 1", "1e-2 < ratio", "ratio > -3", "ratio", "debt <= -2.5",
	     "debt > -2.6", "debt < 0", "debt != 2.5", "debt > -1e999", "nought == 0",
	     "nought >= 0.0", "!nought");
	FAIL("ratio > 0.1", "ratio < -0.1", "ratio != 0.1", "debt < -2.5", "debt >= -2",
	     "debt == 2.5", "nought < 0", "nought > -0.0", "nan == 0", "nan > 0", "nan < 1e999");
}

static void strings_and_enum_names(void **state UNUSED)
{
	HOLD("state == BROKEN", "state < IDLE", "ns::BROKEN == state", "name == \"a \\\"b\"",
	     "'a \"b' == name", "name != \"a\"", "comm == 'x'");
	FAIL("state == IDLE", "name == \"\"", "comm != \"x\"");
}

static void strings_match_prefixes_and_globs(void **state UNUSED)
{
	HOLD("name ~ 'a*'", "name ~ '*b'", "name ~ '[a-c] ?b'", "name !~ 'b*'",
	     "starts_with(name, 'a ')", "starts_with(name, \"\")", "!starts_with(name, 'a*')",
	     "comm ~ '?'");
	FAIL("name ~ 'a'", "name !~ '*'", "!(name ~ '*b')", "starts_with(comm, 'xy')");
}

static void masks_and_negations_bind_as_people_mean_them(void **state UNUSED)
{
	HOLD("len & 6 == 4", "!len == 1", "!len & 1");
}

static void and_binds_tighter_than_or(void **state UNUSED)
{
	HOLD("len || !len && !len", "!(len && !len)", "!!len", "((len))", "!(!len || delta > 0)");
	FAIL("(len || !len) && !len", "!(len || !len)");
}

static void an_unavailable_value_passes_no_test(void **state UNUSED)
{
	FAIL("gone == 0", "gone != 0", "!(gone == 1)", "len != gone");
	HOLD("gone == 0 || len");
}

static void tests_of_another_probe_are_left_out(void **state UNUSED)
{
	HOLD("other == 1", "other == 1 && len");
	FAIL("other == 1 || !len");
}

static void mistakes_get_a_caret(void **state UNUSED)
{
	static const struct {
		const char *text, *message;
		size_t column;
	} mistakes[] = {
		{ "", "expected a value", 0 },
		{ "len = 1", "does not compare", 4 },
		{ "len == 1x", "expected a number", 7 },
		{ "len == 99999999999999999999", "64 bits", 7 },
		{ "(len == 1", "expected ')'", 9 },
		{ "len 1", "expected an operator", 4 },
		{ "name == \"a", "closing quote", 8 },
		{ "len && lem", "neither a value of the plan", 7 },
		{ "name < \"a\"", "is a string", 0 },
		{ "len == \"a\"", "not a string", 0 },
		{ "len ~ \"a*\"", "not a string", 0 },
		{ "name * 2", "no integer or pointer", 0 },
		{ "pair > 1", "cannot be tested", 0 },
		{ "len > 1.5", "is no integer", 6 },
		{ "ratio > debt", "is no integer", 0 },
		{ "ratio & 1", "masks an integer", 8 },
		{ "len == -EWHAT", "neither a value", 8 },
	};

	array__for_each(mistake, mistakes, ARRAY_SIZE(mistakes)) {
		bool holds;
		SCOPED(error) struct error *err = test(mistake->text, &holds);

		assert_contains(err ? err->message : mistake->text, mistake->message);
		assert_int_equal(err ? err->span.start : SIZE_MAX, mistake->column);
	}
}

static void any_text_gives_a_result_or_an_error(void **state UNUSED)
{
	static const char *const words[] = { "len", "name", "gone", "IDLE", "1",     "-",  "(",
					     ")",   "!",    "&",    "&&",   "||",    "==", "<",
					     "'",   "\"",   "\\",   " ",    "ratio", ".5", "EIO" };
	SCOPED(strbuf) struct strbuf text = {};
	SCOPED(error) struct error *too_deep = NULL;
	uint64_t seed = 1;
	bool holds;

	for (int round = 0; round < 20000; round++) {
		SCOPED(error) struct error *err = NULL;

		strbuf__truncate(&text, 0);
		for (uint64_t left = random_below(&seed, 9); left; left--)
			strbuf__puts(&text, PICK(&seed, words));
		err = test(strbuf__text(&text), &holds);
		assert_true(!err || (err->kind != ERR_NO_MEMORY && err->span.start <= text.len));
	}
	strbuf__truncate(&text, 0);
	for (int i = 0; i < 100000; i++)
		strbuf__putc(&text, '(');
	too_deep = test(strbuf__text(&text), &holds);
	assert_contains(too_deep ? too_deep->message : "", "nested more than");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_keep_their_sign),
		cmocka_unit_test(an_unsigned_error_code_reads_as_negative),
		cmocka_unit_test(only_a_pointer_that_holds_an_error_is_negative),
		cmocka_unit_test(constants_have_their_c_names),
		cmocka_unit_test(floats_compare_by_value),
		cmocka_unit_test(strings_and_enum_names),
		cmocka_unit_test(strings_match_prefixes_and_globs),
		cmocka_unit_test(masks_and_negations_bind_as_people_mean_them),
		cmocka_unit_test(and_binds_tighter_than_or),
		cmocka_unit_test(an_unavailable_value_passes_no_test),
		cmocka_unit_test(tests_of_another_probe_are_left_out),
		cmocka_unit_test(mistakes_get_a_caret),
		cmocka_unit_test(any_text_gives_a_result_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
