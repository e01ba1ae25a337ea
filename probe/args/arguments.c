#include "probe/args/arguments.h"

#include "probe/args/readable.h"
#include "probe/plan/names.h"

struct arg_list {
	VEC_FIELDS(struct plan_arg);
};

struct error *arguments__init(struct arguments *arguments, const struct probe_spec *spec,
			      const struct finder_options *options, struct arena *arena)
{
	*arguments = (struct arguments){
		.spec = spec, .options = options, .arena = arena, .types.arena = arena
	};
	/* The extra one is for the arguments that a marker has without being asked. */
	TRY_ALLOC(arguments->understood = arena__array(arena, bool, spec->nr_args + 1));
	TRY_ALLOC(arguments->errors = arena__array(arena, struct error *, spec->nr_args + 1));
	return NULL;
}

void arguments__cleanup(struct arguments *arguments)
{
	for (size_t i = 0; arguments->errors && i <= arguments->spec->nr_args; i++)
		error__delete(arguments->errors[i]);
	unfolder__cleanup(&arguments->types);
}

/* A number shows no view but that of an enum, and text has been read by its own. */
static struct error *arguments__keep_type(struct arguments *arguments, struct plan_arg *arg)
{
	struct type *type = (struct type *)arg->type;
	bool with_views = !arguments->options->shows_plainly &&
			  (arg->format.kind == FORMAT_RECORD || type->kind == TYPE_ENUM);

	if (arg->format.kind == FORMAT_TEXT && type->view)
		TRY_ALLOC(type = arena__copy(arguments->arena,
					     &(struct type){ TYPE_RECORD, type->name, type->size,
							     .is_opaque = true },
					     1, sizeof(*type)));
	TRY(unfolder__copy(&arguments->types, type, with_views, &type));
	arg->type = type;
	arg->is_from_entry &= plan_arg__is_indirect(arg);
	return NULL;
}

static bool arg_list__has(const struct arg_list *list, const char *name)
{
	vec__for_each(arg, list) {
		if (strcmp(arg->name, name) == 0)
			return true;
	}
	return false;
}

/* A name that the user gave to any value is never taken by a default one. */
static bool spec__gives_name(const struct probe_spec *spec, const char *name)
{
	array__for_each(arg, spec->args, spec->nr_args) {
		if (arg->name_given && strcmp(arg->name, name) == 0)
			return true;
	}
	return false;
}

static struct error *arguments__find_lines(struct arguments *arguments, const struct place *place,
					   const struct spec_arg *wanted, const char **ret)
{
	SCOPED(vec) struct line_list readable = {};
	SCOPED(vec) struct line_list all = {};
	SCOPED(strbuf) struct strbuf text = {};

	TRY(readable__find(place, arguments->spec, wanted,
			   arguments->options->with_offsets ? BY_TRACEFS : BY_ANY_BACKEND, &all,
			   &readable));
	readable__format(&all, &readable, &text);
	TRY_ALLOC(*ret = strbuf__save(&text, arguments->arena));
	return NULL;
}

static struct error *arguments__find_offsets(struct arguments *arguments, const struct place *place,
					     const struct spec_arg *wanted, const char **ret)
{
	SCOPED(strbuf) struct strbuf text = {};

	TRY(readable__format_offsets(place, arguments->spec, wanted, &text));
	TRY_ALLOC(*ret = strbuf__save(&text, arguments->arena));
	return NULL;
}

static struct error *arguments__find_members(struct arguments *arguments, struct type *type,
					     const char ***ret)
{
	SCOPED(vec) struct string_list names = {};

	TRY(type__fill(type));
	TRY(type__list_members(type->kind == TYPE_POINTER ? type->target : type, &names));
	vec__for_each(name, &names)
		TRY_ALLOC(*name = arena__strdup(arguments->arena, *name));
	TRY(vec__push(&names, NULL));
	TRY_ALLOC(*ret = arena__copy_vec(arguments->arena, &names));
	return NULL;
}

static struct error *arguments__add(struct arguments *arguments, struct lookup *lookup,
				    size_t index, const struct spec_arg *wanted,
				    struct arg_list *list)
{
	struct plan_arg arg = {};
	struct error *err = value__resolve(lookup, arguments->spec, wanted, &arg);
	unsigned int number = 1;

	if (err && err->kind != ERR_NO_VARIABLE && err->kind != ERR_NO_MEMBER)
		return err;
	arguments->understood[index] |= !err;
	if (err)
		arg = (struct plan_arg){ .unavailable = UNAVAIL_NOT_IN_SCOPE,
					 .format = { FORMAT_HEX, sizeof(uint64_t), 0 } };
	/* A variable with the wrong member tells more than a place without the variable. */
	if (err && (!arguments->errors[index] || err->kind > arguments->errors[index]->kind)) {
		error__delete(arguments->errors[index]);
		arguments->errors[index] = TAKE(err);
	}
	error__delete(err);
	/* $vars stands for what there is, which a variable yet to be declared is not. */
	if (wanted != &arguments->spec->args[index] && arg.unavailable == UNAVAIL_UNINITIALIZED &&
	    !arguments->options->for_report)
		return NULL;
	if (arg.type && arguments->options->with_members)
		TRY(arguments__find_members(arguments, (struct type *)arg.type, &arg.members));
	if (arguments->options->with_offsets && lookup->place->instance)
		TRY(arguments__find_offsets(arguments, lookup->place, wanted, &arg.offsets));
	if (arg.type)
		TRY(arguments__keep_type(arguments, &arg));
	if (arguments->options->with_lines && lookup->place->instance)
		TRY(arguments__find_lines(arguments, lookup->place, wanted, &arg.lines));
	arg.span = wanted == &arguments->spec->args[index] ? wanted->span : (struct span){};
	arg.has_cast = wanted->showing.has_format;
	TRY_ALLOC(arg.text = arena__strdup(arguments->arena, wanted->text));
	do
		TRY_ALLOC(arg.name = tracefs__field_name(arguments->arena, wanted->name, number++));
	while (arg_list__has(list, arg.name) ||
	       (!wanted->name_given && spec__gives_name(arguments->spec, arg.name)));
	return vec__push(list, arg);
}

/* Whether the spec, or an earlier $params, has this variable already under its default name. */
static bool arguments__has_plain(const struct arguments *arguments, const struct arg_list *list,
				 const char *name, const char *field)
{
	array__for_each(arg, arguments->spec->args, arguments->spec->nr_args) {
		if (arg->kind == ARG_EXPRESSION && strcmp(arg->text, name) == 0 &&
		    strcmp(arg->name, name) == 0)
			return true;
	}
	vec__for_each(arg, list) {
		if (strcmp(arg->text, name) == 0 && strcmp(arg->name, field) == 0)
			return true;
	}
	return false;
}

static struct error *arguments__add_set(struct arguments *arguments, struct lookup *lookup,
					size_t index, struct arg_list *list)
{
	const struct spec_arg *set = &arguments->spec->args[index];
	enum variable_set locals = arguments->options->with_globals ? SET_GLOBALS : SET_LOCALS;
	SCOPED(vec) struct string_list names = {};
	SCOPED(arena) struct arena scratch = {};

	if (!lookup->place->parameters)
		TRY(image__need_dwarf(lookup->image,
				      set->kind == ARG_PARAMS ? "$params" : "$vars"));
	TRY(lookup__names(lookup, set->kind == ARG_PARAMS ? SET_PARAMETERS : locals, &names));
	vec__for_each(name, &names) {
		struct syntax syntax = syntax__of_name(*name);
		struct spec_arg wanted = {
			.name = *name, .text = *name, .syntax = &syntax, .span = set->span
		};
		const char *field = tracefs__field_name(&scratch, *name, 1);

		TRY_ALLOC(field);
		if (!arguments__has_plain(arguments, list, *name, field))
			TRY(arguments__add(arguments, lookup, index, &wanted, list));
	}
	arguments->understood[index] = true;
	return NULL;
}

static struct error *arguments__add_marker(struct arguments *arguments, struct lookup *lookup,
					   struct arg_list *list)
{
	array__for_each(parameter, lookup->place->parameters, lookup->place->nr_parameters) {
		struct syntax syntax = syntax__of_name(parameter->name);
		struct spec_arg wanted = { .name = parameter->name,
					   .text = parameter->name,
					   .syntax = &syntax };

		TRY(arguments__add(arguments, lookup, 0, &wanted, list));
	}
	return NULL;
}

const struct plan_arg *plan_site__operand(const struct plan_site *site,
					  const struct spec_arg *operand)
{
	for (int by_text = 0; by_text <= 1 && !operand->showing.has_format; by_text++) {
		array__for_each(arg, site->args, plan_site__nr_shown(site)) {
			if (!strcmp(by_text ? arg->text : arg->name, operand->text) &&
			    !(operand->showing.as_number && arg->format.kind == FORMAT_RECORD))
				return arg;
		}
	}
	array__for_each(arg, site->args, site->nr_args) {
		if (arg->operand == operand)
			return arg;
	}
	return NULL;
}

static struct error *arguments__add_tested(struct arguments *arguments, struct lookup *lookup,
					   struct tested_value *tested, struct arg_list *list)
{
	struct plan_site so_far = { .args = list->items, .nr_args = list->len };
	struct plan_arg arg = tested_value__start_arg(tested);
	SCOPED(error) struct error *err = NULL;

	if (tested->is_set_aside)
		return NULL;
	if (tested->operand && plan_site__operand(&so_far, tested->operand)) {
		tested->is_understood = true;
		return NULL;
	}
	err = value__resolve(lookup, arguments->spec, &tested->arg, &arg);
	if (err && err->kind != ERR_NO_VARIABLE && err->kind != ERR_NO_MEMBER)
		return TAKE(err);
	if (err && (!tested->why_not || err->kind > tested->why_not->kind)) {
		error__delete(tested->why_not);
		tested->why_not = TAKE(err);
		return NULL;
	}
	if (err)
		return NULL;
	tested->is_understood = true;
	if (arg.type)
		TRY(arguments__keep_type(arguments, &arg));
	TRY_ALLOC(arg.name = arg.text = arena__strdup(arguments->arena, tested->arg.text));
	return vec__push(list, arg);
}

struct error *arguments__resolve(struct arguments *arguments, const struct place *place,
				 struct plan_site *site)
{
	SCOPED(lookup) struct lookup lookup = lookup__at(place, arguments->arena);
	SCOPED(vec) struct arg_list list = {};

	lookup.shows_plainly = arguments->options->shows_plainly;
	for (size_t i = 0; i < arguments->spec->nr_args; i++) {
		const struct spec_arg *arg = &arguments->spec->args[i];

		if (arg->kind == ARG_PARAMS || arg->kind == ARG_VARS)
			TRY(arguments__add_set(arguments, &lookup, i, &list));
		else
			TRY(arguments__add(arguments, &lookup, i, arg, &list));
	}
	if (place->marker && !arguments->spec->nr_args)
		TRY(arguments__add_marker(arguments, &lookup, &list));
	array__for_each(tested, arguments->options->tested, arguments->options->nr_tested)
		TRY(arguments__add_tested(arguments, &lookup, tested, &list));
	TRY_ALLOC(site->args = arena__copy_vec(arguments->arena, &list));
	site->nr_args = list.len;
	return NULL;
}

struct error *arguments__check(struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->spec->nr_args; i++) {
		if (!arguments->understood[i] && arguments->errors[i])
			return TAKE(arguments->errors[i]);
	}
	return NULL;
}
