#include "trace/filter/operands.h"

#include "lib/errno-name.h"
#include "lib/suggest.h"
#include "value/basic-type.h"

/* How a hidden value that is read as text differs from its pointer. */
#define TEXT_SUFFIX ":string"

struct test test__of(const struct syntax *syntax)
{
	static const struct syntax zero = { SYNTAX_NUMBER, .text = "0", .span = { 0, 1 } };
	static const struct {
		enum syntax_kind kind;
		enum comparison comparison;
		enum text_match match;
	} kinds[] = {
		{ SYNTAX_EQ, COMPARE_EQ, MATCH_WHOLE },
		{ SYNTAX_NE, COMPARE_NE, MATCH_WHOLE },
		{ SYNTAX_LT, COMPARE_LT, MATCH_WHOLE },
		{ SYNTAX_GE, COMPARE_GE, MATCH_WHOLE },
		{ SYNTAX_GT, COMPARE_GT, MATCH_WHOLE },
		{ SYNTAX_LE, COMPARE_LE, MATCH_WHOLE },
		{ SYNTAX_MATCH, COMPARE_EQ, MATCH_GLOB },
		{ SYNTAX_MISMATCH, COMPARE_NE, MATCH_GLOB },
		{ SYNTAX_STARTS_WITH, COMPARE_EQ, MATCH_PREFIX },
	};
	const struct syntax *left = syntax->operands[0], *right = syntax->operands[1];

	array__for_each(known, kinds, ARRAY_SIZE(kinds)) {
		if (known->kind == syntax->kind)
			return (struct test){ { left, known->match || right->kind == SYNTAX_TEXT },
					      { right, left->kind == SYNTAX_TEXT },
					      known->comparison,
					      known->match };
	}
	return (struct test){ { syntax, false }, { &zero, false }, COMPARE_NE, MATCH_WHOLE };
}

static bool side__is_spelt(struct side side, const char *text, const char *suffix)
{
	struct span span = side.syntax->span;

	return text && !strncmp(text, side.syntax->text + span.start, span.len) &&
	       !strcmp(text + span.len, suffix);
}

static bool side__implies_text(struct side side)
{
	return side.wants_text && side.syntax->kind != SYNTAX_SHOWN;
}

/* What is shown of it is not what a test means: whether it is nil, or which variant is active. */
static bool plan_arg__needs_reducing(const struct plan_arg *arg)
{
	return !arg->is_hidden && arg->format.kind == FORMAT_RECORD && arg->type && arg->type->view;
}

const struct plan_arg *side__find(struct side side, const struct plan_site *site)
{
	for (int by_text = 0; by_text <= 1; by_text++) {
		array__for_each(arg, site->args, site->nr_args) {
			if (!arg->operand && !(side.wants_text && arg->is_pointer) &&
			    !plan_arg__needs_reducing(arg) &&
			    side__is_spelt(
				    side, by_text ? arg->text : arg->name,
				    arg->is_hidden && side__implies_text(side) ? TEXT_SUFFIX : ""))
				return arg;
		}
	}
	return NULL;
}

bool side__is_in(struct side side, const struct plan_probe *probe)
{
	vec__for_each(site, &probe->sites) {
		if (side__find(side, site))
			return true;
	}
	return false;
}

/* C++ and Rust names may carry their scope. */
static const struct enumerator *find_enumerator(const struct plan_site *site, const char *name)
{
	const char *scope_end = strrchr(name, ':');

	array__for_each(arg, site->args, site->nr_args) {
		if (!arg->type || arg->type->kind != TYPE_ENUM || arg->is_hidden)
			continue;
		array__for_each(entry, arg->type->enumerators, arg->type->nr_enumerators)
			if (!strcmp(entry->name, scope_end ? scope_end + 1 : name))
				return entry;
	}
	return NULL;
}

static bool name__term(const char *name, const struct plan_site *site, struct term *ret)
{
	static const struct {
		const char *name;
		enum term_kind kind;
		uint64_t constant;
	} builtins[] = {
		{ "pid", TERM_TASK, TASK_PID }, { "tid", TERM_TASK, TASK_TID },
		{ "cpu", TERM_TASK, TASK_CPU }, { "comm", TERM_COMM, 0 },
		{ "$comm", TERM_COMM, 0 },	{ "NULL", TERM_CONSTANT, 0 },
		{ "false", TERM_CONSTANT, 0 },	{ "true", TERM_CONSTANT, 1 },
		{ "nil", TERM_CONSTANT, 0 },
	};
	const struct enumerator *enumerator = find_enumerator(site, name);

	if (enumerator) {
		ret->constant = enumerator->value;
		ret->is_signed = (int64_t)enumerator->value < 0;
		return true;
	}
	array__for_each(builtin, builtins, ARRAY_SIZE(builtins)) {
		if (!strcmp(builtin->name, name)) {
			ret->kind = builtin->kind;
			ret->constant = builtin->constant;
			return true;
		}
	}
	return false;
}

const char *side__real(struct side side)
{
	const struct syntax *number =
		side.syntax->kind == SYNTAX_MINUS ? side.syntax->operands[0] : side.syntax;

	return number->kind == SYNTAX_REAL && number->span.start <= side.syntax->span.start + 1 ?
		       side.syntax->text + side.syntax->span.start :
		       NULL;
}

bool side__term(struct side side, const struct plan_site *site, struct term *ret)
{
	const struct syntax *syntax = side.syntax,
			    *negated = syntax->kind == SYNTAX_MINUS ? syntax->operands[0] : NULL;

	*ret = (struct term){ syntax->kind == SYNTAX_TEXT ? TERM_TEXT : TERM_CONSTANT,
			      syntax->number, syntax->name, .size = sizeof(uint64_t),
			      .mask = UINT64_MAX };
	if (syntax->kind == SYNTAX_NAME)
		return name__term(syntax->name, site, ret);
	if (!negated || side__real(side))
		return syntax->kind == SYNTAX_NUMBER || syntax->kind == SYNTAX_TEXT ||
		       side__real(side);
	ret->constant = -(negated->kind == SYNTAX_NAME ? (uint64_t)errno_named(negated->name) :
							 negated->number);
	ret->is_signed = ret->constant;
	return negated->kind == SYNTAX_NUMBER || (negated->kind == SYNTAX_NAME && ret->constant);
}

static bool side__is_known(struct side side, const struct plan *plan, bool as_mask)
{
	const struct syntax *syntax = side.syntax;
	struct term term;

	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			if (side__find(side, site))
				return !as_mask;
			if (side__term(side, site, &term))
				return !as_mask || term.kind == TERM_CONSTANT;
		}
	}
	return !as_mask && syntax->kind == SYNTAX_BIT_AND &&
	       syntax->operands[0]->kind != SYNTAX_BIT_AND &&
	       side__is_known((struct side){ syntax->operands[0], false }, plan, false) &&
	       side__is_known((struct side){ syntax->operands[1], false }, plan, true);
}

static struct error *tested_list__add(struct tested_list *list, struct side side,
				      const struct plan *plan, struct arena *arena)
{
	const struct syntax *syntax = side.syntax;
	struct spec_arg arg = { .is_tested = true,
				.syntax = syntax,
				.showing = { .has_format = side.wants_text,
					     .as_number = !side.wants_text,
					     .format = { FORMAT_STRING, 0, 0 } } };

	if (side__is_known(side, plan, false))
		return NULL;
	if (syntax->kind == SYNTAX_SHOWN) {
		arg.syntax = syntax->operands[0];
		arg.showing = (struct showing){ true, syntax->format, syntax->operands[1],
						.span = syntax->focus };
	}
	TRY_ALLOC(arg.text = arena__printf(arena, "%.*s%s", (int)syntax->span.len,
					   syntax->text + syntax->span.start,
					   side__implies_text(side) ? TEXT_SUFFIX : ""));
	vec__for_each(known, list) {
		if (!known->operand && !strcmp(known->arg.text, arg.text))
			return NULL;
	}
	return vec__push(list, (struct tested_value){ .arg = arg });
}

struct error *filter__list_lacking(const struct filter *filter, const struct plan *plan,
				   struct arena *arena, struct tested_list *list)
{
	const struct syntax *syntax = filter ? filter->syntax : NULL;
	struct test test;

	if (!syntax)
		return NULL;
	if (syntax__is_logic(syntax))
		return filter__list_lacking(&(struct filter){ .syntax = syntax->operands[0] }, plan, arena, list) ?:
			       filter__list_lacking(
				       &(struct filter){ .syntax = syntax->operands[1] }, plan,
				       arena, list);
	test = test__of(syntax);
	return tested_list__add(list, test.left, plan, arena) ?:
		       tested_list__add(list, test.right, plan, arena);
}

void tested_list__cleanup(struct tested_list *list)
{
	vec__for_each(tested, list)
		error__delete(tested->why_not);
	vec__cleanup(list);
}

struct error *tested_list__check(struct tested_list *list)
{
	vec__for_each(tested, list) {
		if (tested->is_understood || !tested->why_not)
			continue;
		if (tested->why_not->kind == ERR_NO_VARIABLE && !tested->operand &&
		    tested->arg.syntax->kind == SYNTAX_NAME)
			tested->why_not =
				error__hint(tested->why_not, "if it is a string, put it in quotes");
		if (tested->why_not->kind == ERR_NO_VARIABLE ||
		    tested->why_not->kind == ERR_NO_MEMBER)
			tested->why_not->kind = ERR_USAGE;
		return TAKE(tested->why_not);
	}
	return NULL;
}

/* The values of one site, as names. */
struct captured {
	struct environment env;
	const struct plan_site *site;
};

static struct error *find_captured(struct environment *env, const char *name, struct object *ret)
{
	const struct plan_site *site = container_of(env, struct captured, env)->site;
	struct syntax syntax = syntax__of_name(name);
	const struct plan_arg *arg = side__find((struct side){ &syntax, false }, site);
	const struct enumerator *enumerator = find_enumerator(site, name);
	struct type *type;

	if (!arg && enumerator)
		return object__init(ret, integer_type(sizeof(int64_t), true),
				    expr__const(env->arena, enumerator->value));
	if (!arg)
		return task_fact__object(name, env->arena, ret);
	if (arg->format.count || arg->format.kind > FORMAT_SYMSTR ||
	    !is_integer_size(arg->format.size))
		return error__new(
			ERR_NO_MEMBER,
			"'%s' is no integer or pointer, and the plan has no types to go by", name);
	type = arg->is_pointer && arg->type ?
		       (struct type *)arg->type :
		       integer_type(arg->format.size, value_style__is_signed(plan_arg__style(arg)));
	return object__init(
		ret, type,
		arg->value ?: expr__fail(env->arena, arg->unavailable ?: UNAVAIL_UNSUPPORTED));
}

static struct error *explain_captured(struct environment *env, const char *name)
{
	const struct plan_site *site = container_of(env, struct captured, env)->site;
	struct suggestions near = { .wanted = name };

	array__for_each(arg, site->args, site->nr_args) {
		suggestions__offer(&near, arg->name);
		for (size_t i = 0; arg->type && i < arg->type->nr_enumerators; i++)
			suggestions__offer(&near, arg->type->enumerators[i].name);
	}
	return suggestions__hint(
		&near,
		error__new(ERR_NO_VARIABLE,
			   "'%s' is neither a value of the plan nor one of its enum names", name));
}

static struct error *tested_value__derive(struct tested_value *tested, struct plan_site *site,
					  struct arena *arena)
{
	struct captured captured = {
		{ arena, .find_name = find_captured, .explain_name = explain_captured }, site
	};
	struct plan_arg arg = tested_value__start_arg(tested), *args;
	SCOPED(error) struct error *err = NULL;
	struct recording recording;

	if (tested->operand && plan_site__operand(site, tested->operand)) {
		tested->is_understood = true;
		return NULL;
	}
	err = tested->arg.syntax ?
		      syntax__record(tested->arg.syntax, tested->arg.showing, &captured.env,
				     &recording) :
		      error__new(ERR_NO_VARIABLE, "'%s' is no value of the plan", tested->arg.text);
	if (err) {
		tested->why_not = tested->why_not ?: TAKE(err);
		return NULL;
	}
	tested->is_understood = true;
	plan_arg__take(&arg, &recording);
	TRY_ALLOC(arg.name = arg.text = arena__strdup(arena, tested->arg.text));
	TRY_ALLOC(args = arena__array(arena, struct plan_arg, site->nr_args + 1));
	for (size_t i = 0; i < site->nr_args; i++)
		args[i] = site->args[i];
	args[site->nr_args++] = arg;
	site->args = args;
	return NULL;
}

struct error *tested_list__derive(struct tested_list *list, struct plan *plan)
{
	vec__for_each(probe, &plan->probes) {
		vec__for_each(site, &probe->sites) {
			array__for_each(tested, list->items,
					site->role == ROLE_COMPANION ? 0 : list->len)
				TRY(tested_value__derive(tested, site, &plan->arena));
		}
	}
	return NULL;
}
