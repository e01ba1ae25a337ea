/* libdwprobe's promises to programs that were built against another version. Linked statically. */
#include "tests/unit/checks.h"

#include <dwprobe.h>

#define SELF "/proc/self/exe"

static void expect_error(struct dwprobe_error *error, enum dwprobe_error_kind kind,
			 const char *words)
{
	assert_non_null(error);
	assert_contains(dwprobe_error_get_message(error), words);
	assert_int_equal(dwprobe_error_get_kind(error), kind);
	dwprobe_error_free(error);
}

/* Add lines for new members. A change to any other line breaks programs that are already built. */
static void released_layouts_do_not_move(void **state UNUSED)
{
#define AT(type, member, offset) assert_int_equal(offsetof(struct dwprobe_##type, member), offset)
	/* clang-format off */
	AT(target_opts, exec, 8); AT(target_opts, vmlinux, 16); AT(target_opts, module, 24);
	AT(target_opts, source_dir, 32); AT(target_opts, symfs, 40); AT(target_opts, prefix_map, 48);
	AT(target_opts, pid, 56); AT(target_opts, flags, 60);
	AT(resolve_opts, in_caller, 8); AT(resolve_opts, flags, 16);
	AT(site_info, path, 8); AT(site_info, build_id, 16); AT(site_info, arch, 24);
	AT(site_info, address, 32); AT(site_info, symbol, 40); AT(site_info, symbol_offset, 48);
	AT(site_info, file_offset, 56); AT(site_info, semaphore_offset, 64);
	AT(site_info, kprobe_symbol, 72); AT(site_info, kprobe_offset, 80);
	AT(site_info, is_return_probe, 88); AT(site_info, guard, 96); AT(site_info, role, 104);
	AT(site_info, is_inlined, 108); AT(site_info, instance, 112); AT(site_info, caveat, 120);
	AT(site_info, skip_reason, 128); AT(site_info, skip_description, 136);
	AT(site_info, companion_address, 144); AT(site_info, call_key, 152);
	AT(site_info, grade, 160); AT(site_info, grade_reason, 168);
	AT(site_info, grade_description, 176);
	AT(site_info, spec, 184); AT(site_info, group, 192); AT(site_info, event, 200);
	AT(site_info, is_tail_call, 208); AT(site_info, goroutine, 216);
	AT(value_info, format, 104); AT(value_info, shape, 112); AT(value_info, found_by, 120);
	AT(value_info, is_from_entry, 128); AT(value_info, after_callee, 136);
	AT(value_info, readable_lines, 144);
	AT(waypoint_info, file, 8); AT(waypoint_info, line, 16);
	AT(type_info, name, 8); AT(type_info, size, 16); AT(type_info, is_signed, 24);
	AT(type_info, is_char, 25); AT(type_info, is_union, 26); AT(type_info, element, 32);
	AT(type_info, count, 40); AT(type_info, view, 48); AT(type_info, inner, 56);
	AT(type_info, pointer, 64); AT(type_info, offset, 80); AT(type_info, length, 88);
	AT(type_info, length_is_end, 104); AT(type_info, fixed_length, 112); AT(type_info, tag, 120);
	AT(part_info, type, 8); AT(part_info, place, 16); AT(part_info, is_virtual, 32);
	AT(part_info, value, 40); AT(part_info, is_default, 48);
	AT(function_info, spec, 8); AT(function_info, binary, 16); AT(function_info, nr_bodies, 24);
	AT(function_info, nr_inlined, 32);
	AT(line_info, file, 8); AT(line_info, line, 16); AT(line_info, offset, 20);
	AT(line_info, text, 24); AT(line_info, nr_sites, 32); AT(line_info, skip_reason, 40);
	AT(line_info, grade, 48); AT(line_info, grade_reason, 56);
	AT(line_info, grade_description, 64);
	AT(frame_info, file, 8); AT(frame_info, line, 16);
	AT(register, number, 8); AT(register, pt_regs_offset, 12);
	AT(value_info, text, 8); AT(value_info, type, 16); AT(value_info, encoding, 24);
	AT(value_info, size, 32); AT(value_info, location, 40); AT(value_info, reg, 48);
	AT(value_info, offset, 64); AT(value_info, constant, 72); AT(value_info, expr, 80);
	AT(value_info, unavailable_reason, 88); AT(value_info, unavailable_description, 96);
	AT(expr_info, op, 4); AT(expr_info, nr_operands, 8); AT(expr_info, reg, 16);
	AT(expr_info, constant, 32); AT(expr_info, offset, 40); AT(expr_info, size, 48);
	AT(expr_info, is_signed, 52); AT(expr_info, is_user, 53); AT(expr_info, symbol, 56);
	AT(expr_info, text, 64);
	/* clang-format on */
#undef AT
}

static void later_options_are_refused_only_if_set(void **state UNUSED)
{
	struct {
		struct dwprobe_target_opts known;
		uint64_t later;
	} opts = { { .sz = sizeof(opts), .exec = SELF }, 0 };
	struct dwprobe_target *target = NULL;

	assert_null(dwprobe_target_open(&opts.known, &target));
	dwprobe_target_free(TAKE(target));
	opts.later = 1;
	expect_error(dwprobe_target_open(&opts.known, &target), DWPROBE_ERROR_UNSUPPORTED,
		     "option");
	opts.later = 0;
	opts.known.flags = 1u << 31;
	expect_error(dwprobe_target_open(&opts.known, &target), DWPROBE_ERROR_UNSUPPORTED, "flags");
	opts.known.sz = 0;
	expect_error(dwprobe_target_open(&opts.known, &target), DWPROBE_ERROR_INVALID, "0 bytes");
	assert_null(target);
}

static struct dwprobe_target *open_self(void)
{
	char *path = strdup(SELF);
	struct dwprobe_target_opts opts = { .sz = sizeof(opts),
					    .exec = path,
					    .flags = DWPROBE_TARGET_NO_CACHE };
	struct dwprobe_target *target;

	assert_null(dwprobe_target_open(&opts, &target));
	free(path);
	return target;
}

static void exactly_the_callers_size_is_written(void **state UNUSED)
{
	const size_t shorter = offsetof(struct dwprobe_site_info, symbol_offset);
	struct dwprobe_target *target = open_self();
	struct dwprobe_plan *plan;
	struct {
		struct dwprobe_site_info known;
		uint64_t later;
	} info;

	assert_null(dwprobe_target_resolve(target, "main", NULL, &plan));
	dwprobe_target_free(target);
	memset(&info, 0xff, sizeof(info));
	assert_non_null(dwprobe_plan_get_site(plan, DWPROBE_SITES, 0, &info.known, shorter));
	assert_string_equal(info.known.symbol, "main");
	assert_int_equal(info.known.symbol_offset, UINT64_MAX);
	assert_non_null(dwprobe_plan_get_site(plan, DWPROBE_SITES, 0, &info.known, sizeof(info)));
	assert_int_equal(info.later, 0);
	assert_null(dwprobe_plan_get_site(plan, DWPROBE_SITES, 1, &info.known, sizeof(info)));
	assert_null(dwprobe_plan_get_site(plan, 77, 0, &info.known, sizeof(info)));
	dwprobe_plan_free(plan);
}

static void failures_have_a_kind_and_leave_the_target_usable(void **state UNUSED)
{
	struct dwprobe_target_opts missing = { .sz = sizeof(missing), .exec = "/no/such/file" };
	struct dwprobe_target *target = open_self();
	struct dwprobe_plan *plan = NULL;
	char *text = NULL;

	expect_error(dwprobe_target_open(&missing, &target), DWPROBE_ERROR_NOT_FOUND, missing.exec);
	missing.vmlinux = "vmlinux";
	expect_error(dwprobe_target_open(&missing, &target), DWPROBE_ERROR_INVALID, "vmlinux");
	expect_error(dwprobe_target_resolve(target, NULL, NULL, &plan), DWPROBE_ERROR_INVALID, "");
	expect_error(dwprobe_target_resolve(target, "mian", NULL, &plan), DWPROBE_ERROR_NOT_FOUND,
		     "mian");
	assert_null(plan);
	assert_null(dwprobe_target_resolve(target, "main", NULL, &plan));
	expect_error(dwprobe_plan_emit(plan, 77, NULL, &text), DWPROBE_ERROR_UNSUPPORTED, "77");
	assert_null(text);
	dwprobe_plan_free(plan);
	dwprobe_target_free(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(released_layouts_do_not_move),
		cmocka_unit_test(later_options_are_refused_only_if_set),
		cmocka_unit_test(exactly_the_callers_size_is_written),
		cmocka_unit_test(failures_have_a_kind_and_leave_the_target_usable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
