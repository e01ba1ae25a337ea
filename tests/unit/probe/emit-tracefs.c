#include "tests/unit/checks.h"

#include "arch/x86_64/x86_64.h"
#include "probe/emit/tracefs/tracefs.h"

enum {
	AX = 0,
	SI = 4,
	DI = 5,
	IP = 16
};

static const struct plan_binary kernel = { DSO_KERNEL, "vmlinux", "vmlinux", NULL, &arch_x86_64 };
static const struct plan_binary program = { DSO_USER, "/bin/prog", "prog", NULL, &arch_x86_64 };

/* These build in the `arena` of the function that uses them. */
#define REG(number) expr__reg(&arena, number)
#define CONST(number) expr__const(&arena, number)
#define ADD(base, offset) expr__add(&arena, base, offset)
#define LOAD(base, offset, size) expr__load(&arena, ADD(base, offset), size, false)
#define USER_LOAD(base, offset, size) expr__load(&arena, ADD(base, offset), size, true)
#define BITS(from, offset, width) expr__bits(&arena, from, offset, width, false)
#define SIGNED_BITS(from, offset, width) expr__bits(&arena, from, offset, width, true)
#define GLOBAL(at) expr__addr(&arena, (struct elf_addr){ at }, (struct anchor){ "jiffies", 8 })

static struct value_format format_of(const char *type)
{
	struct value_format format;

	assert_true(value_format__parse(type, &format));
	return format;
}

/* @expected is the fetch, or the name of the reason why there is none. */
static void check_fetch(const struct plan_binary *binary, const struct expr *value,
			const char *type, const char *expected)
{
	const struct plan_site site = { .addr = { 0x401100 }, .file_off = { 0x1100 } };
	struct tracefs_fetch fetch;
	enum unavailable missing =
		tracefs_fetch__from_expr(binary, &site, value, format_of(type), &fetch);

	assert_string_equal(missing ? unavailable__name(missing) : fetch.text, expected);
}

static void numbers_are_exact_or_absent(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};

	check_fetch(&kernel, LOAD(LOAD(REG(DI), 16, 8), -4, 4), "s32", "-4(+16(%di)):s32");
	check_fetch(&kernel, LOAD(REG(DI), 0, 2), "s64", "+0(%di):u16");
	check_fetch(&kernel, SIGNED_BITS(REG(SI), 0, 32), "s64", "%si:s32");
	check_fetch(&kernel, BITS(LOAD(REG(DI), 8, 4), 11, 3), "x32", "+9(%di):b3@3/8");
	check_fetch(&kernel, BITS(REG(SI), 32, 32), "x32", "%si:b32@32/64");
	check_fetch(&kernel, CONST(-5), "s8", "\\-5:s8");
	check_fetch(&kernel, CONST(-5), "x16", "\\65531:x16");
	check_fetch(&kernel, ADD(REG(DI), 8), "x64", "needs-bpf");
	check_fetch(&kernel, BITS(REG(SI), 32, 32), "s32", "needs-bpf");
	check_fetch(&kernel, SIGNED_BITS(LOAD(REG(DI), 0, 1), 0, 3), "s32", "needs-bpf");
	check_fetch(&kernel, LOAD(LOAD(REG(DI), 0, 4), 0, 8), "x64", "needs-bpf");
	check_fetch(&kernel, LOAD(REG(DI), 1LL << 31, 8), "x64", "needs-bpf");
	check_fetch(&kernel, LOAD(REG(DI), 0, 8), "f64", "needs-bpf");
	check_fetch(&kernel, REG(IP), "x64", "needs-bpf");
	check_fetch(&program, REG(IP), "x64", "%ip:x64");
	check_fetch(&program, REG(DI), "symbol", "needs-bpf");
}

static void globals_survive_relocation(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};

	check_fetch(&kernel, LOAD(GLOBAL(0x404020), 4, 4), "u32", "@jiffies+12:u32");
	check_fetch(&kernel, GLOBAL(0x404020), "string", "@jiffies+8:string");
	check_fetch(&program, LOAD(GLOBAL(0x404020), 4, 4), "u32", "+12068(%ip):u32");
	check_fetch(&program, LOAD(GLOBAL(0x3ffff0), 0, 4), "u32", "-4368(%ip):u32");
	check_fetch(&kernel, GLOBAL(0x404020), "x64", "needs-bpf");
	check_fetch(&program, GLOBAL(0x404020), "x64", "needs-bpf");
}

static void strings_arrays_and_user_memory(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};

	check_fetch(&kernel, LOAD(REG(DI), 40, 8), "string", "+0(+40(%di)):string");
	check_fetch(&kernel, ADD(REG(DI), 40), "ustring", "+40(%di):ustring");
	check_fetch(&kernel, expr__comm(&arena), "string", "$comm:string");
	check_fetch(&kernel, expr__text(&arena, "hi"), "string", "\\\"hi\":string");
	check_fetch(&program, expr__text(&arena, "hi"), "string", "needs-bpf");
	check_fetch(&kernel, expr__text(&arena, "a\np:x"), "string", "needs-bpf");
	check_fetch(&kernel, LOAD(REG(DI), 2, 128), "s16[64]", "+2(%di):s16[64]");
	check_fetch(&kernel, LOAD(REG(DI), 2, 130), "s16[65]", "too-long");
	check_fetch(&kernel, REG(DI), "u8[4]", "needs-bpf");
	check_fetch(&kernel, USER_LOAD(REG(SI), -8, 4), "u32", "-u8(%si):u32");
	check_fetch(&kernel, USER_LOAD(REG(SI), 0, 4), "u8[4]", "needs-bpf");
}

static void a_fetch_has_63_characters(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};
	const struct expr *chain = REG(DI);

	for (int i = 0; i < 13; i++)
		chain = LOAD(chain, 0, 8);
	check_fetch(&kernel, LOAD(chain, 0, 8), "x64",
		    "+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(+0(%di)))))))))))))):x64");
	check_fetch(&kernel, LOAD(chain, 16, 8), "x64", "too-long");
}

/* Gives the field as a 64-bit number. Memory holds @word at address 0, where %di points. */
static uint64_t run_fetch(const char *text, uint64_t word, unsigned int readable)
{
	const char *type = strchr(text, ':') + 1;
	unsigned int first = text[0] == '+' ? strtoul(text + 1, NULL, 10) : 0;
	unsigned int width = strtoul(type + 1, NULL, 10), offset = 0, size = width;

	if (*type == 'b') {
		offset = strtoul(strchr(type, '@') + 1, NULL, 10);
		size = strtoul(strchr(type, '/') + 1, NULL, 10);
	}
	assert_in_range(offset + width, 1, size);
	assert_in_range(first + size / 8, 1, readable);
	word = word >> first * 8 << (64 - offset - width);
	return *type == 's' ? (uint64_t)((int64_t)word >> (64 - width)) : word >> (64 - width);
}

static uint64_t extract(uint64_t word, unsigned int offset, unsigned int width, bool is_signed)
{
	word <<= 64 - offset - width;
	return is_signed ? (uint64_t)((int64_t)word >> (64 - width)) : word >> (64 - width);
}

static void random_bit_ranges_fetch_their_value(void **state UNUSED)
{
	static const char *const types[] = { "u8", "s8", "x16", "s16", "u32", "s32", "x64", "s64" };
	static const unsigned int offsets[] = { 0, 0, 0, 8, 16, 3, 13 };
	static const unsigned int widths[] = { 8, 16, 32, 1, 5, 12, 24, 40 };
	const struct plan_site site = {};
	uint64_t seed = 7;
	int fetched = 0;

	for (int round = 0; round < 50000; round++) {
		SCOPED(arena) struct arena arena = {};
		uint64_t word = random_below(&seed, UINT64_MAX);
		unsigned int size = random_below(&seed, 9); /* 0: in a register */
		const struct expr *value = size ? LOAD(REG(DI), 0, size) : REG(SI);
		struct value_format format = format_of(PICK(&seed, types));
		uint64_t expected = extract(word, 0, (size ?: 8) * 8, false);
		struct tracefs_fetch fetch;

		for (uint64_t layers = random_below(&seed, 3); layers; layers--) {
			unsigned int offset = PICK(&seed, offsets), width = PICK(&seed, widths);
			bool is_signed = random_below(&seed, 2);

			value = expr__bits(&arena, value, offset, width, is_signed);
			expected = extract(expected, offset, width, is_signed);
		}
		if (tracefs_fetch__from_expr(&kernel, &site, value, format, &fetch))
			continue;
		fetched++;
		assert_int_equal(
			run_fetch(fetch.text, word, size ?: 8),
			extract(expected, 0, format.size * 8, format.kind == FORMAT_SIGNED));
	}
	assert_in_range(fetched, 25000, 49000);
}

static struct plan_probe *add_probe(struct plan *plan, const char *spec, const char *event)
{
	assert_ok(vec__push(&plan->probes, (struct plan_probe){ .spec = spec,
								.binary = &kernel,
								.group = "probe",
								.event = event }));
	return vec__last(&plan->probes);
}

/* Adds f+@offset to the last probe, with @nr_args fields that read @value. */
static struct plan_site *add_site(struct plan *plan, uint64_t offset, const struct expr *value,
				  const char *type, size_t nr_args)
{
	struct site_list *sites = &vec__last(&plan->probes)->sites;
	struct plan_site site = { .addr = { offset },
				  .anchor = { "f", offset },
				  .nr_args = nr_args };

	site.args = arena__array(&plan->arena, struct plan_arg, nr_args);
	for (size_t i = 0; i < nr_args; i++) {
		site.args[i] = (struct plan_arg){
			.name = arena__printf(&plan->arena, "a%zu", i),
			.format = format_of(type),
			.value = value,
			.unavailable = value ? UNAVAIL_NONE : UNAVAIL_OPTIMIZED_OUT,
		};
	}
	assert_ok(vec__push(sites, site));
	return vec__last(sites);
}

static void check_lines(const struct plan *plan, const char *expected)
{
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(strbuf) struct strbuf text = {};

	assert_ok(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	array__for_each(site, tracefs->sites, tracefs->nr_sites) {
		if (site->event)
			tracefs_site__format(site, site->event->group, site->event->name, &text);
		else
			strbuf__puts(&text, refusal__name(site->left_out));
		strbuf__putc(&text, '\n');
	}
	assert_string_equal(strbuf__text(&text), expected);
}

static void sites_are_grouped_by_their_fields(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(plan) struct plan *plan = plan__new();

	add_probe(plan, "f a0", "f");
	add_site(plan, 0, NULL, "u8", 1);
	add_site(plan, 4, REG(DI), "u8", 1);
	add_site(plan, 4, REG(DI), "u8", 1);
	add_site(plan, 8, CONST(3), "u8", 1);
	add_site(plan, 12, REG(DI), "u8", 1)->guard = REG(SI);
	add_site(plan, 16, REG(DI), "u8", 1)->role = ROLE_COMPANION;
	add_site(plan, 20, REG(AX), "u8", 1)->is_return_probe = true;
	check_lines(plan, "p:probe/f__2 f+0\n"
			  "p:probe/f f+4 a0=%di:u8\n"
			  "p:probe/f__3 f+4 a0=%di:u8\n"
			  "p:probe/f f+8 a0=\\3:u8\n"
			  "needs-bpf\n"
			  "r:probe/f__4 f+20 a0=$retval:u8\n");
}

#define TEN "0123456789"

static void no_two_specs_share_a_name(void **state UNUSED)
{
	static const char *const probes[][2] = {
		{ "a.c:1", "f" },
		{ "a.c:2", "f" },
		{ "f__2=g", "f__2" },
		{ "one", "abc" TEN TEN TEN TEN TEN TEN },
		{ "two", "abc" TEN TEN TEN TEN TEN TEN },
	};
	SCOPED(plan) struct plan *plan = plan__new();

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		add_probe(plan, probes[i][0], probes[i][1]);
		add_site(plan, i, NULL, "u8", 0);
	}
	check_lines(plan, "p:probe/f f+0\np:probe/f__3 f+1\np:probe/f__2 f+2\n"
			  "p:probe/abc" TEN TEN TEN TEN TEN TEN " f+3\n"
			  "p:probe/abc" TEN TEN TEN TEN TEN "0123456__2 f+4\n");
}

static size_t count_fields(const struct tracefs_site *site)
{
	size_t count = 0;

	while (!site->args[count].missing)
		count++;
	assert_int_equal(site->args[count].missing, UNAVAIL_TOO_LONG);
	return count;
}

static void events_stay_within_the_kernels_limits(void **state UNUSED)
{
	SCOPED(arena) struct arena arena = {};
	SCOPED(plan) struct plan *plan = plan__new();
	SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
	SCOPED(strbuf) struct strbuf line = {};

	add_probe(plan, "f $vars", "f");
	add_site(plan, 0, REG(DI), "u8", 130);
	add_site(plan, 4, LOAD(REG(DI), 0, 512), "u64[64]", 7);
	add_site(plan, 8, expr__text(&arena, TEN TEN TEN TEN TEN), "string", 100);
	assert_ok(tracefs_plan__new(plan, &(struct tracefs_options){}, &tracefs));
	assert_int_equal(count_fields(&tracefs->sites[0]), 128);
	assert_int_equal(count_fields(&tracefs->sites[1]), 3072 / 512);
	assert_in_range(count_fields(&tracefs->sites[2]), 55, 99);
	tracefs_site__format(&tracefs->sites[2], "probe", "f", &line);
	assert_in_range(line.len, 3800, 4094);
}

static struct error *alias_by_descriptor(void *data UNUSED, const struct plan_binary *binary UNUSED,
					 const char **ret)
{
	*ret = "/proc/self/fd/7";
	return NULL;
}

static void paths_that_tracefs_would_split_need_an_alias(void **state UNUSED)
{
	static const char *const paths[] = { "/a b/prog", "/a#b", "/a\np:x/y z", "/voilà" };

	array__for_each(path, paths, ARRAY_SIZE(paths)) {
		struct plan_binary binary = { DSO_USER, *path, "prog", NULL, &arch_x86_64 };
		struct tracefs_options options = {};
		SCOPED(plan) struct plan *plan = plan__new();
		SCOPED(tracefs_plan) struct tracefs_plan *tracefs = NULL;
		SCOPED(error) struct error *err = NULL;

		add_probe(plan, "f", "f")->binary = &binary;
		add_site(plan, 0, NULL, "u8", 0)->semaphore.v = 0x20;
		err = tracefs_plan__new(plan, &options, &tracefs);
		assert_true(err && err->kind == ERR_UNSUPPORTED);
		options.alias_path = alias_by_descriptor;
		assert_ok(tracefs_plan__new(plan, &options, &tracefs));
		assert_string_equal(tracefs->sites->place, "/proc/self/fd/7:0x0(0x20)");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_exact_or_absent),
		cmocka_unit_test(globals_survive_relocation),
		cmocka_unit_test(strings_arrays_and_user_memory),
		cmocka_unit_test(a_fetch_has_63_characters),
		cmocka_unit_test(random_bit_ranges_fetch_their_value),
		cmocka_unit_test(sites_are_grouped_by_their_fields),
		cmocka_unit_test(no_two_specs_share_a_name),
		cmocka_unit_test(events_stay_within_the_kernels_limits),
		cmocka_unit_test(paths_that_tracefs_would_split_need_an_alias),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
