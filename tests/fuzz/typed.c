/* Targets for what people type. */
#include "probe/spec/spec.h"
#include "tests/fuzz/fuzz.h"
#include "trace/filter/filter.h"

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
	const struct condition *condition;
	const struct filter *filter;

	array__for_each(value, values, ARRAY_SIZE(values))
		value->data = input;
	TRY(filter__parse(&arena, (const char *)input.data, &filter));
	TRY(filter__check(filter, &plan));
	TRY(filter__bind(filter, &probe, &site, &arena, &condition));
	condition__holds(condition, &(struct hit){ .comm = "x", .values = values });
	return NULL;
}
