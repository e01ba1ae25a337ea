#include "probe/args/convention.h"

#include "dso/symbols/go-table.h"
#include "flow/writers.h"
#include "lib/path.h"
#include "probe/place/kept-result.h"
#include "value/lang/lang.h"
#include "value/step.h"

struct prototype {
	struct signature signature;
	const struct language *language;
	VEC(struct type *) parameters, results;
	size_t wanted; /* the number of a variable, among those of its kind */
};

static void prototype__cleanup(struct prototype *prototype)
{
	vec__cleanup(&prototype->parameters);
	vec__cleanup(&prototype->results);
}

static struct error *prototype__add_variables(struct prototype *prototype, struct body *body,
					      struct instance *instance, struct variable *wanted)
{
	SCOPED(vec) struct variable_list variables = {};

	TRY(variables__parameters(instance, &variables));
	vec__for_each(variable, &variables) {
		typeof(&prototype->results) list = variable__is_result(variable) ?
							   &prototype->results :
							   &prototype->parameters;
		struct type *type;

		if (wanted && die_origin(&variable->die).addr == die_origin(&wanted->die).addr)
			prototype->wanted = list->len;
		TRY(type_table__of(&body->image->types, &variable->die, &type) ?:
			    vec__push(list, type));
	}
	return NULL;
}

static struct error *body__reads_on_entry(struct body *body, unsigned int reg, bool *ret)
{
	array__for_each(insn, body->code->insns, body->code->nr_insns) {
		SCOPED(vec) struct writers writers = {};
		struct insn_effects effects;

		TRY(code__effects(body->code, insn, &effects));
		if (!*ret && effects.regs_read & REG_BIT(reg))
			TRY(code__find_writers(body->code, insn, reg, &writers));
		*ret |= writers.has_entry;
	}
	return NULL;
}

/* On x86-64 the address of a result takes the first parameter's register. */
static struct error *body__result_passing(struct body *body, enum passing *ret)
{
	const struct arch *arch = dso__arch(body->image->dso);
	SCOPED(vec) struct variable_list variables = {};
	SCOPED(arena) struct arena scratch = {};
	struct moment entry = body__moment(body, (struct instant){ body->entry, 0, 0 }, &scratch);
	bool is_read = false;

	if (arch->result_address_reg != arch->return_reg) {
		TRY(body__reads_on_entry(body, arch->result_address_reg, &is_read));
		*ret = is_read ? PASSED_BY_ADDRESS : PASSED_BY_VALUE;
		return NULL;
	}
	TRY(variables__outermost(body->instance, &variables));
	vec__for_each(variable, &variables) {
		struct location location;

		if (variable->kind != VARIABLE_PARAMETER)
			continue;
		TRY(moment__locate(&entry, &variable->die, &location));
		if (location.expr && location.expr->kind == EXPR_REG &&
		    location.expr->reg == arch->arg_regs[0])
			*ret = PASSED_BY_VALUE;
	}
	return NULL;
}

/* Fills a zeroed one. @wanted may be NULL. */
static struct error *prototype__init(struct prototype *prototype, struct body *body,
				     struct instance *instance, struct variable *wanted)
{
	struct signature *signature = &prototype->signature;
	struct dso *dso = body->image->dso;
	struct type *result;

	prototype->language = unit__language(instance->unit);
	prototype->wanted = SIZE_MAX;
	*signature = (struct signature){ dso__arch(dso), instance->unit->producer,
					 .arguments_size = UINT64_MAX,
					 .result_passing = PASSED_IN_DOUBT };
	TRY(prototype__add_variables(prototype, body, instance, wanted));
	TRY(type_table__of(&body->image->types, &instance->scope.die, &result));
	if (result->kind != TYPE_VOID)
		TRY(vec__push(&prototype->results, result));
	signature->parameters = prototype->parameters.items;
	signature->nr_parameters = prototype->parameters.len;
	signature->results = prototype->results.items;
	signature->nr_results = prototype->results.len;
	if (prototype->language == &go_language)
		return dso__go_arguments_size(dso, body->entry, &signature->arguments_size);
	if (result->kind != TYPE_RECORD && result->kind != TYPE_ARRAY)
		return NULL;
	return body->code && !instance->caller ?
		       body__may_lose_result(body, signature->arch->return_reg, &signature->is_private) ?:
		       body__result_passing(body, &signature->result_passing) :
		       NULL;
}

/* A compiler that knows every caller drops what none of them uses, and moves up what follows. */
static struct error *place__check_result(const struct place *place, struct location *location)
{
	unsigned int second = dso__arch(place->body->image->dso)->second_return_reg;
	bool is_kept = place->has_retval;

	if (location->expr && location->expr->kind == EXPR_ENTRY && !place->instance->caller)
		return NULL;
	array__for_each(piece, location->pieces, is_kept ? location->nr_pieces : 0) {
		if (piece->location.expr &&
		    expr__inputs(piece->location.expr).regs & REG_BIT(second))
			TRY(body__keeps_result(place->body, second, &is_kept));
	}
	if (!is_kept)
		*location = location__missing(UNAVAIL_NO_RETVAL);
	return NULL;
}

static struct error *place__locate_result(const struct place *place,
					  const struct prototype *prototype, size_t number,
					  struct arena *arena, struct location *ret)
{
	TRY(prototype->language->locate_result(&prototype->signature, number, arena, ret));
	return place__check_result(place, ret);
}

struct error *place__named_result(const struct place *place, struct variable *wanted,
				  struct arena *arena, struct location *ret)
{
	SCOPED(prototype) struct prototype prototype = {};

	*ret = location__missing(UNAVAIL_NO_RETVAL);
	TRY(prototype__init(&prototype, place->body, place->instance, wanted));
	return prototype.wanted < prototype.results.len ?
		       place__locate_result(place, &prototype, prototype.wanted, arena, ret) :
		       NULL;
}

/* By BTF, or by nothing. */
static struct error *place__bare_result(const struct place *place, struct arena *arena,
					struct location *ret)
{
	struct signature signature = { dso__arch(place->body->image->dso), "",
				       .results = &place->result, .nr_results = 1,
				       .result_passing = PASSED_IN_DOUBT };

	if (!place->has_retval)
		return NULL;
	return place->result ? c_language.locate_result(&signature, 0, arena, ret) :
			       location__of_register(signature.arch->return_reg, arena, ret);
}

struct error *place__result(const struct place *place, size_t number, struct arena *arena,
			    struct parameter *ret)
{
	bool is_described =
		place->instance && place->instance->unit->language != DW_LANG_Mips_Assembler;
	SCOPED(prototype) struct prototype prototype = {};
	size_t count = !place->result || place->result->kind != TYPE_VOID;

	*ret = (struct parameter){ "$retval", place->result, location__missing(UNAVAIL_NO_RETVAL) };
	if (is_described) {
		TRY(prototype__init(&prototype, place->body, place->instance, NULL));
		count = prototype.results.len;
	}
	if (!count)
		return error__new(ERR_NO_VARIABLE, "%s returns no value", place->function);
	if (number >= count)
		return error__new(ERR_NO_VARIABLE, "the last result of %s is $retval%.0zu",
				  place->function, count - 1);
	if (!is_described)
		return place__bare_result(place, arena, &ret->location);
	ret->type = prototype.results.items[number];
	return place__locate_result(place, &prototype, number, arena, &ret->location);
}

/* Others can call it, so its callers were compiled without knowing what it ignores. */
static struct error *body__follows_convention(struct body *body, bool *ret)
{
	const struct unit *unit = body->instance->unit;
	struct symbol symbol;

	TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
	/* LLVM passes nothing for a parameter that is not used, even to a global function. */
	*ret = unit__language(unit) == &go_language ?
		       !ends_with(symbol.name ?: "", ".abi0") :
		       starts_with(unit->producer, "GNU C") && symbol.name && symbol.is_global &&
			       !strchr(symbol.name, '.') &&
			       !instance__has(body->instance, TRAIT_OWN_CONVENTION) &&
			       !instance__has(body->instance, TRAIT_THIS);
	return NULL;
}

struct error *body__passed_location(struct body *body, struct variable *parameter,
				    struct arena *arena, struct location *ret)
{
	SCOPED(prototype) struct prototype prototype = {};
	bool is_sure;

	*ret = location__missing(UNAVAIL_OPTIMIZED_OUT);
	TRY(body__follows_convention(body, &is_sure));
	if (!is_sure || variable__is_result(parameter))
		return NULL;
	TRY(prototype__init(&prototype, body, body->instance, parameter));
	if (prototype.language->locate_parameter && prototype.wanted < prototype.parameters.len)
		TRY(prototype.language->locate_parameter(&prototype.signature, prototype.wanted,
							 arena, ret));
	return NULL;
}
