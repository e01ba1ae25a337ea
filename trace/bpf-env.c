#include "trace/bpf-env.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "dso/live.h"
#include "trace/bpf-expr.h"

static bool site__uses(const struct plan_site *site, enum expr_kind kind)
{
	array__for_each(arg, site->args, site->nr_args)
		if (arg->value && expr__contains(arg->value, kind))
			return true;
	return site->guard && expr__contains(site->guard, kind);
}

bool site__uses_module_address(const struct plan_probe *probe, const struct plan_site *site)
{
	return probe->binary->kind == DSO_MODULE && site__uses(site, EXPR_ADDR);
}

/* The offset of a member, also inside anonymous ones; -1 if there is none. Moves *type to its type.
 */
static int64_t member_offset(const struct btf *btf, int *type, const char *name)
{
	const struct btf_type *record = btf__type_by_id(btf, btf__resolve_type(btf, *type));

	for (int i = 0; record && btf_is_composite(record) && i < btf_vlen(record); i++) {
		const struct btf_member *member = &btf_members(record)[i];
		const char *own_name = btf__name_by_offset(btf, member->name_off);
		int64_t inner = 0;

		*type = (int)member->type;
		if (*own_name ? !strcmp(own_name, name) :
				(inner = member_offset(btf, type, name)) >= 0)
			return btf_member_bit_offset(record, i) / 8 + inner;
	}
	return -1;
}

/* A probe's registers leave out the thread pointer, but the kernel keeps a copy. */
static int64_t find_thread_pointer(const struct arch *arch)
{
	static const char *const x86_64[] = { "thread", "fsbase", NULL };
	static const char *const arm64[] = { "thread", "uw", "tp_value", NULL };
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = btf__load_vmlinux_btf();
	int type = btf ? btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT) : -1;
	int64_t total = type < 0 ? -1 : 0;

	for (const char *const *name = arch->elf_machine == EM_X86_64 ? x86_64 : arm64;
	     total >= 0 && *name; name++) {
		int64_t offset = member_offset(btf, &type, *name);

		total = offset < 0 ? -1 : total + offset;
	}
	btf__free(btf);
	libbpf_set_print(print);
	return total;
}

ssize_t bpf_env__saved_index(const struct bpf_env *env, const struct plan_probe *probe,
			     const struct plan_site *site, const struct expr *operand)
{
	vec__for_each(saved, &env->saved)
		if (saved->probe == probe && saved->body_entry.v == site->body_entry.v &&
		    expr__equal(saved->operand, operand))
			return saved - env->saved.items;
	return -1;
}

struct survey {
	struct bpf_env *env;
	const struct plan_probe *probe;
	const struct plan_site *site;
	struct target *kernel;
	bool looked_for_thread_pointer;
};

static struct error *survey__save(const struct survey *survey, const struct expr *operand)
{
	if (bpf_env__saved_index(survey->env, survey->probe, survey->site, operand) >= 0)
		return NULL;
	return vec__push(&survey->env->saved,
			 (struct saved_value){ survey->probe, survey->site->body_entry, operand });
}

/* An address that cannot be found stays out of the table, which makes its value unavailable. */
static struct error *survey__module_address(struct survey *survey, const struct expr *expr)
{
	struct run_addr *addr = arena__new(&survey->env->arena, struct run_addr);
	const struct plan_binary *module = survey->probe->binary;
	SCOPED(error) struct error *unknown = NULL;

	TRY_ALLOC(addr);
	if (!expr->addr.anchor.symbol || !module_is_loaded(module))
		return NULL;
	if (!survey->kernel)
		TRY(target__new(&(struct target_options){}, &survey->kernel));
	unknown = target__kernel_address(survey->kernel, module->name, expr->addr.anchor.symbol,
					 addr);
	if (unknown) {
		SCOPED(error)
		struct error *not_imported = target__kernel_address(survey->kernel, NULL,
								    expr->addr.anchor.symbol, addr);

		if (not_imported)
			return NULL;
	}
	addr->v += expr->addr.anchor.offset;
	return hashmap__set(&survey->env->module_addresses, (uintptr_t)expr, addr);
}

static struct error *survey__expr(struct survey *survey, const struct expr *expr)
{
	const struct expr *operand;

	if (!expr)
		return NULL;
	if (expr->kind == EXPR_ENTRY)
		TRY(survey__save(survey, expr->entry));
	if (expr->kind == EXPR_ADDR && site__is_uretprobe(survey->probe, survey->site))
		TRY(survey__save(survey, expr));
	if (expr->kind == EXPR_ADDR && survey->probe->binary->kind == DSO_MODULE)
		TRY(survey__module_address(survey, expr));
	if (expr->kind == EXPR_TLS && !survey->looked_for_thread_pointer) {
		survey->looked_for_thread_pointer = true;
		survey->env->thread_pointer_offset =
			find_thread_pointer(survey->probe->binary->arch);
	}
	for (size_t i = 0; (operand = expr__operand(expr, i)); i++)
		TRY(survey__expr(survey, operand));
	return NULL;
}

static struct error *survey__site(struct survey *survey, const struct plan_site *site)
{
	survey->site = site;
	TRY(survey__expr(survey, site->guard));
	array__for_each(arg, site->args, site->nr_args) {
		TRY(survey__expr(survey, arg->value));
		if (arg->value || arg->raw) {
			enum unavailable missing =
				arg->value ? bpf_expr__check(survey->env, survey->probe, site,
							     arg->value) :
					     UNAVAIL_UNSUPPORTED;

			if (missing)
				plan_arg__mark_unavailable(arg, missing);
		}
	}
	return NULL;
}

/* The load address is the same for all calls, so these need no frame. */
static struct error *add_address_companions(struct plan *plan, struct plan_probe *probe)
{
	for (size_t i = 0, count = probe->sites.len; i < count; i++) {
		struct plan_site *site = &probe->sites.items[i], companion;

		if (!site__is_uretprobe(probe, site) || site->frame || !site__uses(site, EXPR_ADDR))
			continue;
		site->body_entry = site->addr;
		TRY_ALLOC(site->frame = expr__const(&plan->arena, 0));
		companion = *site;
		companion.role = ROLE_COMPANION;
		companion.is_return_probe = false;
		companion.guard = NULL;
		companion.nr_args = 0;
		TRY(vec__push(&probe->sites, companion));
	}
	return NULL;
}

static bool can_guard(const void *env, const struct plan_probe *probe, const struct plan_site *site)
{
	return !bpf_expr__check(env, probe, site, site->guard);
}

static struct error *survey__plan(struct survey *survey, struct plan *plan)
{
	vec__for_each(probe, &plan->probes) {
		survey->probe = probe;
		TRY(add_address_companions(plan, probe));
		vec__for_each(site, &probe->sites)
			TRY(survey__site(survey, site));
		TRY(plan_probe__skip_unguardable(probe, can_guard, survey->env));
	}
	return NULL;
}

struct error *bpf_env__prepare(struct bpf_env *env)
{
	struct survey survey = { .env = env };
	struct error *err = survey__plan(&survey, env->job->plan);

	target__delete(survey.kernel);
	return err;
}
