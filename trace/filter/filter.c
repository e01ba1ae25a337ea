/* What a filter's names mean at a site. */
#include "trace/filter/filter.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/suggest.h"

static const struct builtin {
	const char *name;
	enum term_kind kind;
	uint64_t constant;
} builtins[] = {
	{ "pid", TERM_PID, 0 },	       { "tid", TERM_TID, 0 },	     { "cpu", TERM_CPU, 0 },
	{ "comm", TERM_COMM, 0 },      { "$comm", TERM_COMM, 0 },    { "NULL", TERM_CONSTANT, 0 },
	{ "false", TERM_CONSTANT, 0 }, { "true", TERM_CONSTANT, 1 },
};

static const struct plan_arg *find_arg(const struct plan_site *site, const char *name)
{
	array__for_each(arg, site->args, site->nr_args)
		if (!strcmp(arg->name, name))
			return arg;
	array__for_each(arg, site->args, site->nr_args)
		if (arg->text && !strcmp(arg->text, name))
			return arg;
	return NULL;
}

static bool probe_captures(const struct plan_probe *probe, const char *name)
{
	vec__for_each(site, &probe->sites)
		if (find_arg(site, name))
			return true;
	return false;
}

static const struct builtin *find_builtin(const char *name)
{
	array__for_each(builtin, builtins, ARRAY_SIZE(builtins))
		if (!strcmp(builtin->name, name))
			return builtin;
	return NULL;
}

/* Of the enums that @site captures. C++ and Rust names may carry their scope. */
static const struct enumerator *find_enumerator(const struct plan_site *site, const char *name)
{
	const char *scope_end = strrchr(name, ':');

	array__for_each(arg, site->args, site->nr_args) {
		if (!arg->type || arg->type->kind != TYPE_ENUM)
			continue;
		array__for_each(entry, arg->type->enumerators, arg->type->nr_enumerators)
			if (!strcmp(entry->name, scope_end ? scope_end + 1 : name))
				return entry;
	}
	return NULL;
}

static struct error *operand__fail(const struct filter *test, const struct filter_operand *operand,
				   const char *problem)
{
	return error__at(error__new(ERR_SPEC, "'%.*s' %s", (int)operand->span.len,
				    test->text + operand->span.start, problem),
			 test->text, operand->span);
}

static struct error *check_name(const struct filter *test, const struct filter_operand *operand,
				const struct plan *plan)
{
	struct suggestions near = { .wanted = operand ? operand->text : NULL };
	struct error *err;

	if (!operand || operand->kind != WORD_NAME || find_builtin(operand->text))
		return NULL;
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			if (find_arg(site, operand->text) || find_enumerator(site, operand->text))
				return NULL;
			array__for_each(arg, site->args, site->nr_args) {
				suggestions__offer(&near, arg->name);
				for (size_t i = 0; arg->type && i < arg->type->nr_enumerators; i++)
					suggestions__offer(&near, arg->type->enumerators[i].name);
			}
		}
	}
	err = operand__fail(test, operand, "is neither a captured value nor one of its enum names");
	return error__hint(suggestions__hint(&near, err),
			   "name a variable in the spec to test it, and put a string in quotes");
}

struct error *filter__check(const struct filter *filter, const struct plan *plan)
{
	if (filter->kind != FILTER_TEST)
		return filter__check(filter->first, plan) ?: filter__check(filter->second, plan);
	TRY(check_name(filter, &filter->left, plan));
	TRY(check_name(filter, filter->left.mask, plan));
	TRY(check_name(filter, &filter->right, plan));
	return check_name(filter, filter->right.mask, plan);
}

struct binding {
	const struct plan_probe *probe;
	const struct plan_site *site;
	struct arena *arena;
	bool names_own_value, names_other_value;
};

struct bound_term {
	struct term term;
	bool is_missing;
	bool is_string, is_float, is_pointer;
	const struct filter_operand *operand;
};

static struct error *bind_arg(const struct binding *binding, const struct filter *test,
			      const struct plan_arg *arg, struct bound_term *bound)
{
	struct value_format format = arg->format;

	bound->is_missing = !arg->value && !arg->raw;
	bound->is_string = value_format__is_string(format);
	bound->is_float = format.kind == FORMAT_FLOAT;
	bound->is_pointer =
		arg->is_pointer && format.kind == FORMAT_HEX && format.size == sizeof(uint64_t);
	if (format.count || format.kind == FORMAT_RECORD ||
	    (bound->is_float && !is_plain_float(arg->type, format.size)) ||
	    (!bound->is_string && format.size > sizeof(uint64_t)))
		return operand__fail(
			test, bound->operand,
			"is no integer, float, double, pointer or string, so it cannot be tested");
	bound->term.kind = arg->value && arg->value->kind == EXPR_COMM ? TERM_COMM : TERM_ARG;
	bound->term.arg = arg - binding->site->args;
	bound->term.size = format.size;
	bound->term.is_signed = value_style__is_signed(plan_arg__style(arg));
	return NULL;
}

static struct error *bind_name(struct binding *binding, const struct filter *test,
			       struct bound_term *bound)
{
	const char *name = bound->operand->text;
	const struct plan_arg *arg = find_arg(binding->site, name);
	const struct enumerator *enumerator = find_enumerator(binding->site, name);
	const struct builtin *builtin = find_builtin(name);

	if (arg || probe_captures(binding->probe, name)) {
		binding->names_own_value = true;
		bound->is_missing = !arg;
		return arg ? bind_arg(binding, test, arg, bound) : NULL;
	}
	if (enumerator) {
		bound->term.constant = enumerator->value;
		bound->term.is_signed = (int64_t)enumerator->value < 0;
	} else if (builtin) {
		bound->term.kind = builtin->kind;
		bound->term.constant = builtin->constant;
		bound->is_string = builtin->kind == TERM_COMM;
	} else {
		binding->names_other_value = bound->is_missing = true;
	}
	return NULL;
}

static struct error *bind_operand(struct binding *binding, const struct filter *test,
				  const struct filter_operand *operand, struct bound_term *bound)
{
	struct bound_term mask;

	*bound = (struct bound_term){
		.term = { .kind = operand->kind == WORD_TEXT ? TERM_TEXT : TERM_CONSTANT,
			  .constant = operand->number,
			  .text = operand->text,
			  .size = sizeof(uint64_t),
			  .is_signed = operand->is_negative,
			  .mask = UINT64_MAX },
		.is_string = operand->kind == WORD_TEXT,
		.is_float = operand->kind == WORD_REAL,
		.operand = operand,
	};
	if (operand->kind == WORD_NAME)
		TRY(bind_name(binding, test, bound));
	if (!operand->mask)
		return NULL;
	TRY(bind_operand(binding, test, operand->mask, &mask));
	if (mask.term.kind != TERM_CONSTANT || mask.is_float || bound->is_string || bound->is_float)
		return operand__fail(test, operand->mask,
				     "must be a constant that masks an integer");
	bound->is_missing |= mask.is_missing;
	bound->term.mask = mask.term.constant;
	return NULL;
}

static enum comparison mirrored(enum comparison comparison)
{
	static const enum comparison mirrors[] = {
		[COMPARE_EQ] = COMPARE_EQ, [COMPARE_NE] = COMPARE_NE, [COMPARE_LT] = COMPARE_GT,
		[COMPARE_GT] = COMPARE_LT, [COMPARE_LE] = COMPARE_GE, [COMPARE_GE] = COMPARE_LE,
	};

	return mirrors[comparison];
}

/*
 * The kernel returns errors in unsigned numbers, so "< 0", ">= 0" and a negative constant make an
 * unsigned value read as signed. A constant that only fits as bits does the reverse.
 */
static void choose_signedness(struct condition *test)
{
	struct term *left = &test->left, *right = &test->right;
	bool tests_sign = test->comparison == COMPARE_LT || test->comparison == COMPARE_GE;
	bool is_equality = test->comparison == COMPARE_EQ || test->comparison == COMPARE_NE;

	if (right->kind == TERM_CONSTANT) {
		if (right->is_signed || (!right->constant && tests_sign))
			left->is_signed = true;
		else if (is_equality || (int64_t)right->constant < 0)
			left->is_signed = false;
	}
	test->is_signed = left->is_signed || right->is_signed;
}

/* Every kernel address has its top bit set, so for a pointer "< 0" means that it holds an error. */
static void test_for_error_pointer(struct condition *test)
{
	if (test->right.kind != TERM_CONSTANT || test->right.constant ||
	    (test->comparison != COMPARE_LT && test->comparison != COMPARE_GE))
		return;
	test->comparison = test->comparison == COMPARE_LT ? COMPARE_GE : COMPARE_LT;
	test->right.constant = (uint64_t)-MAX_ERRNO;
}

static struct error *check_strings(const struct filter *filter, const struct condition *test,
				   const struct bound_term *left, const struct bound_term *right)
{
	if (!left->is_string)
		return error__hint(operand__fail(filter, left->operand, "is not a string"),
				   "capture it with :string to compare its text");
	if (right->term.kind != TERM_TEXT || left->term.kind == TERM_TEXT ||
	    (test->comparison != COMPARE_EQ && test->comparison != COMPARE_NE))
		return operand__fail(filter, left->operand,
				     "is a string: compare it with text in quotes, by == or !=");
	return NULL;
}

static struct error *bind_floats(const struct binding *binding, const struct filter *filter,
				 const struct bound_term *left, const struct bound_term *right,
				 struct condition *test)
{
	char whole[24];

	if (!left->is_float || left->term.kind != TERM_ARG || right->term.kind != TERM_CONSTANT)
		return operand__fail(
			filter, (left->is_float ? left : right)->operand,
			"is no integer: only a captured float and a constant can be compared");
	snprintf(whole, sizeof(whole), right->term.is_signed ? "%" PRId64 : "%" PRIu64,
		 right->term.constant);
	return condition__compare_float(test, right->is_float ? right->operand->text : whole,
					binding->arena);
}

static struct error *bind_test(struct binding *binding, const struct filter *filter,
			       struct condition *test)
{
	struct bound_term left, right;

	TRY(bind_operand(binding, filter, &filter->left, &left));
	TRY(bind_operand(binding, filter, &filter->right, &right));
	if (left.is_missing || right.is_missing)
		return NULL;
	test->comparison = filter->comparison;
	if (left.term.kind == TERM_CONSTANT || left.term.kind == TERM_TEXT) {
		struct bound_term constant = left;

		left = right;
		right = constant;
		test->comparison = mirrored(test->comparison);
	}
	if (left.is_string && right.operand->kind == WORD_NUMBER && right.term.text)
		right.term.kind = TERM_TEXT; /* one character in single quotes */
	test->left = left.term;
	test->right = right.term;
	if (left.is_string || right.is_string) {
		test->kind = CONDITION_STRINGS;
		return check_strings(filter, test, &left, &right);
	}
	if (left.is_float || right.is_float)
		return bind_floats(binding, filter, &left, &right, test);
	test->kind = CONDITION_NUMBERS;
	if (left.is_pointer)
		test_for_error_pointer(test);
	choose_signedness(test);
	return NULL;
}

struct error *filter__bind(const struct filter *filter, const struct plan_probe *probe,
			   const struct plan_site *site, struct arena *arena,
			   const struct condition **ret)
{
	struct binding binding = { .probe = probe, .site = site, .arena = arena };
	struct condition condition = {};

	*ret = NULL;
	if (filter->kind == FILTER_TEST) {
		TRY(bind_test(&binding, filter, &condition));
		if (binding.names_other_value && !binding.names_own_value)
			return NULL;
	} else {
		condition.kind = filter->kind == FILTER_AND ? CONDITION_AND : CONDITION_OR;
		TRY(filter__bind(filter->first, probe, site, arena, &condition.first));
		TRY(filter__bind(filter->second, probe, site, arena, &condition.second));
		if (!condition.first || !condition.second) {
			*ret = condition.first ?: condition.second;
			return NULL;
		}
	}
	TRY_ALLOC(*ret = arena__copy(arena, &condition, 1, sizeof(condition)));
	return NULL;
}
