/* Targets for what people type. */
#include "probe/report/crash-text.h"
#include "probe/spec/spec.h"
#include "tests/fuzz/fuzz.h"
#include "trace/filter/filter.h"
#include "value/basic-type.h"

struct error *fuzz_spec(struct bytes input)
{
	SCOPED(probe_spec) struct probe_spec *spec = NULL, *reread = NULL;
	SCOPED(strbuf) struct strbuf printed = {}, reprinted = {};
	SCOPED(arena) struct arena arena = {};
	const char *text = (const char *)input.data;
	struct line_range range;

	fuzz__attempt(line_range__parse(&arena, text, &range));
	raw_fetch__is_valid(text);
	TRY(probe_spec__parse(text, &spec));
	if (spec->point.pattern)
		lazy_pattern__matches(spec->point.pattern, text);
	probe_spec__print(spec, &printed);
	REQUIRE(fuzz__attempt(probe_spec__parse(strbuf__text(&printed), &reread)));
	probe_spec__print(reread, &reprinted);
	REQUIRE(!strcmp(strbuf__text(&printed), strbuf__text(&reprinted)));
	return NULL;
}

struct error *fuzz_filter(struct bytes input)
{
	static const struct expr anywhere = { .kind = EXPR_REG };
	struct enumerator idle = { "IDLE", 0 };
	struct type state = { TYPE_ENUM, .size = 4, .enumerators = &idle, .nr_enumerators = 1 };
	struct plan_arg args[] = {
		{ "len", "skb->len", .format = { FORMAT_HEX, 8, 0 }, .value = &anywhere },
		{ "delta", "delta", .format = { FORMAT_SIGNED, 1, 0 }, .value = &anywhere },
		{ "state", "state", &state, .format = { FORMAT_HEX, 4, 0 }, .value = &anywhere },
		{ "name", "name", .format = { FORMAT_STRING, 0, 0 }, .value = &anywhere },
		{ "ratio", "ratio", .format = { FORMAT_FLOAT, 4, 0 }, .value = &anywhere },
		{ "gone", "gone", .unavailable = UNAVAIL_OPTIMIZED_OUT },
	};
	struct plan_site site = { .args = args, .nr_args = ARRAY_SIZE(args) };
	struct plan_probe probe = { .sites = { &site, 1, 1 } };
	struct plan plan = { .probes = { &probe, 1, 1 } };
	struct hit_value values[ARRAY_SIZE(args)] = {};
	SCOPED(arena) struct arena arena = {};
	SCOPED(tested_list) struct tested_list lacking = {};
	const struct condition *condition;
	struct error *err;
	const struct filter *filter;

	array__for_each(value, values, ARRAY_SIZE(values))
		value->data = input;
	error__delete(spec_arg__parse(&arena, (const char *)input.data, 1, &(struct spec_arg){}));
	TRY(filter__parse(&arena, (const char *)input.data, &filter));
	TRY(filter__list_lacking(filter, &plan, &arena, &lacking));
	err = tested_list__derive(&lacking, &plan) ?: tested_list__check(&lacking);
	arena__cleanup(&plan.arena);
	if (err || lacking.len)
		return err;
	TRY(filter__bind(filter, &probe, &site, &arena, &condition));
	condition__holds(condition, &(struct hit){ .comm = "x", .values = values });
	return NULL;
}

/*
 * Every name is a pointer to a record that has a little of everything, and every type is that
 * record.
 */
static struct type *record_type(struct arena *arena)
{
	struct type *record = arena__new(arena, struct type);
	struct type_member members[] = {
		{ "n", .type = integer_type(4, true) },
		{ "bits", integer_type(4, false), 32, .bit_size = 3 },
		{ "ratio", keyword_type("double"), .bit_offset = 64 },
		{ "row", array_type(arena, keyword_type("char"), 16), .bit_offset = 128 },
		{ "next", .bit_offset = 256 },
	};

	REQUIRE(record);
	*record =
		(struct type){ TYPE_RECORD, "struct file", 40, .nr_members = ARRAY_SIZE(members) };
	members[4].type = pointer_type(arena, record);
	record->members = arena__copy(arena, members, ARRAY_SIZE(members), sizeof(*members));
	return record;
}

static struct error *find_name(struct environment *env, const char *name, struct object *ret)
{
	if (*name == 'T')
		return NULL;
	return object__init(ret,
			    *name == 'p' ? pointer_type(env->arena, record_type(env->arena)) :
					   integer_type(1u << strlen(name) % 4, *name & 1),
			    expr__reg(env->arena, 0));
}

static struct error *explain_name(UNUSED struct environment *env, const char *name)
{
	return error__new(ERR_NO_VARIABLE, "no variable '%s'", name);
}

static struct error *find_type(struct environment *env, UNUSED const char *name, struct type **ret)
{
	*ret = record_type(env->arena);
	return NULL;
}

struct error *fuzz_expression(struct bytes input)
{
	SCOPED(arena) struct arena arena = {};
	struct environment env = { &arena, .find_name = find_name, .explain_name = explain_name,
				   .find_type = find_type };
	struct syntax_source source = { (const char *)input.data, .arena = &arena };
	struct showing showing = {};
	struct recording recording;
	const struct syntax *syntax;

	TRY(syntax__parse(&source, &syntax));
	showing.has_format = source.text[source.pos++] == ':';
	if (showing.has_format)
		TRY(syntax__parse_format(&source, &showing.format, &showing.length));
	TRY(syntax__record(syntax, showing, &env, &recording));
	REQUIRE(!recording.value.expr != !recording.value.reason);
	return NULL;
}

struct error *fuzz_crash_text(struct bytes input)
{
	const char *text = (const char *)input.data;
	SCOPED(crash_line) struct crash_line line = {};
	SCOPED(arena) struct arena arena = {};

	TRY(crash_line__parse(&line, text, arch__by_index(input.size % 2), &arena));
	vec__for_each(frame, &line.frames) {
		REQUIRE(frame->span.len && frame->span.start + frame->span.len <= strlen(text));
		REQUIRE(frame->kind == FRAME_KERNEL ? frame->symbol : frame->binary);
	}
	return NULL;
}
