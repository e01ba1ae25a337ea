#include "dwarf/label.h"
#include "lib/strbuf.h"
#include "tests/unit/dwarf/tiny-dwarf.h"

/* a { b, c { d } }, e { f }, g */
#define TREE                                                                        \
	BLOCK "a\0" LABEL "b\0" BLOCK "c\0" LABEL "d\0" END END INLINED "e\0" LABEL \
	      "f\0" END LABEL "g\0"

/* Answers @step to the entry called @name and enters the others. It notes what it is offered. */
struct script {
	const char *name;
	enum die_step step;
	char offered[16];
};

static enum die_step follow_script(Dwarf_Die *die, void *data)
{
	struct script *script = data;

	script->offered[strlen(script->offered)] = *dwarf_diename(die);
	return die_is_named(die, script->name) ? script->step : DIE_ENTER;
}

static void each_answer_steers_the_walk(void **state UNUSED)
{
	static const struct script cases[] = {
		{ "z", DIE_MATCH, "abcdefg" }, { "c", DIE_MATCH, "abc" },
		{ "f", DIE_MATCH, "abcdef" },  { "a", DIE_SKIP, "aefg" },
		{ "a", DIE_DESCEND, "abcd" },  { "b", DIE_DESCEND, "abefg" },
	};
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = TINY_DWARF(TREE);

	array__for_each(expected, cases, ARRAY_SIZE(cases)) {
		struct script script = { .name = expected->name, .step = expected->step };
		Dwarf_Die die = {};
		bool found;

		assert_ok(die_find_child(&dwarf.root, follow_script, &script, &die, &found));
		assert_string_equal(script.offered, expected->offered);
		assert_int_equal(found, script.step == DIE_MATCH && *script.name != 'z');
		assert_true(found ? die_is_named(&die, script.name) : !die.addr);
	}
}

/* "found", "absent", or "corrupt". */
static const char *search_label(struct tiny_dwarf *dwarf, const char *name)
{
	bool found = false;
	SCOPED(error)
	struct error *err = die_find_label(&dwarf->root, name, &(struct label){}, &found);

	if (!err)
		return found ? "found" : "absent";
	assert_int_equal(err->kind, ERR_CORRUPT);
	return "corrupt";
}

static void a_label_of_an_inlined_call_is_not_the_callers(void **state UNUSED)
{
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = TINY_DWARF(TREE);

	assert_string_equal(search_label(&dwarf, "d"), "found");
	assert_string_equal(search_label(&dwarf, "f"), "absent");
}

static void corrupt_is_not_the_same_as_absent(void **state UNUSED)
{
	/* No abbreviation has the code 99. */
	SCOPED(tiny_dwarf)
	struct tiny_dwarf middle = TINY_DWARF(LABEL "a\0" BLOCK "b\0\143" END LABEL "c\0");
	SCOPED(tiny_dwarf)
	struct tiny_dwarf skipped = TINY_DWARF(INLINED "a\0\143" END LABEL "c\0");
	SCOPED(tiny_dwarf) struct tiny_dwarf cut = TINY_DWARF(LABEL "a\0" VARIABLE "\100");

	assert_string_equal(search_label(&middle, "a"), "found");
	assert_string_equal(search_label(&middle, "c"), "corrupt");
	assert_string_equal(search_label(&skipped, "c"), "corrupt");
	assert_string_equal(search_label(&cut, "c"), "corrupt");
}

static const char *search_at_depth(size_t depth)
{
	SCOPED(strbuf) struct strbuf entries = {};
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = {};

	for (size_t i = 0; i < depth; i++)
		strbuf__add(&entries, BLOCK "b", 3);
	strbuf__add(&entries, LABEL "x", 3);
	for (size_t i = 0; i < depth; i++)
		strbuf__add(&entries, END, 1);
	dwarf = tiny_dwarf__open(entries.text, entries.len);
	return search_label(&dwarf, "x");
}

static void depth_is_bounded(void **state UNUSED)
{
	assert_string_equal(search_at_depth(DIE_MAX_DEPTH), "found");
	assert_string_equal(search_at_depth(DIE_MAX_DEPTH + 1), "corrupt");
	assert_string_equal(search_at_depth(200000), "corrupt");
}

static struct error *fail_at_e(Dwarf_Die *die, void *count)
{
	++*(int *)count;
	return die_is_named(die, "e") ? error__new(ERR_BUSY, "e") : NULL;
}

static void a_visit_ends_at_its_first_error(void **state UNUSED)
{
	SCOPED(tiny_dwarf) struct tiny_dwarf dwarf = TINY_DWARF(TREE);
	int count = 0;
	SCOPED(error) struct error *err = die_each_child(&dwarf.root, fail_at_e, &count);

	assert_true(err && err->kind == ERR_BUSY);
	assert_int_equal(count, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_answer_steers_the_walk),
		cmocka_unit_test(a_label_of_an_inlined_call_is_not_the_callers),
		cmocka_unit_test(corrupt_is_not_the_same_as_absent),
		cmocka_unit_test(depth_is_bounded),
		cmocka_unit_test(a_visit_ends_at_its_first_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
