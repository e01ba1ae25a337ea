/* Tells, before anything is compiled, which expressions a program can compute. */
#include "trace/bpf/expr.h"

/* A filter keeps one value on the stack while it computes the other. So do a span and a path. */
#define MAX_DEPTH (NR_SPILLS - 3 - PATH_PARENT_AT)

struct check {
	const struct bpf_env *env;
	const struct plan_probe *probe;
	const struct plan_site *site;
};

static enum unavailable check__node(const struct check *check, const struct expr *expr)
{
	const struct plan_binary *binary = check->probe->binary;

	switch (expr->kind) {
	case EXPR_REG:
		return arch__reg(binary->arch, expr->reg) ? UNAVAIL_NONE : UNAVAIL_VECTOR_REGISTER;
	case EXPR_ADDR:
		return site__knows_bias(check->probe, check->site) ||
				       hashmap__get(&check->env->fixed_addresses, (uintptr_t)expr) ?
			       UNAVAIL_NONE :
			       UNAVAIL_NOT_LOADED;
	case EXPR_TLS:
		return binary->kind == DSO_USER && check->env->task.thread_pointer.len ?
			       UNAVAIL_NONE :
			       UNAVAIL_THREAD_LOCAL;
	case EXPR_ENTRY:
		return check->site->frame && !expr__contains(check->site->frame, EXPR_ENTRY) &&
				       !expr__contains(expr->entry, EXPR_ENTRY) ?
			       UNAVAIL_NONE :
			       UNAVAIL_CALLER_ONLY;
	case EXPR_FIRST_ROUND:
		return expr == check->site->guard && check->site->frame ? UNAVAIL_NONE :
									  UNAVAIL_UNSUPPORTED;
	case EXPR_TASK:
		return expr->constant == TASK_CURRENT && binary->kind == DSO_USER ?
			       UNAVAIL_UNSUPPORTED :
			       UNAVAIL_NONE;
	case EXPR_FAIL:
	case EXPR_CONST:
	case EXPR_LOAD:
	case EXPR_ARITH:
	case EXPR_BITS:
	case EXPR_COND:
	case EXPR_PIECES:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return UNAVAIL_NONE;
}

static enum unavailable check__tree(const struct check *check, const struct expr *expr, int depth)
{
	enum unavailable missing =
		depth > MAX_DEPTH ? UNAVAIL_UNSUPPORTED : check__node(check, expr);
	const struct expr *operand;

	if (!missing && (expr->kind == EXPR_ENTRY || expr->kind == EXPR_FIRST_ROUND))
		missing = check__tree(check, check->site->frame, depth);
	for (size_t i = 0; !missing && (operand = expr__operand(expr, i)); i++)
		missing = check__tree(
			check, operand,
			depth + (expr->kind == EXPR_PIECES || (expr->kind == EXPR_ARITH && i)));
	return missing;
}

enum unavailable bpf_expr__check(const struct bpf_env *env, const struct plan_probe *probe,
				 const struct plan_site *site, const struct expr *expr)
{
	return check__tree(&(struct check){ env, probe, site }, expr, 0);
}
