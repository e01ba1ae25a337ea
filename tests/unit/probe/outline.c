/* Which lines can follow which, by the text alone. */
#include "probe/outline/outline.h"

#include "lib/strbuf.h"
#include "tests/unit/checks.h"

static bool all_were_built(UNUSED const void *data, UNUSED uint32_t first, UNUSED uint32_t last)
{
	return true;
}

/* Marks the lines that come next after @statement. Leaving the function is line 0. */
static void mark_next_lines(struct outline *outline, uint32_t statement, uint32_t *lines)
{
	const struct graph_node *node = &outline->graph.nodes[statement];

	array__for_each(next, node->succs, node->nr_succs) {
		uint32_t line = outline__line_of(outline, *next);

		if (line || *next == STATEMENT_OUTSIDE)
			*lines |= 1u << line;
		else if (graph__visit(&outline->graph, *next))
			mark_next_lines(outline, *next, lines);
	}
}

/* The function is declared on @first. @expected is like "2>3,4 3>0", or NULL for no outline. */
static void assert_flow(const char *source, uint32_t first, const char *expected)
{
	SCOPED(source_text) struct source_text text = {};
	SCOPED(vec) struct string_list lines = {};
	SCOPED(strbuf) struct strbuf flow = {};
	char *rest = arena__strdup(&text.arena, source);
	struct outline *outline;

	while (rest)
		assert_ok(vec__push(&lines, strsep(&rest, "\n")));
	assert_ok(source_text__add(&text, &lines, false));
	assert_ok(outline__new(&text, first, all_were_built, NULL, &text.arena, &outline));
	assert_int_equal(outline != NULL, expected != NULL);
	for (uint32_t line = first + 1; outline && line <= lines.len; line++) {
		const char *separator = ">";
		uint32_t next = 0;

		graph__start_walk(&outline->graph);
		for (uint32_t i = 0; i < outline->nr_statements; i++) {
			if (outline__line_of(outline, i) == line)
				mark_next_lines(outline, i, &next);
		}
		next &= ~(1u << line);
		if (next)
			strbuf__printf(&flow, "%s%u", flow.len ? " " : "", line);
		for (; next; next &= next - 1, separator = ",")
			strbuf__printf(&flow, "%s%d", separator, __builtin_ctz(next));
	}
	assert_string_equal(strbuf__text(&flow), expected ?: "");
}

static void indentation_means_nothing(UNUSED void **state)
{
	assert_flow("void f(int a) {\nif (a)\n\tg();\n\th();\n}", 1, "2>3,4 3>4 4>0");
	assert_flow("void f(int a) {\nif (a)\nif (b)\ng();\nelse\nh();\n}", 1,
		    "2>0,3 3>4,6 4>0 6>0");
}

static void jumps_go_where_c_says(UNUSED void **state)
{
	assert_flow(
		"int f(int a) {\nwhile (a) {\nif (g())\ncontinue;\nif (h())\nbreak;\ngoto out; }\ni();\nout: return 0; }",
		1, "2>3,8 3>4,5 4>2 5>6,7 6>8 7>9 8>9 9>0");
	assert_flow(
		"void f(int a) {\nswitch (a) {\ncase 1: g();\ncase 2: h(); break;\ndefault: i(); }\nj(); }",
		1, "2>3,4,5 3>4 4>6 5>6 6>0");
}

static void comments_and_literals_hold_no_code(UNUSED void **state)
{
	assert_flow("void f(void) {\ng(\"}; return\"); /* if (a) {\nreturn; */ // }\nh('}');\n}", 1,
		    "2>4 4>0");
}

static void a_macro_may_jump(UNUSED void **state)
{
	assert_flow(
		"#define CHECK(x) do { if (!(x)) return; } while (0)\nvoid f(int a) {\nCHECK(a);\ng();\n}",
		2, "3>0,4 4>0");
}

static void text_that_is_no_function_has_no_outline(UNUSED void **state)
{
	assert_flow("void f(void) {\nif (a {\n}", 1, NULL);
	assert_flow("int f;\n", 1, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(indentation_means_nothing),
		cmocka_unit_test(jumps_go_where_c_says),
		cmocka_unit_test(comments_and_literals_hold_no_code),
		cmocka_unit_test(a_macro_may_jump),
		cmocka_unit_test(text_that_is_no_function_has_no_outline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
