#include "trace/bpf/site.h"

#include "trace/bpf/capture.h"
#include "trace/bpf/span.h"
#include "trace/bpf/tail.h"
#include "trace/bpf/tally.h"

static void compile__guard(struct compiler *compiler, struct label *otherwise)
{
	struct failure failure = {};
	struct label holds = {};

	compile__number(compiler, compiler->site->guard, &failure);
	asm__jump_if_imm(compiler->as, BPF_JNE, R0, 0, &holds);
	asm__jump(compiler->as, otherwise);
	failure__place(&failure, compiler->as);
	compile__count_in_control(compiler->as, compiler->env, CONTROL(missed));
	asm__jump(compiler->as, otherwise);
	asm__place(compiler->as, &holds);
}

void compile__hit(struct compiler *compiler, const struct traced_site *site)
{
	struct label done = {};

	if (site->duty && !site->duty->kind)
		return;
	if (site->condition)
		compile__condition(compiler, site->condition, &done);
	if (!compiler->env->job->summarises)
		compile__emit(compiler, site, 0);
	else if (site->duty->kind == DUTY_START)
		compile__start(compiler, site);
	else if (site->duty->kind == DUTY_END)
		compile__end(compiler, site);
	else
		compile__count(compiler, site);
	asm__place(compiler->as, &done);
}

static void compile__save_all(struct compiler *compiler)
{
	const struct plan_site *site = compiler->site;

	if (!site->frame || expr__contains(site->frame, EXPR_ENTRY) ||
	    bpf_expr__check(compiler->env, compiler->probe, site, site->frame))
		return;
	compile__companion(compiler);
	compile__stashes(compiler);
}

static void compile__site(struct assembler *as, const struct bpf_env *env,
			  const struct traced_site *site, size_t first_site)
{
	struct compiler compiler = { as, env, site->probe, site->site, .first_site = first_site };
	struct label done = {};

	if (site->site->guard)
		compile__guard(&compiler, &done);
	if (site->step)
		compile__step(&compiler, site->step);
	else if (site->site->role == ROLE_COMPANION)
		compile__save_all(&compiler);
	else if (site->site->tail_chain)
		compile__wait(&compiler, site);
	else
		compile__hit(&compiler, site);
	asm__place(as, &done);
}

void compile__hook(struct assembler *as, const struct bpf_env *env, const struct hook *hook)
{
	array__for_each(site, hook->sites, hook->nr_sites)
		compile__site(as, env, *site, hook->sites[0]->number);
	asm__exit(as);
}
