/*
 * Attaches a BPF program of its own to every copy of a function, inlined or not, and prints the
 * numbers that it reads there while a command runs. As root, with every-copy.bpf.o beside it:
 *
 *	./every-copy -x ./orders 'add_item price count' ./orders
 *	./every-copy -k vmlinux 'rw_verify_area count' sleep 1
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dwprobe.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "every-copy.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): only _GNU_SOURCE has it */

static void check(struct dwprobe_error *error)
{
	const char *hint;

	if (!error)
		return;
	hint = dwprobe_error_get_hint(error);
	warnx("%s%s%s", dwprobe_error_get_message(error), hint ? "\n" : "", hint ? hint : "");
	dwprobe_error_free(error);
	exit(1);
}

static struct dwprobe_plan *resolve(const char *option, const char *file, const char *spec)
{
	struct dwprobe_target_opts opts = { .sz = sizeof(opts) };
	struct dwprobe_target *target;
	struct dwprobe_plan *plan;

	if (strcmp(option, "-k") == 0)
		opts.vmlinux = file;
	else
		opts.exec = file;
	check(dwprobe_target_open(&opts, &target));
	check(dwprobe_target_resolve(target, spec, NULL, &plan));
	dwprobe_target_free(target);
	return plan;
}

/* What a user should hear of: a count of calls is too low by those of the skipped copies. */
static void report_gaps(const struct dwprobe_plan *plan)
{
	struct dwprobe_site_info site;

	for (size_t i = 0; dwprobe_plan_get_note(plan, i); i++)
		warnx("%s", dwprobe_plan_get_note(plan, i));
	for (size_t i = 0;
	     dwprobe_plan_get_site(plan, DWPROBE_SKIPPED_SITES, i, &site, sizeof(site)); i++)
		warnx("skipped 0x%" PRIx64 ": %s", site.address, site.skip_description);
}

static bool choose_step(const struct dwprobe_expr_info *node, bool is_user, struct step *step)
{
	static const __u8 arithmetic[] = {
		[DWPROBE_OP_ADD] = STEP_ADD, [DWPROBE_OP_SUB] = STEP_SUB,
		[DWPROBE_OP_MUL] = STEP_MUL, [DWPROBE_OP_AND] = STEP_AND,
		[DWPROBE_OP_OR] = STEP_OR,   [DWPROBE_OP_XOR] = STEP_XOR,
		[DWPROBE_OP_SHL] = STEP_SHL, [DWPROBE_OP_SHR] = STEP_SHR,
		[DWPROBE_OP_SAR] = STEP_SAR, [DWPROBE_OP_EQ] = STEP_EQ,
		[DWPROBE_OP_NE] = STEP_NE,   [DWPROBE_OP_SLT] = STEP_SLT,
		[DWPROBE_OP_SLE] = STEP_SLE, [DWPROBE_OP_ULT] = STEP_ULT,
		[DWPROBE_OP_ULE] = STEP_ULE,
	};

	*step = (struct step){ .constant = node->offset, .size = node->size };
	switch (node->kind) {
	case DWPROBE_EXPR_CONSTANT:
		step->constant = node->constant;
		return true;
	case DWPROBE_EXPR_REGISTER:
		*step = (struct step){ .kind = STEP_REGISTER,
				       .constant = node->reg.pt_regs_offset };
		return true;
	case DWPROBE_EXPR_LOAD:
		step->kind = is_user || node->is_user ? STEP_LOAD_USER : STEP_LOAD_KERNEL;
		return node->size <= sizeof(__u64);
	case DWPROBE_EXPR_BITS:
		step->kind = node->is_signed ? STEP_SIGNED_BITS : STEP_BITS;
		return true;
	case DWPROBE_EXPR_COND:
		step->kind = STEP_COND;
		return true;
	case DWPROBE_EXPR_ARITH:
		step->kind = (size_t)node->op < sizeof(arithmetic) ? arithmetic[node->op] : 0;
		return step->kind != 0;
	default: /* A fuller tool would also know addresses, thread-locals and entry values. */
		return false;
	}
}

/* Appends the steps for @expr, its operands first. False if a recipe cannot say it. */
static bool compile(const struct dwprobe_site *site, const struct dwprobe_expr *expr, bool is_user,
		    struct recipe *recipe)
{
	struct dwprobe_expr_info node;
	struct step step;

	dwprobe_site_get_expr(site, expr, &node, sizeof(node));
	if (!choose_step(&node, is_user, &step))
		return false;
	for (size_t i = 0; i < node.nr_operands; i++) {
		if (!compile(site, dwprobe_expr_get_operand(expr, i, NULL), is_user, recipe))
			return false;
		step.operands[i] = recipe->nr_steps - 1;
	}
	/* An operand that it lacks names the step itself, which has not failed yet. */
	for (size_t i = node.nr_operands; i < sizeof(step.operands); i++)
		step.operands[i] = recipe->nr_steps;
	if (recipe->nr_steps == MAX_STEPS)
		return false;
	recipe->steps[recipe->nr_steps++] = step;
	return true;
}

/* NULL if @recipe now reads the value. */
static const char *why_unread(const struct dwprobe_site *site,
			      const struct dwprobe_value_info *value, bool is_user,
			      struct recipe *recipe)
{
	if (value->unavailable_reason)
		return value->unavailable_reason;
	if (value->size > 8 || (value->encoding != DWPROBE_ENCODING_SIGNED &&
				value->encoding != DWPROBE_ENCODING_UNSIGNED))
		return "no-integer";
	if (compile(site, value->expr, is_user, recipe))
		return NULL;
	recipe->nr_steps = 0;
	return "computed";
}

/* False if its hits cannot be told from those that do not count. */
static bool make_recipes(const struct dwprobe_site *site, const struct dwprobe_site_info *info,
			 struct site_recipes *recipes)
{
	bool is_user = info->binary_kind == DWPROBE_BINARY_USER;
	struct dwprobe_expr_info guard = { 0 };
	struct dwprobe_value_info value;

	for (size_t i = 0; dwprobe_site_get_value(site, i, &value, sizeof(value)); i++) {
		if (i == MAX_VALUES)
			errx(1, "at most %d values can be read", MAX_VALUES);
		why_unread(site, &value, is_user, &recipes->values[i]);
	}
	if (info->guard)
		dwprobe_site_get_expr(site, info->guard, &guard, sizeof(guard));
	recipes->function = info->companion_address;
	if (info->role == DWPROBE_ROLE_COMPANION)
		recipes->action = ACTION_LEAVE_NOTE;
	if (guard.kind == DWPROBE_EXPR_FIRST_ROUND)
		recipes->action = ACTION_HIT_UNLESS_NOTED;
	else if (info->guard && !compile(site, info->guard, is_user, &recipes->guard))
		return false;
	return recipes->action == ACTION_HIT ||
	       compile(site, info->call_key, is_user, &recipes->call_key);
}

static struct bpf_link *attach(struct bpf_program *program, const struct dwprobe_site_info *site,
			       __u32 index)
{
	LIBBPF_OPTS(bpf_uprobe_opts, uprobe, .bpf_cookie = index, .retprobe = site->is_return_probe,
		    .ref_ctr_offset = site->semaphore_offset);
	LIBBPF_OPTS(bpf_kprobe_opts, kprobe, .bpf_cookie = index, .retprobe = site->is_return_probe,
		    .offset = site->kprobe_offset);

	if (site->binary_kind != DWPROBE_BINARY_USER)
		return bpf_program__attach_kprobe_opts(program, site->kprobe_symbol, &kprobe);
	return bpf_program__attach_uprobe_opts(program, -1, site->path, site->file_offset, &uprobe);
}

/* Probes that were made for another build can crash it. The kernel's notes hold its build ID. */
static bool is_running(const char *build_id)
{
	FILE *notes = fopen("/sys/kernel/notes", "r");
	char hex[4096] = "";
	int byte;

	for (size_t len = 0; notes && len + 2 < sizeof(hex) && (byte = getc(notes)) != EOF;
	     len += 2)
		snprintf(hex + len, 3, "%02x", byte);
	if (notes)
		fclose(notes);
	return build_id && strstr(hex, build_id);
}

static size_t count_sites(const struct dwprobe_plan *plan, enum dwprobe_site_list list)
{
	size_t count = 0;

	while (dwprobe_plan_get_site(plan, list, count, NULL, 0))
		count++;
	return count;
}

/* The companions are numbered after the sites, and attached before them. */
static void attach_everywhere(const struct dwprobe_plan *plan, struct bpf_object *object,
			      struct bpf_link **links, size_t nr_links)
{
	struct bpf_program *program = bpf_object__find_program_by_name(object, "on_hit");
	int recipes_fd = bpf_object__find_map_fd_by_name(object, "recipes");
	size_t nr_sites = count_sites(plan, DWPROBE_SITES);
	const char *doubted = NULL;

	for (__u32 i = nr_links; i--;) {
		struct site_recipes recipes = { 0 };
		struct dwprobe_site_info info;
		const struct dwprobe_site *site = dwprobe_plan_get_site(
			plan, i < nr_sites ? DWPROBE_SITES : DWPROBE_COMPANION_SITES,
			i < nr_sites ? i : i - nr_sites, &info, sizeof(info));

		/* One without a companion_address saves entry values, which no recipe reads. */
		if (i >= nr_sites && !info.companion_address)
			continue;
		if (!make_recipes(site, &info, &recipes))
			errx(1, "cannot tell which hits count at 0x%" PRIx64, info.address);
		if (info.grade && info.event != doubted)
			warnx("the count of %s is %s", info.event, info.grade_description);
		doubted = info.event;
		if (info.binary_kind == DWPROBE_BINARY_KERNEL && !is_running(info.build_id))
			errx(1, "%s is not the kernel that runs", info.path);
		if (info.caveat)
			warnx("at 0x%" PRIx64 ": %s", info.address, info.caveat);
		if (bpf_map_update_elem(recipes_fd, &i, &recipes, BPF_ANY) ||
		    !(links[i] = attach(program, &info, i)))
			err(1, "cannot probe 0x%" PRIx64, info.address);
	}
}

static void print_value(const struct dwprobe_site *site, const struct dwprobe_value_info *value,
			uint64_t bits, bool faulted)
{
	const char *why = faulted ? "fault" : why_unread(site, value, false, &(struct recipe){ 0 });
	uint64_t spare = 64 - 8 * value->size;

	if (why)
		printf(" %s=(%s)", value->name, why);
	else if (value->encoding == DWPROBE_ENCODING_SIGNED)
		printf(" %s=%" PRId64, value->name, (int64_t)(bits << spare) >> spare);
	else
		printf(" %s=%" PRIu64, value->name, bits << spare >> spare);
}

static int print_hit(void *plan, void *data, size_t size)
{
	const struct hit *hit = data;
	const struct dwprobe_site *site =
		dwprobe_plan_get_site(plan, DWPROBE_SITES, hit->site, NULL, 0);
	struct dwprobe_frame_info frame;
	struct dwprobe_value_info value;

	(void)size;
	printf("%s:", hit->comm);
	for (size_t i = 0; dwprobe_site_get_frame(site, i, &frame, sizeof(frame)); i++)
		printf("%s %s:%u", i ? " <" : "", frame.function ? frame.function : "?",
		       frame.line);
	for (size_t i = 0; dwprobe_site_get_value(site, i, &value, sizeof(value)); i++)
		print_value(site, &value, hit->values[i], hit->faults & 1u << i);
	putchar('\n');
	return 0;
}

static struct bpf_object *load(const char *self, size_t nr_sites)
{
	struct bpf_object *object;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.bpf.o", self);
	object = bpf_object__open_file(path, NULL);
	if (!object ||
	    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "recipes"), nr_sites) ||
	    bpf_object__load(object))
		err(1, "cannot load %s", path);
	return object;
}

static void watch(struct ring_buffer *hits, char **command)
{
	pid_t child;

	errno = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
	if (errno)
		err(1, "cannot run %s", command[0]);
	while (waitpid(child, NULL, WNOHANG) == 0)
		ring_buffer__poll(hits, 100);
}

int main(int argc, char **argv)
{
	struct dwprobe_plan *plan;
	struct bpf_object *object;
	struct ring_buffer *hits;
	struct bpf_link **links;
	size_t nr_sites;
	uint64_t nr_lost;

	if (argc < 5 || (strcmp(argv[1], "-x") != 0 && strcmp(argv[1], "-k") != 0))
		errx(2, "usage: every-copy -x PROGRAM|-k VMLINUX SPEC COMMAND...");
	plan = resolve(argv[1], argv[2], argv[3]);
	report_gaps(plan);
	nr_sites = count_sites(plan, DWPROBE_SITES) + count_sites(plan, DWPROBE_COMPANION_SITES);

	object = load(argv[0], nr_sites);
	hits = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "hits"), print_hit, plan,
				NULL);
	links = calloc(nr_sites, sizeof(*links));
	if (!hits || !links)
		err(1, "cannot read hits");
	attach_everywhere(plan, object, links, nr_sites);
	watch(hits, argv + 4);
	for (size_t i = 0; i < nr_sites; i++)
		bpf_link__destroy(links[i]);
	ring_buffer__consume(hits);
	if (!bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "lost"), &(__u32){ 0 },
				 &nr_lost) &&
	    nr_lost)
		warnx("%" PRIu64 " hits were lost", nr_lost);

	free(links);
	ring_buffer__free(hits);
	bpf_object__close(object);
	dwprobe_plan_free(plan);
	return 0;
}
