/* What a filter means at a site. */
#include "trace/filter/filter.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/errno-name.h"
#include "trace/filter/operands.h"

static struct error *syntax__fail(const struct syntax *syntax, const char *problem)
{
	return error__at(error__new(ERR_SPEC, "'%.*s' %s", (int)syntax->span.len,
				    syntax->text + syntax->span.start, problem),
			 syntax->text, syntax->span);
}

/* "abc" and "abc*" need no more than a comparison. */
static enum text_match glob__match(const char *glob)
{
	const char *rest = glob + strcspn(glob, GLOB_SIGNS);

	return !*rest ? MATCH_WHOLE : !strcmp(rest, "*") ? MATCH_PREFIX : MATCH_GLOB;
}

static struct error *filter__study(struct filter *filter, const struct syntax *syntax)
{
	array__for_each(operand, syntax->operands, ARRAY_SIZE(syntax->operands)) {
		if (*operand)
			TRY(filter__study(filter, *operand));
	}
	if (syntax->kind == SYNTAX_TEXT && strlen(syntax->name) > FILTER_MAX_TEXT)
		return error__at(
			error__new(ERR_SPEC, "the string is over %d bytes long", FILTER_MAX_TEXT),
			syntax->text, syntax->span);
	if ((syntax->kind == SYNTAX_MATCH || syntax->kind == SYNTAX_MISMATCH) &&
	    syntax->operands[1]->name)
		filter->has_glob |= glob__match(syntax->operands[1]->name) == MATCH_GLOB;
	return NULL;
}

struct error *filter__parse(struct arena *arena, const char *text, const struct filter **ret)
{
	struct syntax_source source = { arena__strdup(arena, text), .dialect = DIALECT_FILTER,
					.arena = arena };
	struct filter *filter = arena__new(arena, struct filter);

	TRY_ALLOC(source.text && filter);
	TRY(syntax__parse_all(source, &filter->syntax));
	*ret = filter;
	return filter__study(filter, filter->syntax);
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
	bool is_string, is_float, is_pointer, is_ip;
	struct side side;
};

static struct error *bind_arg(struct binding *binding, const struct plan_arg *arg,
			      struct bound_term *bound)
{
	struct value_format format = arg->format;
	const struct expr *value;

	bound->is_missing = !arg->value && !arg->raw;
	bound->is_string = value_format__is_text(format);
	/* A variable that is not in scope at this site has no type. */
	if (bound->is_missing && !format.size)
		format.size = sizeof(uint64_t);
	bound->is_float = format.kind == FORMAT_FLOAT;
	bound->is_ip = format.kind == FORMAT_IP;
	bound->is_pointer =
		arg->is_pointer && format.kind == FORMAT_HEX && format.size == sizeof(uint64_t);
	if (format.count || (!bound->is_string && !is_integer_size(format.size)) ||
	    format.kind == FORMAT_RECORD || format.kind == FORMAT_BYTES ||
	    (bound->is_float && !is_plain_float(arg->type, format.size)))
		return syntax__fail(
			bound->side.syntax,
			"is no integer, float, double, pointer, string or IPv4 address, so it cannot be tested");
	bound->term =
		(struct term){ arg->value && arg->value->kind == EXPR_COMM ? TERM_COMM : TERM_ARG,
			       .arg = arg - binding->site->args, .size = format.size,
			       .is_signed = value_style__is_signed(plan_arg__style(arg)),
			       .mask = UINT64_MAX };
	if (!arg->is_hidden || !arg->value || arg->value->kind != EXPR_CONST ||
	    format.kind > FORMAT_HEX) {
		binding->names_own_value = true;
		return NULL;
	}
	/* The name of a constant is as good as its number. */
	TRY_ALLOC(value = expr__bits(binding->arena, arg->value, 0, format.size * 8,
				     bound->term.is_signed));
	bound->term =
		(struct term){ TERM_CONSTANT, value->constant, .size = sizeof(uint64_t),
			       .is_signed = bound->term.is_signed && (int64_t)value->constant < 0,
			       .mask = UINT64_MAX };
	return NULL;
}

static struct error *bind_side(struct binding *binding, struct side side, struct bound_term *bound)
{
	const struct plan_arg *arg = side__find(side, binding->site);
	const struct syntax *syntax = side.syntax;
	struct bound_term mask;

	*bound = (struct bound_term){ .side = side };
	if (arg)
		return bind_arg(binding, arg, bound);
	if (side__is_in(side, binding->probe)) {
		binding->names_own_value = bound->is_missing = true;
	} else if (side__term(side, binding->site, &bound->term)) {
		bound->is_string = bound->term.kind == TERM_TEXT || bound->term.kind == TERM_COMM;
		bound->is_float = side__real(side);
	} else if (syntax->kind != SYNTAX_BIT_AND) {
		binding->names_other_value = bound->is_missing = true;
	} else {
		TRY(bind_side(binding, (struct side){ syntax->operands[0], false }, bound));
		TRY(bind_side(binding, (struct side){ syntax->operands[1], false }, &mask));
		bound->is_missing |= mask.is_missing || mask.term.kind != TERM_CONSTANT;
		if (mask.is_float || bound->is_string || bound->is_float)
			return syntax__fail(syntax->operands[1],
					    "must be an integer that masks an integer");
		bound->term.mask &= mask.term.constant;
	}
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

static struct error *bind_strings(const struct binding *binding, const struct bound_term *left,
				  struct condition *test)
{
	const char *text = test->right.text;

	test->kind = CONDITION_STRINGS;
	if (!left->is_string)
		return error__hint(syntax__fail(left->side.syntax, "is not a string"),
				   "capture it with :string to compare its text");
	if (test->right.kind != TERM_TEXT || left->term.kind == TERM_TEXT ||
	    (test->comparison != COMPARE_EQ && test->comparison != COMPARE_NE))
		return syntax__fail(
			left->side.syntax,
			"is a string: compare it with text in quotes, by ==, !=, ~ or !~");
	if (test->match != MATCH_GLOB)
		return NULL;
	test->match = glob__match(text);
	if (test->match == MATCH_PREFIX)
		TRY_ALLOC(test->right.text =
				  arena__strndup(binding->arena, text, strlen(text) - 1));
	return NULL;
}

static struct error *bind_floats(const struct binding *binding, const struct bound_term *left,
				 const struct bound_term *right, struct condition *test)
{
	char whole[24];

	if (!left->is_float || left->term.kind != TERM_ARG || right->term.kind != TERM_CONSTANT)
		return syntax__fail((left->is_float ? left : right)->side.syntax,
				    "is no integer: only a float and a constant can be compared");
	snprintf(whole, sizeof(whole), right->term.is_signed ? "%" PRId64 : "%" PRIu64,
		 right->term.constant);
	return condition__compare_float(test, side__real(right->side) ?: whole, binding->arena);
}

static struct error *bound_term__take_as_ip(struct bound_term *bound, enum comparison comparison)
{
	struct in_addr address;

	if (inet_pton(AF_INET, bound->term.text, &address) != 1 ||
	    (comparison != COMPARE_EQ && comparison != COMPARE_NE))
		return syntax__fail(bound->side.syntax,
				    "must be an IPv4 address, and be compared by == or !=");
	bound->term.kind = TERM_CONSTANT;
	bound->term.constant = address.s_addr;
	bound->is_string = false;
	return NULL;
}

static struct error *bind_test(struct binding *binding, struct test typed, struct condition *test)
{
	struct bound_term left, right;

	TRY(bind_side(binding, typed.left, &left));
	TRY(bind_side(binding, typed.right, &right));
	if (left.is_missing || right.is_missing)
		return NULL;
	test->comparison = typed.comparison;
	test->match = typed.match;
	if (!typed.match && (left.term.kind == TERM_CONSTANT || left.term.kind == TERM_TEXT)) {
		struct bound_term constant = left;

		left = right;
		right = constant;
		test->comparison = mirrored(test->comparison);
	}
	if (left.is_string && right.side.syntax->kind == SYNTAX_NUMBER && right.term.text)
		right.term.kind = TERM_TEXT; /* one character in single quotes */
	if (left.is_ip && right.term.kind == TERM_TEXT && !typed.match)
		TRY(bound_term__take_as_ip(&right, test->comparison));
	test->left = left.term;
	test->right = right.term;
	if (left.is_string || right.is_string || typed.match)
		return bind_strings(binding, &left, test);
	if (left.is_float || right.is_float)
		return bind_floats(binding, &left, &right, test);
	test->kind = CONDITION_NUMBERS;
	if (left.is_pointer)
		test_for_error_pointer(test);
	choose_signedness(test);
	return NULL;
}

/* Each ! is moved into the comparisons. */
static struct error *syntax__bind(const struct syntax *syntax, bool is_negated,
				  struct binding binding, const struct condition **ret)
{
	struct condition condition = {};

	*ret = NULL;
	if (syntax->kind == SYNTAX_NOT)
		return syntax__bind(syntax->operands[0], !is_negated, binding, ret);
	if (syntax__is_logic(syntax)) {
		condition.kind =
			(syntax->kind == SYNTAX_AND) != is_negated ? CONDITION_AND : CONDITION_OR;
		TRY(syntax__bind(syntax->operands[0], is_negated, binding, &condition.first));
		TRY(syntax__bind(syntax->operands[1], is_negated, binding, &condition.second));
		if (!condition.first || !condition.second) {
			*ret = condition.first ?: condition.second;
			return NULL;
		}
	} else {
		struct test test = test__of(syntax);

		/* Opposites are neighbours in the enum. */
		test.comparison ^= is_negated;
		TRY(bind_test(&binding, test, &condition));
		if (binding.names_other_value && !binding.names_own_value)
			return NULL;
	}
	TRY_ALLOC(*ret = arena__copy(binding.arena, &condition, 1, sizeof(condition)));
	return NULL;
}

struct error *filter__bind(const struct filter *filter, const struct plan_probe *probe,
			   const struct plan_site *site, struct arena *arena,
			   const struct condition **ret)
{
	return syntax__bind(filter->syntax, false,
			    (struct binding){ .probe = probe, .site = site, .arena = arena }, ret);
}
