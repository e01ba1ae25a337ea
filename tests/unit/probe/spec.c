#include "tests/unit/checks.h"

#include <stdio.h>

#include "probe/spec/spec.h"

static struct probe_spec *parsed(const char *text)
{
	struct probe_spec *spec = NULL;
	struct error *err = probe_spec__parse(text, &spec);

	if (err)
		fail_msg("%s: %s", text, err->message);
	return spec;
}

static void assert_same_text(const char *actual, const char *expected)
{
	assert_string_equal(actual ?: "(none)", expected ?: "(none)");
}

static void assert_same_point(const struct probe_point *a, const struct probe_point *b)
{
	assert_same_text(a->function, b->function);
	assert_same_text(a->file, b->file);
	assert_same_text(a->label, b->label);
	assert_same_text(a->pattern, b->pattern);
	assert_same_text(a->provider, b->provider);
	assert_same_text(a->marker, b->marker);
	assert_int_equal(a->kind, b->kind);
	assert_int_equal(a->line, b->line);
	assert_int_equal(a->offset, b->offset);
	assert_int_equal(a->address, b->address);
	assert_int_equal(a->at_return, b->at_return);
	assert_int_equal(a->up, b->up);
}

static const struct {
	const char *text;
	struct probe_point point;
} points[] = {
	{ "f@fs/a.c", { .function = "f", .file = "fs/a.c" } },
	{ "f@vector", { .function = "f", .file = "vector" } },
	{ "f:12", { POINT_FUNCTION_LINE, "f", .line = 12 } },
	{ "f:012@a.c", { POINT_FUNCTION_LINE, "f", "a.c", .line = 12 } },
	{ "f.isra.0:3", { POINT_FUNCTION_LINE, "f.isra.0", .line = 3 } },
	{ "f@a.c:out", { POINT_LABEL, "f", "a.c", .label = "out" } },
	{ "f+0x1c/0x80 [xfs]", { POINT_OFFSET, "f", .offset = 0x1c, 0x80, "xfs" } },
	{ "f@a.c+16", { POINT_OFFSET, "f", "a.c", .offset = 16 } },
	{ "f+8%up", { POINT_OFFSET, .function = "f", .offset = 8, .up = 1 } },
	{ "0x10%up3", { POINT_ADDRESS, .address = 16, .up = 3 } },
	{ "f%return@a.c", { .function = "f", .file = "a.c", .at_return = true } },
	{ "a.c:7", { POINT_FILE_LINE, .file = "a.c", .line = 7 } },
	{ "../a.c:7:21:", { POINT_FILE_LINE, .file = "../a.c", .line = 7 } },
	{ "./vector:7", { POINT_FILE_LINE, .file = "./vector", .line = 7 } },
	{ "c++/12/array:7", { POINT_FILE_LINE, .file = "c++/12/array", .line = 7 } },
	{ "/m/p@v1.2/x.go:7", { POINT_FILE_LINE, .file = "/m/p@v1.2/x.go", .line = 7 } },
	{ "\"my größe.c\":7", { POINT_FILE_LINE, .file = "my größe.c", .line = 7 } },
	{ "my\\ file.c:7", { POINT_FILE_LINE, .file = "my file.c", .line = 7 } },
	{ "a.c;rq=cpu_rq*", { POINT_PATTERN, .file = "a.c", .pattern = "rq=cpu_rq*" } },
	{ "f;goto discard*", { POINT_PATTERN, "f", .pattern = "goto discard*" } },
	{ "f;x = *p;", { POINT_PATTERN, "f", .pattern = "x = *p;" } },
	{ "f;'*goto out'", { POINT_PATTERN, "f", .pattern = "*goto out" } },
	{ "0xffffffff81000000", { POINT_ADDRESS, .address = 0xffffffff81000000 } },
	{ "%sdt_py:gc__start", { POINT_MARKER, .provider = "py", .marker = "gc__start" } },
	{ "sdt_py:line", { POINT_MARKER, .provider = "py", .marker = "line" } },
	{ "%line", { POINT_MARKER, .marker = "line" } },
	{ "f\\@GLIBC_2.2.5", { .function = "f@GLIBC_2.2.5" } },
	{ "f@GLIBC_2.2.5%return", { .function = "f@GLIBC_2.2.5", .at_return = true } },
	{ "f@@v@a.c", { .function = "f@v", .file = "a.c" } },
	{ "store\\:\\:put", { .function = "store::put" } },
	{ "main\\.c", { .function = "main.c" } },
};

static void points_are_parsed(void **state UNUSED)
{
	array__for_each(example, points, ARRAY_SIZE(points)) {
		SCOPED(heap) char *text = NULL;
		SCOPED(probe_spec) struct probe_spec *spec = NULL;

		assert_true(asprintf(&text, " g-1:e=%s\tx \r", example->text) > 0);
		spec = parsed(text);
		assert_same_point(&spec->point, &example->point);
		assert_string_equal(spec->group, "g-1");
		assert_string_equal(spec->event, "e");
		assert_int_equal(spec->nr_args, 1);
	}
}

static const char *const functions[] = {
	"vfs_*",
	"sys_[a-z]?",
	"operator",
	"ns::Store::put(int, char const*) const",
	"A::f() const &",
	"(anonymous namespace)::f",
	"std::map<int, std::pair<long, A> >::at",
	"f<(1 < 2)>",
	"f[abi:cxx11]",
	"main::{lambda(int)#1}::operator()",
	"A::operator==",
	"A::operator=",
	"A::operator+",
	"A::operator+=",
	"A::operator%",
	"A::operator<",
	"A::operator->",
	"A::operator[]",
	"operator/",
	"operator<< <char>",
	"operator new []",
	"A::operator bool",
	"A::operator unsigned long",
	"A::operator const B&",
	"A::operator char const*",
	"A::~A",
	"<alloc::vec::Vec<T> as core::ops::Drop>::drop",
	"call<fn(u8) -> [u8; 4], &'a str>",
	"m::{impl#0}::handle::{{closure}}",
	"main.handle",
	"net/http.(*Server).Serve",
	"gopkg.in/yaml%2ev2.Load",
	"main.Map[go.shape.struct { a int; b int }]",
	"type:.eq.main.T",
};

static void names_need_no_escapes(void **state UNUSED)
{
	static const char *const suffixes[] = { "", ":3", "%return", "@a.c:out", ";p*" };

	array__for_each(name, functions, ARRAY_SIZE(functions)) {
		array__for_each(suffix, suffixes, ARRAY_SIZE(suffixes)) {
			SCOPED(heap) char *text = NULL;
			SCOPED(probe_spec) struct probe_spec *spec = NULL;

			assert_true(asprintf(&text, "%s%s n=x *p", *name, *suffix) > 0);
			spec = parsed(text);
			assert_same_text(spec->point.function, *name);
			assert_null(spec->event);
			assert_int_equal(spec->nr_args, 2);
		}
	}
}

static void fields_get_perfs_names(void **state UNUSED)
{
	static const char *const names[] = { "count", "name", "filename_string",
					     "v",     "arg5", "arg6",
					     "p",     "mine", "limit",
					     "buf_x8" };
	SCOPED(probe_spec)
	struct probe_spec *spec =
		parsed("f%return count a->b.name[2]:string filename:string v[1][2] $retval "
		       "+8(%di):u32 *p mine=q@user ns::limit buf:x8[4]");

	assert_int_equal(spec->nr_args, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(spec->args[i].name, names[i]);
	assert_string_equal(spec->args[1].text, "a->b.name[2]");
	assert_true(spec->args[7].showing.user);
	assert_int_equal(spec->args[9].showing.format.count, 4);
}

static void prefixes_apply_as_in_c(void **state UNUSED)
{
	static const enum syntax_kind order[] = { SYNTAX_ADDRESS, SYNTAX_INDEX, SYNTAX_DOT,
						  SYNTAX_DEREF,	  SYNTAX_ARROW, SYNTAX_NAME };
	SCOPED(probe_spec) struct probe_spec *spec = parsed("f &(*a->b).c[-1]");
	const struct syntax *syntax = spec->args->syntax;

	array__for_each(kind, order, ARRAY_SIZE(order)) {
		assert_int_equal(syntax->kind, *kind);
		syntax = syntax->operands[0];
	}
}

static void blanks_part_values_except_in_brackets(void **state UNUSED)
{
	static const char *const texts[] = { "(end - begin)",
					     "a[i + 1]",
					     "a?b:c",
					     "a==b",
					     "-x",
					     "-8(%sp)",
					     "%di+1",
					     "(struct s *) p",
					     "container_of(p, struct s, m)->id",
					     "s" };
	SCOPED(probe_spec)
	struct probe_spec *spec = parsed(
		"f left=(end - begin) a[i + 1] a?b:c:u8 a==b -x -8(%sp) %di+1 (struct s *) p container_of(p, struct s, m)->id s:string(n - 1)");

	assert_int_equal(spec->nr_args, ARRAY_SIZE(texts));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_string_equal(spec->args[i].text, texts[i]);
		assert_int_equal(spec->args[i].kind, i == 5 ? ARG_RAW : ARG_EXPRESSION);
	}
}

static void errors_point_at_their_cause(void **state UNUSED)
{
	static const struct {
		const char *text, *culprit, *message;
	} examples[] = {
		{ "", "", "expected a function" },
		{ "f:10%return", "%return", "cannot go together" },
		{ "f%return+4", "+4", "cannot go together" },
		{ "f%retrun", "%retrun", "%return" },
		{ "f;p%return", "p%return", "cannot go together" },
		{ "a.c x", "a.c", "needs a line" },
		{ "a.c:0", "0", "count from 1" },
		{ "a.c:ten", "ten", "line number" },
		{ "f:99999999999", "99999999999", "too large" },
		{ "f<int x", "<", "never closed" },
		{ "f;\"goto x", "\"", "never closed" },
		{ "f;", "", "pattern" },
		{ "1e=f", "1e", "cannot name an event" },
		{ "a/b:e=f", "a/b", "cannot name a group" },
		{ "f x:u33", "u33", "unknown type" },
		{ "f x:u8[65]", "u8[65]", "at most 64" },
		{ "f x:b9@0/8", "b9@0/8", "bitfield" },
		{ "f x->", "", "member" },
		{ "f x[i", "", "expected ']'" },
		{ "f x+ 1", "", "expected a value" },
		{ "f x)", ")", "end of the argument" },
		{ "f strlen(s)", "strlen", "cannot call" },
		{ "f s:hex", "hex", "unknown type" },
		{ "f s:string($retval)", "s:string($retval)", "returns" },
		{ "f $retval", "$retval", "returns" },
		{ "f +0($retval)", "+0($retval)", "returns" },
		{ "f $parms", "$parms", "means nothing" },
		{ "f a=$vars", "a=$vars", "no name or type" },
		{ "f common_pid=x", "common_pid", "kernel keeps" },
		{ "f a=x a=y", "a", "two fields" },
		{ "f +0x80000000(%di)", "0x80000000", "too large" },
		{ "f +0($comm)", "$comm", "string" },
	};

	array__for_each(example, examples, ARRAY_SIZE(examples)) {
		struct probe_spec *spec = NULL;
		SCOPED(error) struct error *err = probe_spec__parse(example->text, &spec);
		SCOPED(heap) char *marked = NULL;

		if (!err)
			fail_msg("'%s' was accepted", example->text);
		assert_int_equal(err->kind, ERR_SPEC);
		assert_contains(err->message, example->message);
		marked = strndup(err->text + err->span.start, err->span.len);
		assert_string_equal(marked, example->culprit);
	}
}

static void assert_same_arg(const struct spec_arg *a, const struct spec_arg *b)
{
	const struct raw_fetch *raw = a->raw, *other = b->raw;

	assert_int_equal(a->kind, b->kind);
	assert_same_text(a->name, b->name);
	assert_same_text(a->syntax ? a->text : NULL, b->syntax ? b->text : NULL);
	assert_int_equal(a->showing.user, b->showing.user);
	assert_memory_equal(&a->showing.format, &b->showing.format, sizeof(a->showing.format));
	assert_memory_equal(&a->bitfield, &b->bitfield, sizeof(a->bitfield));
	for (; raw && other; raw = raw->inner, other = other->inner) {
		assert_int_equal(raw->kind, other->kind);
		assert_int_equal(raw->number, other->number);
		assert_int_equal(raw->user, other->user);
		assert_same_text(raw->name, other->name);
	}
	assert_true(!raw && !other);
}

static void add_random_spec(uint64_t *seed, struct strbuf *text)
{
	static const char *const events[] = { "", "", "e=", "g:e=" };
	static const char *const details[] = { "",   ":4",   "@a.c",	 "%return",
					       "+9", ":out", ";\"a b*\"" };
	static const char *const values[] = {
		"x",	 "a->b.c[3]", "*p",	      "&(*p).q",    "(&s)->m", "**p[1]",
		"ns::v", "main\\.v",  "$params",      "$vars",	    "%di",     "@sym-8",
		"@0x10", "@+0x20",    "$stack",	      "$stack3",    "$arg2",   "$comm",
		"\\-5",	 "\\\"hi\"",  "-u8(+0(%si))", "$retval->m",
	};
	static const char *const types[] = { "",	"",	    ":u8",	":s",
					     ":x16[4]", ":ustring", ":b3@2/16", "@user" };

	strbuf__puts(text, PICK(seed, events));
	if (random_below(seed, 2)) {
		strbuf__puts(text, PICK(seed, points).text);
	} else {
		strbuf__puts(text, PICK(seed, functions));
		strbuf__puts(text, PICK(seed, details));
	}
	for (int i = (int)random_below(seed, 4); i; i--) {
		strbuf__printf(text, random_below(seed, 3) ? " " : " n%d=", i);
		strbuf__puts(text, PICK(seed, values));
		strbuf__puts(text, PICK(seed, types));
	}
}

/* Half of the specs have a typing error, and most of those must be refused without harm. */
static void printing_and_parsing_round_trip(void **state UNUSED)
{
	static const char typos[] = " :;@+%=\\<>()[]*&.-/$#a0";
	uint64_t seed = 1;
	int accepted = 0;

	for (int round = 0; round < 40000; round++) {
		SCOPED(strbuf) struct strbuf text = {};
		SCOPED(strbuf) struct strbuf printed = {};
		SCOPED(probe_spec) struct probe_spec *spec = NULL;
		SCOPED(probe_spec) struct probe_spec *again = NULL;
		SCOPED(error) struct error *err = NULL;

		add_random_spec(&seed, &text);
		if (round % 2)
			text.text[random_below(&seed, text.len)] =
				typos[random_below(&seed, strlen(typos))];
		err = probe_spec__parse(text.text, &spec);
		if (err) {
			assert_in_range(err->span.start + err->span.len, 0, strlen(err->text));
			continue;
		}
		accepted++;
		probe_spec__print(spec, &printed);
		again = parsed(printed.text);
		assert_same_text(again->group, spec->group);
		assert_same_text(again->event, spec->event);
		assert_same_point(&again->point, &spec->point);
		assert_int_equal(again->nr_args, spec->nr_args);
		for (size_t i = 0; i < spec->nr_args; i++)
			assert_same_arg(&again->args[i], &spec->args[i]);
	}
	assert_in_range(accepted, 20000, 35000);
}

static void line_ranges(void **state UNUSED)
{
	static const struct line_range good[] = {
		{ "f", "f", NULL, 0, UINT32_MAX, {}, {} },
		{ "f:10", "f", NULL, 10, UINT32_MAX, {}, {} },
		{ "f@a.c:0-10", "f", "a.c", 0, 10, {}, {} },
		{ "A::f:2+10", "A::f", NULL, 2, 11, {}, {} },
		{ "a.c", NULL, "a.c", 0, UINT32_MAX, {}, {} },
		{ "a.c:5+1", NULL, "a.c", 5, 5, {}, {} },
	};
	static const char *const bad[] = { "",	   "f:foo", "f:1-foo", "f:1+foo",
					   "f;p*", "f:9-3", "f:1+0" };
	SCOPED(arena) struct arena arena = {};
	struct line_range range;

	array__for_each(expected, good, ARRAY_SIZE(good)) {
		assert_ok(line_range__parse(&arena, expected->text, &range));
		assert_same_text(range.function, expected->function);
		assert_same_text(range.file, expected->file);
		assert_int_equal(range.first, expected->first);
		assert_int_equal(range.last, expected->last);
	}
	array__for_each(text, bad, ARRAY_SIZE(bad)) {
		SCOPED(error) struct error *err = line_range__parse(&arena, *text, &range);

		assert_true(err && err->kind == ERR_SPEC);
	}
}

static void lazy_patterns_match_whole_lines_without_blanks(void **state UNUSED)
{
	assert_true(lazy_pattern__matches("goto discard*", "\t\tgoto  discard_it;\r"));
	assert_true(lazy_pattern__matches("return-E[A-Z]?*", " return -EINVAL;"));
	assert_true(lazy_pattern__matches("a[i] = 0;", "a[i]=0;"));
	assert_true(lazy_pattern__matches("\\*p\\ =*", "*p = 1;"));
	assert_false(lazy_pattern__matches("\\*p=*", "q->p = 1;"));
	assert_false(lazy_pattern__matches("goto", "goto out;"));
	assert_false(lazy_pattern__matches("return[!A-Z]*", "return X;"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(points_are_parsed),
		cmocka_unit_test(names_need_no_escapes),
		cmocka_unit_test(fields_get_perfs_names),
		cmocka_unit_test(prefixes_apply_as_in_c),
		cmocka_unit_test(blanks_part_values_except_in_brackets),
		cmocka_unit_test(errors_point_at_their_cause),
		cmocka_unit_test(printing_and_parsing_round_trip),
		cmocka_unit_test(line_ranges),
		cmocka_unit_test(lazy_patterns_match_whole_lines_without_blanks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
