/* Whether a hit passes. trace/bpf/filter.c has to agree. */
#include <fnmatch.h>

#include "trace/filter/filter.h"

static uint64_t term__unmasked(const struct term *term, const struct hit *hit)
{
	uint64_t number;

	switch (term->kind) {
	case TERM_ARG:
		number = hit_value__number(&hit->values[term->arg]);
		return term->is_signed ? (uint64_t)sign_extend(number, term->size * 8) : number;
	case TERM_TASK:
		return hit__task_fact(hit, term->constant);
	case TERM_CONSTANT:
	case TERM_TEXT:
	case TERM_COMM:
		break;
	}
	return term->constant;
}

static bool term__is_missing(const struct term *term, const struct hit *hit)
{
	return term->kind == TERM_ARG && hit->values[term->arg].unavailable;
}

static bool condition__matches(const struct condition *test, const struct hit_value *value)
{
	size_t len = strlen(test->right.text);
	SCOPED(heap) char *text = NULL;

	if (test->match != MATCH_GLOB)
		return (test->match == MATCH_PREFIX ?
				value->data.size >= len :
				value->data.size == len && !value->truncated) &&
		       (!len || !memcmp(value->data.data, test->right.text, len));
	text = strndup(value->data.size ? (const char *)value->data.data : "", value->data.size);
	return text && !fnmatch(test->right.text, text, 0);
}

/* Below, at or above 0, as the left term is to the right one. */
static int condition__order(const struct condition *test, const struct hit *hit)
{
	uint64_t left, right;

	if (test->kind == CONDITION_NUMBERS) {
		left = term__unmasked(&test->left, hit) & test->left.mask;
		right = term__unmasked(&test->right, hit) & test->right.mask;
		return test->is_signed ? COMPARE((int64_t)left, (int64_t)right) :
					 COMPARE(left, right);
	}
	if (test->left.kind == TERM_COMM)
		return !condition__matches(
			test, &(struct hit_value){
				      .data = { (const uint8_t *)hit->comm, strlen(hit->comm) } });
	return !condition__matches(test, &hit->values[test->left.arg]);
}

bool comparison__accepts(enum comparison comparison, int order)
{
	const bool results[] = {
		[COMPARE_EQ] = order == 0, [COMPARE_NE] = order != 0,  [COMPARE_LT] = (order < 0),
		[COMPARE_GE] = order >= 0, [COMPARE_GT] = (order > 0), [COMPARE_LE] = order <= 0,
	};

	return results[comparison];
}

bool condition__holds(const struct condition *condition, const struct hit *hit)
{
	if (!condition)
		return true;
	switch (condition->kind) {
	case CONDITION_FALSE:
		break;
	case CONDITION_AND:
		return condition__holds(condition->first, hit) &&
		       condition__holds(condition->second, hit);
	case CONDITION_OR:
		return condition__holds(condition->first, hit) ||
		       condition__holds(condition->second, hit);
	case CONDITION_NUMBERS:
	case CONDITION_STRINGS:
		return !term__is_missing(&condition->left, hit) &&
		       !term__is_missing(&condition->right, hit) &&
		       comparison__accepts(condition->comparison, condition__order(condition, hit));
	}
	return false;
}
