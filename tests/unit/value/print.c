#include <math.h>

#include "tests/unit/checks.h"
#include "value/print.h"

/* Gives why a part is missing. */
static enum unavailable assert_shown(struct value_style arg, const void *object, const char *text,
				     const char *json)
{
	struct hit_value value = { .data = { object,
					     (size_t)arg.format.size * MAX(arg.format.count, 1) } };
	SCOPED(strbuf) struct strbuf out = {}, wanted = {};
	SCOPED(json_doc) struct json_doc doc = {};
	enum unavailable missing = hit_value__format(&value, arg, &out).missing;
	const char *written = "";

	assert_string_equal(strbuf__text(&out), text);
	assert_int_equal(
		hit_value__write_json(&value, arg, json_doc__root(&doc, JSON_ONE_LINE), "v")
			.missing,
		missing);
	assert_ok(json_doc__end(&doc, &written));
	strbuf__printf(&wanted, "{\"v\":%s}", json);
	assert_string_equal(written, strbuf__text(&wanted));
	return missing;
}

#define FORMAT(...) ((struct value_style){ .format = { __VA_ARGS__ } })

static void integers_of_every_width(void **state UNUSED)
{
	const int16_t shorts[] = { -5, 1, 0 };
	const int64_t lowest = INT64_MIN;
	const __int128 wide = -((__int128)1 << 64);

	assert_shown(FORMAT(FORMAT_SIGNED, 2, 3), shorts, "[-5, 1, 0]", "[-5,1,0]");
	assert_shown(FORMAT(FORMAT_UNSIGNED, 1, 0), shorts, "251", "251");
	assert_shown(FORMAT(FORMAT_HEX, 2, 0), shorts, "0xfffb", "65531");
	assert_shown(FORMAT(FORMAT_SIGNED, 8, 0), &lowest, "-9223372036854775808",
		     "-9223372036854775808");
	assert_shown(FORMAT(FORMAT_SIGNED, 16, 0), &wide, "-18446744073709551616",
		     "-18446744073709551616");
	assert_shown(FORMAT(FORMAT_CHAR, 1, 0), "\033", "'\\x1b'", "\"\\u001b\"");
}

static void floats_round_trip_and_stay_valid_json(void **state UNUSED)
{
	const float floats[] = { 0.1F, 16777216, -INFINITY, NAN };
	const double third = 1.0 / 3;

	assert_shown(FORMAT(FORMAT_FLOAT, 4, 4), floats, "[0.1, 16777216.0, -inf, nan]",
		     "[0.1,16777216.0,\"-inf\",\"nan\"]");
	assert_shown(FORMAT(FORMAT_FLOAT, 8, 0), &third, "0.3333333333333333",
		     "0.3333333333333333");
}

static void a_member_that_was_dropped_is_not_shown_as_zero(void **state UNUSED)
{
	struct type number = { .kind = TYPE_INT, .size = 4, .is_signed = true };
	struct type_member members[] = { { .name = "kept", .type = &number },
					 { .name = "dropped", .type = &number, .bit_offset = 32 },
					 { .name = "outside", .type = &number, .bit_offset = 64 } };
	struct type record = {
		.kind = TYPE_RECORD, .size = 8, .members = members, .nr_members = 3
	};
	struct expr reg = { .kind = EXPR_REG };
	struct expr_piece pieces[] = { { 32, &reg }, { 32, NULL } };
	struct expr value = { .kind = EXPR_PIECES, .pieces = { pieces, 2 } };
	struct value_style arg = { .type = &record,
				   .format = { FORMAT_RECORD, 8, 0 },
				   .value = &value };
	const int32_t object[] = { -1, 0 };

	assert_int_equal(assert_shown(arg, object,
				      "{kept=-1, dropped=<optimized-out>, outside=<optimized-out>}",
				      "{\"kept\":-1,\"dropped\":null,\"outside\":null}"),
			 UNAVAIL_OPTIMIZED_OUT);
}

static void a_member_of_an_unknown_type_is_not_shown_as_a_number(void **state UNUSED)
{
	struct type unknown = { .kind = TYPE_VOID, .size = 4 };
	struct type_member member = { .name = "odd", .type = &unknown };
	struct type record = {
		.kind = TYPE_RECORD, .size = 4, .members = &member, .nr_members = 1
	};
	struct value_style arg = { .type = &record, .format = { FORMAT_RECORD, 4, 0 } };

	assert_int_equal(assert_shown(arg, "1234", "{odd=<unsupported-type>}", "{\"odd\":null}"),
			 UNAVAIL_UNKNOWN_TYPE);
}

static void a_type_that_holds_itself_ends(void **state UNUSED)
{
	struct type record = { .kind = TYPE_RECORD, .size = 8, .nr_members = 2 };
	struct type_member members[] = { { .name = "a", .type = &record },
					 { .name = "b", .type = &record } };
	struct value_style arg = { .type = &record, .format = { FORMAT_RECORD, 8, 0 } };
	struct hit_value value = { .data = { (const uint8_t *)"12345678", 8 } };
	SCOPED(strbuf) struct strbuf out = {};

	record.members = members;
	hit_value__format(&value, arg, &out);
	assert_in_range(out.len, 1, 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_of_every_width),
		cmocka_unit_test(floats_round_trip_and_stay_valid_json),
		cmocka_unit_test(a_member_that_was_dropped_is_not_shown_as_zero),
		cmocka_unit_test(a_member_of_an_unknown_type_is_not_shown_as_a_number),
		cmocka_unit_test(a_type_that_holds_itself_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
