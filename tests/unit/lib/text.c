#include "tests/unit/checks.h"

#include "lib/json.h"
#include "lib/text.h"

struct capture {
	FILE *out;
	char *text;
	size_t len;
};

static void capture__start(struct capture *capture)
{
	capture->out = open_memstream(&capture->text, &capture->len);
	assert_non_null(capture->out);
}

static void capture__expect(struct capture *capture, const char *expected)
{
	fclose(capture->out);
	assert_string_equal(capture->text, expected);
	free(capture->text);
}

static void only_the_formats_own_newlines_survive(void **state UNUSED)
{
	struct capture capture;

	capture__start(&capture);
	text__printf(capture.out, "\n%s\t%s\n", "größe\033[2J", "a\r\n");
	capture__expect(&capture, "\ngröße\\x1b[2J\ta\\x0d\\x0a\n");
}

static void invalid_and_invisible_characters_are_escaped(void **state UNUSED)
{
	/*
	 * A C1 control, an overlong slash, a surrogate, a line separator and a cut-off character.
	 */
	static const char text[] = "\xc2\x9b|\xc0\xaf|\xed\xa0\x80|\xe2\x80\xa8|\xe2\x82";
	SCOPED(strbuf) struct strbuf shown = {};

	text__escape(&shown, text, strlen(text));
	assert_string_equal(shown.text,
			    "\\xc2\\x9b|\\xc0\\xaf|\\xed\\xa0\\x80|\\xe2\\x80\\xa8|\\xe2\\x82");
}

static void json_is_valid_whatever_goes_in(void **state UNUSED)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_ONE_LINE);
	struct capture capture;

	json__string(root, "k\xff", "\"é\x1b\x7f\xc2\x9b\xe2\x82");
	json__uint(root, "max", UINT64_MAX);
	json__double(json__array(root, "list"), NULL, -__builtin_inf());
	capture__start(&capture);
	assert_ok(json_doc__print(&doc, capture.out));
	capture__expect(&capture,
			"{\"k\xef\xbf\xbd\":\"\\\"é\\u001b\\u007f\\u009b\xef\xbf\xbd\xef\xbf\xbd\","
			"\"max\":18446744073709551615,\"list\":[\"-inf\"]}\n");
}

static void json_closes_what_is_open_and_refuses_to_go_back(void **state UNUSED)
{
	SCOPED(json_doc) struct json_doc doc = {};
	struct json root = json_doc__root(&doc, JSON_INDENTED), list = json__array(root, "a");
	SCOPED(error) struct error *err = NULL;
	const char *text = "";

	json__array(json__object(list, NULL), "b");
	json__int(root, "c", -1);
	assert_ok(json_doc__end(&doc, &text));
	assert_string_equal(text,
			    "{\n  \"a\": [\n    {\n      \"b\": []\n    }\n  ],\n  \"c\": -1\n}");
	root = json_doc__root(&doc, JSON_ONE_LINE);
	list = json__array(root, "a");
	json__array(root, "b");
	json__null(list, NULL);
	err = json_doc__end(&doc, &text);
	assert_non_null(err);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_formats_own_newlines_survive),
		cmocka_unit_test(invalid_and_invisible_characters_are_escaped),
		cmocka_unit_test(json_is_valid_whatever_goes_in),
		cmocka_unit_test(json_closes_what_is_open_and_refuses_to_go_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
