#include "dwarf/variable.h"

#include "dwarf/index/index.h"
#include "dwarf/location/loclist.h"
#include "dwarf/location/opcode.h"

struct variable *variable_list__find(const struct variable_list *list, const char *name)
{
	vec__for_each(variable, list) {
		if (strcmp(variable->name, name) == 0)
			return variable;
	}
	return NULL;
}

bool variable__has_location_list(struct variable *variable)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(&variable->die, DW_AT_location, &attribute) &&
	       attribute__is_loclist(&attribute);
}

static bool die_has_static_location(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	struct reader reader;
	struct opcode op;
	Dwarf_Block block;

	if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block) != 0)
		return false;
	reader = reader__at((struct bytes){ block.data, block.length }, 0);
	if (!opcode__read(&reader, 4, &op))
		return false;
	if (!reader__left(&reader))
		return op.atom == DW_OP_addr || op.atom == DW_OP_addrx;
	return opcode__read(&reader, 4, &op) && op.atom == DW_OP_form_tls_address;
}

/* False for a DIE that is no named variable. */
static bool variable__read(Dwarf_Die *die, struct variable *ret)
{
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter)
		return false;
	*ret = (struct variable){
		.name = die_name(die),
		.die = *die,
		.kind = tag == DW_TAG_variable ? VARIABLE_LOCAL : VARIABLE_PARAMETER,
		.decl_line = die_number(die, DW_AT_decl_line, 0),
	};
	if (ret->kind == VARIABLE_LOCAL) {
		/* All copies of a function share its statics, which its abstract DIE describes. */
		Dwarf_Die holder = dwarf_hasattr(die, DW_AT_location) ? *die : die_origin(die);

		if (die_has_static_location(&holder)) {
			ret->die = holder;
			ret->kind = VARIABLE_STATIC;
		}
	}
	return ret->name != NULL;
}

struct collection {
	struct variable_list *list;
	bool enters_blocks;
	bool wants_declarations;
	struct error *err;
};

static enum die_step collect_variable(Dwarf_Die *die, void *data)
{
	struct collection *collection = data;
	int tag = dwarf_tag(die);
	struct variable variable;

	if (tag == DW_TAG_GNU_formal_parameter_pack ||
	    (tag == DW_TAG_lexical_block && collection->enters_blocks))
		return DIE_ENTER;
	if (variable__read(die, &variable) &&
	    (collection->wants_declarations || !dwarf_hasattr(die, DW_AT_declaration)))
		collection->err = vec__push(collection->list, variable);
	return collection->err ? DIE_MATCH : DIE_SKIP;
}

static struct error *collection__gather(struct collection collection, Dwarf_Die *parent)
{
	return die_find_child(parent, collect_variable, &collection, NULL, NULL) ?: collection.err;
}

/* A concrete scope leaves out what was optimized away, so its origin completes and orders it. */
static struct error *scope__read_variables(struct scope *scope, struct variable_list *list)
{
	SCOPED(vec) struct variable_list concrete = {};
	Dwarf_Die origin = die_origin(&scope->die);

	TRY(collection__gather((struct collection){ .list = list }, &origin));
	if (die_equal(&origin, &scope->die))
		return NULL;
	TRY(collection__gather((struct collection){ .list = &concrete }, &scope->die));
	vec__for_each(variable, &concrete) {
		struct variable *abstract = variable_list__find(list, variable->name);

		if (!abstract)
			TRY(vec__push(list, *variable));
		else if (dwarf_hasattr(&variable->die, DW_AT_location) ||
			 dwarf_hasattr(&variable->die, DW_AT_const_value))
			*abstract = *variable;
	}
	return NULL;
}

/* They are kept, since to find them is to pass each of the scope's inlined calls. */
static struct error *scope__variables(struct scope *scope, struct variable_list *list)
{
	SCOPED(vec) struct variable_list read = {};

	if (!scope->variables) {
		TRY(scope__read_variables(scope, &read));
		TRY_ALLOC(scope->variables = arena__copy_vec(scope->instance->arena, &read));
		scope->nr_variables = read.len;
	}
	array__for_each(variable, scope->variables, scope->nr_variables)
		TRY(vec__push(list, *variable));
	return NULL;
}

static enum die_step collect_parameter(Dwarf_Die *die, void *data)
{
	struct collection *collection = data;
	struct variable variable;

	if (dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack)
		return DIE_ENTER;
	if (dwarf_tag(die) != DW_TAG_formal_parameter)
		return DIE_SKIP;
	variable__read(die, &variable);
	collection->err = vec__push(collection->list, variable);
	return collection->err ? DIE_MATCH : DIE_SKIP;
}

/* Go's abstract DIEs lack the nameless results. Other compilers' concrete ones lack or reorder. */
struct error *variables__parameters(struct instance *instance, struct variable_list *list)
{
	struct collection collection = { .list = list };
	Dwarf_Die *die =
		instance->unit->language == DW_LANG_Go ? &instance->scope.die : &instance->origin;

	return die_find_child(die, collect_parameter, &collection, NULL, NULL) ?: collection.err;
}

static bool variable__is_declared_by(const struct variable *variable, uint32_t line)
{
	return variable->kind != VARIABLE_LOCAL || !line || variable->decl_line <= line;
}

/* Inner variables replace the outer ones that they hide. */
static struct error *scope__add_visible(struct scope *scope, const struct lexical_position *point,
					bool is_certain, struct variable_list *list)
{
	SCOPED(scope_selection) struct scope_selection near = {};
	SCOPED(vec) struct variable_list own = {};

	TRY(scope__variables(scope, &own));
	vec__for_each(variable, &own) {
		struct variable *outer = variable_list__find(list, variable->name);

		if (!variable__is_declared_by(variable, point->line))
			continue;
		if (!outer)
			TRY(vec__push(list, *variable));
		else if (is_certain)
			*outer = *variable;
		else
			outer->is_ambiguous = true;
	}
	TRY(scope__children_near(scope, point->addr, &near));
	array__for_each(slot, near.items, near.len) {
		struct scope *block = *slot;

		if (block->instance != scope->instance)
			continue;
		TRY(scope__read_ranges(block));
		if (point->addr_is_inside && scope__contains(block, point->addr))
			TRY(scope__add_visible(block, point, is_certain, list));
		else if (!block->nr_ranges ||
			 (!point->addr_is_inside && scope__touches(block, point->addr)))
			TRY(scope__add_visible(block, point, false, list));
	}
	return NULL;
}

struct error *variables__visible(const struct lexical_position *point, struct variable_list *list)
{
	return scope__add_visible(&point->instance->scope, point, true, list);
}

struct error *variables__outermost(struct instance *instance, struct variable_list *list)
{
	return scope__variables(&instance->scope, list);
}

struct error *variables__declared(struct instance *instance, struct variable_list *list)
{
	return collection__gather((struct collection){ .list = list, .enters_blocks = true },
				  &instance->origin);
}

struct error *variables__of_unit(struct instance *instance, struct variable_list *list)
{
	Dwarf_Die root;

	if (!dwarf_diecu(&instance->origin, &root, NULL, NULL))
		return die_corrupt(&instance->origin, "a function lies in no unit");
	return collection__gather((struct collection){ .list = list, .wants_declarations = true },
				  &root);
}

/* With LTO and dwz, the unit that counts is the one that holds the abstract DIE. */
static bool global_is_in_unit_of(Dwarf_Die *die, const struct instance *instance)
{
	return instance &&
	       (die_origin(die).cu == instance->origin.cu ||
		(die->cu == instance->scope.die.cu && !dwarf_hasattr(die, DW_AT_abstract_origin)));
}

static bool die_is_located(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_location) ||
	       dwarf_hasattr_integrate(die, DW_AT_const_value);
}

struct error *die_thread_local_symbol(struct dso *dso, Dwarf_Die *die, struct symbol *ret)
{
	SCOPED(vec) struct symbol_list symbols = {};
	Dwarf_Attribute attribute;
	const char *name;

	*ret = (struct symbol){};
	if (dso__kind(dso) != DSO_USER || !die_flag(die, DW_AT_external))
		return NULL;
	name = attribute__string(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)) ?:
		       die_name(die);
	if (name)
		TRY(dso__symbols_named(dso, name, &symbols));
	vec__for_each(symbol, &symbols) {
		if (symbol->kind == SYMBOL_TLS && symbol->is_global)
			*ret = *symbol;
	}
	return NULL;
}

/*
 * The index holds only variables that have a location or a value. A static that was optimized out
 * still hides other files' globals, and a thread-local may be known by its symbol alone.
 */
static struct error *variables__find_unlocated(struct instance *instance, const char *name,
					       struct variable *ret, bool *found)
{
	SCOPED(vec) struct variable_list own = {};
	struct symbol symbol = {};
	struct variable *variable;

	TRY(variables__of_unit(instance, &own));
	variable = variable_list__find(&own, name);
	if (!variable)
		return NULL;
	if (!*found)
		TRY(die_thread_local_symbol(debuginfo__dso(instance->unit->debuginfo),
					    &variable->die, &symbol));
	if (!symbol.name && (die_flag(&variable->die, DW_AT_external) ||
			     die_flag(&variable->die, DW_AT_declaration)))
		return NULL;
	*ret = (struct variable){ name, variable->die, VARIABLE_STATIC, variable->decl_line,
				  false };
	*found = true;
	return NULL;
}

struct error *variables__find_global(struct debuginfo *debuginfo, struct instance *instance,
				     const char *name, struct variable *ret, bool *found)
{
	SCOPED(vec) struct die_list definitions = {};
	bool has_own = false;
	int best_rank = -1;

	TRY(index__find_variables(debuginfo, name, &definitions));
	vec__for_each(die, &definitions) {
		bool is_external = die_flag(die, DW_AT_external), is_located = die_is_located(die);
		bool is_own = global_is_in_unit_of(die, instance) && (is_located || !is_external);
		int rank = is_own * 4 + is_external * 2 + is_located;
		uint32_t line = die_number(die, DW_AT_decl_line, 0);

		if (rank > best_rank)
			*ret = (struct variable){ name, *die, VARIABLE_STATIC, line, false };
		/* C++ repeats one inline variable in every unit that uses it. */
		else if (rank == best_rank && (!is_external || line != ret->decl_line))
			ret->is_ambiguous = true;
		best_rank = MAX(best_rank, rank);
		has_own |= is_own;
	}
	*found = definitions.len > 0;
	return has_own || !instance ? NULL : variables__find_unlocated(instance, name, ret, found);
}

bool variable__is_result(struct variable *variable)
{
	return die_flag(&variable->die, DW_AT_variable_parameter);
}

bool variable__may_change(struct variable *variable)
{
	Dwarf_Die type;

	return die_reference(&variable->die, DW_AT_type, &type) &&
	       dwarf_tag(&type) != DW_TAG_const_type;
}
