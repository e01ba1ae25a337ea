#include "trace/bpf/env.h"

#include <bpf/bpf.h>

#include "dso/live.h"
#include "probe/args/call-frame.h"
#include "trace/bpf/expr.h"
#include "trace/bpf/load.h"
#include "trace/kernel/advice.h"

struct error *bpf_env__create_map(struct bpf_env *env, enum bpf_map_type type, size_t key_size,
				  size_t value_size, size_t entries, int *ret)
{
	LIBBPF_OPTS(bpf_map_create_opts, options,
		    .map_flags = type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0);
	int fd;

	TRY(vec__reserve(&env->maps, 1));
	fd = bpf_map_create(type, "dwprobe", key_size, value_size, entries, &options);
	if (fd < 0)
		return advise_on_privileges(error__system(-fd, "cannot create a BPF map"));
	*ret = env->maps.items[env->maps.len++] = fd;
	env->largest_value = MAX(env->largest_value, value_size);
	return NULL;
}

void bpf_env__cleanup(struct bpf_env *env)
{
	vec__for_each(fd, &env->maps)
		close(*fd);
	vec__cleanup(&env->maps);
	vec__cleanup(&env->stashes);
	vec__cleanup(&env->unwinding.paths);
	cgroup__cleanup(&env->cgroup);
	tail_calls__cleanup(&env->tail_calls);
	vec__cleanup(&env->saved);
	hashmap__cleanup(&env->fixed_addresses);
	arena__cleanup(&env->arena);
}

static bool site__uses(const struct plan_site *site, enum expr_kind kind)
{
	array__for_each(arg, site->args, site->nr_args)
		if (arg->value && expr__contains(arg->value, kind))
			return true;
	return (site->guard && expr__contains(site->guard, kind)) ||
	       (site->goroutine && expr__contains(site->goroutine, kind));
}

bool site__uses_module_address(const struct plan_probe *probe, const struct plan_site *site)
{
	return probe->binary->kind == DSO_MODULE && site__uses(site, EXPR_ADDR);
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

ssize_t bpf_env__stash_index(const struct bpf_env *env, const struct plan_probe *probe,
			     const struct plan_site *site, const struct plan_arg *arg)
{
	vec__for_each(stash, &env->stashes)
		if (stash->probe == probe && stash->body_entry.v == site->body_entry.v &&
		    stash->on_entry.type == arg->type &&
		    stash->on_entry.format.kind == arg->format.kind &&
		    expr__equal(stash->value, arg->value))
			return stash - env->stashes.items;
	return -1;
}

struct survey {
	struct bpf_env *env;
	const struct plan_probe *probe;
	const struct plan_site *site;
	struct target *kernel;
};

static struct error *survey__save(const struct survey *survey, const struct expr *operand)
{
	if (bpf_env__saved_index(survey->env, survey->probe, survey->site, operand) >= 0)
		return NULL;
	return vec__push(&survey->env->saved,
			 (struct saved_value){ survey->probe, survey->site->body_entry, operand });
}

static struct error *survey__stash(const struct survey *survey, struct plan_arg *arg)
{
	struct stash stash = { survey->probe, survey->site->body_entry, arg->value, *arg };
	struct bpf_env *env = survey->env;
	uint32_t chain = survey->site->tail_chain;

	/* A call that comes round to its own frame again would overwrite it. */
	if (chain && env->tail_calls.chains.items[chain - 1].is_cyclic) {
		plan_arg__mark_unavailable(arg, UNAVAIL_TAIL_CALL);
		return NULL;
	}
	if (bpf_env__stash_index(env, survey->probe, survey->site, arg) >= 0)
		return NULL;
	stash.on_entry.is_from_entry = false;
	stash.on_entry.after_callee = NULL;
	TRY_ALLOC(stash.on_entry.value = expr__at_entry(&env->arena, arg->value));
	return vec__push(&env->stashes, stash);
}

static bool find_symbol(struct target *kernel, const char *module, const char *symbol,
			struct run_addr *ret)
{
	SCOPED(error) struct error *err = target__kernel_address(kernel, module, symbol, ret);

	return !err;
}

/* An address that cannot be found stays out of the table, which makes its value unavailable. */
static struct error *survey__fixed_address(struct survey *survey, const struct expr *expr)
{
	struct run_addr *addr = arena__new(&survey->env->arena, struct run_addr);
	const struct plan_binary *module = survey->probe->binary;
	const char *symbol = expr->addr.anchor.symbol;

	TRY_ALLOC(addr);
	if (!symbol || (module->kind == DSO_MODULE && !module_is_loaded(module)))
		return NULL;
	if (!survey->kernel)
		TRY(target__new(&(struct target_options){}, &survey->kernel));
	if (!find_symbol(survey->kernel, module->name, symbol, addr) &&
	    !find_symbol(survey->kernel, NULL, symbol, addr))
		return NULL;
	addr->v += expr->addr.anchor.offset;
	return hashmap__set(&survey->env->fixed_addresses, (uintptr_t)expr, addr);
}

static struct error *survey__expr(struct survey *survey, const struct expr *expr)
{
	const struct expr *operand;

	if (!expr)
		return NULL;
	if (expr->kind == EXPR_ENTRY)
		TRY(survey__save(survey, expr->entry));
	if (expr->kind == EXPR_FIRST_ROUND ||
	    (expr->kind == EXPR_ADDR && site__is_uretprobe(survey->probe, survey->site)))
		TRY(survey__save(survey, expr));
	if (expr->kind == EXPR_ADDR && !site__knows_bias(survey->probe, survey->site))
		TRY(survey__fixed_address(survey, expr));
	for (size_t i = 0; (operand = expr__operand(expr, i)); i++)
		TRY(survey__expr(survey, operand));
	return NULL;
}

static struct error *survey__site(struct survey *survey, const struct plan_site *site)
{
	survey->site = site;
	TRY(survey__expr(survey, site->guard));
	array__for_each(arg, site->args, site->nr_args) {
		enum unavailable missing = arg->raw ? UNAVAIL_UNSUPPORTED : UNAVAIL_NONE;

		if (!arg->is_from_entry)
			TRY(survey__expr(survey, arg->value));
		if (arg->value)
			missing = bpf_expr__check(survey->env, survey->probe, site, arg->value);
		if (arg->format.kind == FORMAT_PATH && survey->probe->binary->kind == DSO_USER)
			missing = UNAVAIL_UNSUPPORTED;
		if (missing)
			plan_arg__mark_unavailable(arg, missing);
		if (arg->value && arg->is_from_entry)
			TRY(survey__stash(survey, arg));
		survey->env->walks_paths |= arg->value && arg->format.kind == FORMAT_PATH;
	}
	return NULL;
}

static struct error *add_address_companions(struct plan *plan, struct plan_probe *probe)
{
	const struct arch *arch = probe->binary->arch;

	for (size_t i = 0, count = probe->sites.len; i < count; i++) {
		struct plan_site *site = &probe->sites.items[i], companion;

		if (!site__is_uretprobe(probe, site) || site->body_entry.v ||
		    !site__uses(site, EXPR_ADDR))
			continue;
		site->body_entry = site->addr;
		TRY_ALLOC(site->frame = expr__reg(&plan->arena, arch->sp));
		companion = *site;
		companion.role = ROLE_COMPANION;
		companion.is_return_probe = false;
		companion.guard = NULL;
		companion.nr_args = 0;
		TRY_ALLOC(companion.frame = arch__outer_frame(arch, &plan->arena));
		TRY(vec__push(&probe->sites, companion));
	}
	return NULL;
}

static bool can_guard(const void *env, const struct plan_probe *probe, const struct plan_site *site)
{
	return !bpf_expr__check(env, probe, site, site->guard);
}

/* A lone uretprobe need not be told from others. */
static bool needs_task_layout(const struct plan *plan)
{
	size_t nr_uretprobes = 0;

	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			nr_uretprobes += site__is_uretprobe(probe, site);
			if (nr_uretprobes > 1 || site__uses(site, EXPR_TLS))
				return true;
		}
	}
	return false;
}

static struct error *survey__plan(struct survey *survey, struct plan *plan)
{
	struct bpf_env *env = survey->env;

	TRY(tail_calls__follow(&env->tail_calls, plan));
	if (env->tail_calls.chains.len)
		TRY_ALLOC(env->outer_frame = arch__outer_frame(plan->probes.items[0].binary->arch,
							       &env->arena));
	env->can_fault_in = plan__probes_in(plan, true) && bpf__can_fault_in();
	if (needs_task_layout(plan) || trace_job__counts_user_stacks(env->job))
		env->task = task_layout__read(plan->probes.items[0].binary->arch);
	vec__for_each(probe, &plan->probes) {
		survey->probe = probe;
		TRY(add_address_companions(plan, probe));
		vec__for_each(site, &probe->sites)
			TRY(survey__site(survey, site));
		TRY(plan_probe__skip_unguardable(probe, can_guard, env, &plan->arena));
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
