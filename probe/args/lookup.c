#include "probe/args/lookup.h"

#include "lib/suggest.h"
#include "probe/args/check/contradictions.h"
#include "probe/args/check/history.h"
#include "probe/args/check/stores.h"
#include "probe/args/convention.h"
#include "probe/args/recover/recover.h"
#include "value/step.h"

/* How many rows after a statement's start its own instructions are looked for. */
#define MAX_ROWS_AHEAD 64

struct lookup lookup__at(const struct place *place, struct arena *arena)
{
	struct moment moment = body__moment(place->body, place->instant, arena);
	const struct code *code = moment.code;
	bool is_of_call = (place->role == ROLE_ENTRY || place->role == ROLE_EXIT) &&
			  (!place->instance || !place->instance->caller);

	moment.is_any_round =
		!is_of_call && code && code->blocks[code->entry_block].nr_preds &&
		!addr_range__contains(place->body->instance->lead_in, place->instant.addr);
	return (struct lookup){ .place = place, .image = place->body->image, .moment = moment };
}

void lookup__cleanup(struct lookup *lookup)
{
	vec__cleanup(&lookup->visible);
	vec__cleanup(&lookup->scopes);
	hashmap__cleanup(&lookup->settled);
	vicinity__cleanup(&lookup->vicinity);
}

static struct error *lookup__vicinity(struct lookup *lookup)
{
	return lookup->vicinity.place ? NULL : vicinity__init(&lookup->vicinity, lookup->place);
}

static bool place__leaves_body(const struct place *place)
{
	return place->role == ROLE_EXIT && (!place->instance || !place->instance->caller);
}

/* Blocks are known by their instructions, so a statement is placed by one of its own. */
static struct error *place__lexical_position(const struct place *place,
					     struct lexical_position *ret)
{
	struct row_span span =
		body__rows(place->body, (struct addr_range){ place->instant.addr,
							     { place->instant.addr.v + 256 } });

	*ret = (struct lexical_position){
		.instance = place->instance,
		.line = place->has_own_line ? place->line : 0,
		.addr = place->instant.addr,
		.addr_is_inside = place->role == ROLE_LINE &&
				  !(place->has_own_line && place->body->has_statement_rows),
	};
	if (!place->has_own_line || ret->addr_is_inside)
		return NULL;
	array__for_each(row, span.rows, MIN(span.len, MAX_ROWS_AHEAD)) {
		struct instance *owner;

		if (!row__has_code(row))
			continue;
		TRY(body__owner(place->body, row, &owner));
		if (instance__is_within(owner, place->instance) &&
		    row__position_in(row, owner, place->instance).line == place->line) {
			ret->addr = row->addr;
			ret->addr_is_inside = true;
			break;
		}
	}
	return NULL;
}

static struct error *lookup__list(struct lookup *lookup)
{
	struct lexical_position point;

	if (lookup->is_listed || !lookup->place->instance)
		return NULL;
	lookup->is_listed = true;
	TRY(place__lexical_position(lookup->place, &point));
	/* At an entry or an exit, no inner block has a say. */
	if (lookup->place->role != ROLE_LINE)
		return variables__outermost(point.instance, &lookup->visible);
	return variables__visible(&point, &lookup->visible);
}

static bool string_list__has(const struct string_list *list, const char *text)
{
	vec__for_each(item, list) {
		if (strcmp(*item, text) == 0)
			return true;
	}
	return false;
}

struct error *lookup__names(struct lookup *lookup, enum variable_set set, struct string_list *list)
{
	SCOPED(vec) struct variable_list globals = {};
	const struct place *place = lookup->place;

	array__for_each(parameter, place->parameters, place->nr_parameters)
		TRY(vec__push(list, parameter->name));
	TRY(lookup__list(lookup));
	vec__for_each(variable, &lookup->visible) {
		const char *name = variable->name + (*variable->name == '&');

		if ((set != SET_PARAMETERS || variable->kind == VARIABLE_PARAMETER) &&
		    (name == variable->name || !string_list__has(list, name)))
			TRY(vec__push(list, name));
	}
	if (set == SET_GLOBALS && place->instance)
		TRY(variables__of_unit(place->instance, &globals));
	vec__for_each(variable, &globals) {
		if (!string_list__has(list, variable->name))
			TRY(vec__push(list, variable->name));
	}
	return NULL;
}

/* Whether the place lies before the end of the variable's declaration. */
static bool place__precedes(const struct place *place, const struct variable *variable)
{
	const struct scope *scope = &place->instance->scope;

	if (place->role == ROLE_ENTRY || place->line != variable->decl_line)
		return place->role == ROLE_ENTRY ||
		       (place->role == ROLE_LINE && place->line < variable->decl_line);
	/* A loop comes back to the line that declares its counter. */
	array__for_each(range, scope->ranges, scope->nr_ranges) {
		struct row_span span = body__rows(
			place->body,
			(struct addr_range){ range->start,
					     { MIN(range->end.v, place->instant.addr.v) } });

		row_span__for_each(row, span) {
			if (row->line == place->line)
				return false;
		}
	}
	return true;
}

/* At a function's exit, a parameter means the value that it was called with. */
static struct error *lookup__locate_at_exit(struct lookup *lookup, struct variable *variable,
					    struct parameter *ret)
{
	struct moment entry = lookup->moment;
	struct body *body = lookup->place->body;

	if (variable__is_result(variable))
		return place__named_result(lookup->place, variable, entry.arena, &ret->location);
	if (variable->kind != VARIABLE_PARAMETER) {
		ret->location = location__missing(UNAVAIL_NOT_IN_SCOPE);
		return NULL;
	}
	entry.instant = (struct instant){ body->entry, 0, 0 };
	TRY(body__locate(body, &entry, variable, ret));
	ret->location.is_on_entry = true;
	return NULL;
}

static struct error *lookup__locate_in_code(struct lookup *lookup, struct variable *variable,
					    struct parameter *ret)
{
	const struct place *place = lookup->place;
	uint64_t size = ret->type->size;

	TRY(body__locate(place->body, &lookup->moment, variable, ret));
	TRY(place__check_location(place, &lookup->moment, variable, size, &ret->location));
	if (ret->location.kind == LOC_MISSING)
		return place__recover(place, &lookup->moment, &lookup->vicinity, variable, ret);
	if (!place->is_blurred || !ret->location.expr || !is_integer_size(size) ||
	    !variable__has_location_list(variable))
		return NULL;
	TRY(lookup__vicinity(lookup));
	return history__settle_variable(&lookup->vicinity, &lookup->moment, variable, size,
					&ret->location);
}

static bool place__unsettles(const struct place *place, const char *name)
{
	array__for_each(unsettled, place->unsettled, place->nr_unsettled) {
		if (!strcmp(*unsettled, name))
			return true;
	}
	return false;
}

static struct error *lookup__locate(struct lookup *lookup, struct variable *variable,
				    struct parameter *ret)
{
	const struct place *place = lookup->place;

	*ret = (struct parameter){ .name = variable->name };
	TRY(type_table__of(&lookup->image->types, &variable->die, &ret->type));
	if (variable->is_ambiguous)
		ret->location = location__missing(UNAVAIL_AMBIGUOUS);
	else if (place__unsettles(place, variable->name))
		ret->location = location__missing(UNAVAIL_REORDERED);
	else if (variable->kind == VARIABLE_STATIC)
		return moment__locate(&lookup->moment, &variable->die, &ret->location);
	else if (!place->insn)
		ret->location = location__missing(UNAVAIL_OPTIMIZED_OUT);
	else if (place__leaves_body(place))
		return lookup__locate_at_exit(lookup, variable, ret);
	else if (variable->kind == VARIABLE_LOCAL &&
		 (place->role == ROLE_ENTRY || !variable__has_location_list(variable)) &&
		 place__precedes(place, variable))
		ret->location = location__missing(UNAVAIL_UNINITIALIZED);
	else
		return lookup__locate_in_code(lookup, variable, ret);
	return NULL;
}

struct error *lookup__explain(struct lookup *lookup, const char *name)
{
	SCOPED(vec) struct variable_list globals = {}, declared = {};
	struct suggestions suggestions = { .wanted = name };
	SCOPED(strbuf) struct strbuf known = {};
	const struct place *place = lookup->place;
	struct error *err;

	if (!place->instance && !place->parameters) {
		TRY(image__need_dwarf(lookup->image, "reading a variable"));
		return error__hint(
			error__new(ERR_NO_VARIABLE,
				   "cannot find '%s': the DWARF does not describe this code", name),
			"registers can still be read, as in %%%s",
			arch__reg(dso__arch(lookup->image->dso),
				  dso__arch(lookup->image->dso)->arg_regs[0])
				->name);
	}
	array__for_each(parameter, place->parameters, place->nr_parameters) {
		suggestions__offer(&suggestions, parameter->name);
		strbuf__printf(&known, "%s%s", known.len ? ", " : "", parameter->name);
	}
	if (place->instance)
		TRY(variables__declared(place->instance, &declared));
	vec__for_each(variable, &declared) {
		suggestions__offer(&suggestions, variable->name);
		if (known.len < 200 && variable_list__find(&lookup->visible, variable->name))
			strbuf__printf(&known, "%s%s", known.len ? ", " : "", variable->name);
	}
	if (place->instance && !suggestions.len)
		TRY(variables__of_unit(place->instance, &globals));
	vec__for_each(variable, &globals)
		suggestions__offer(&suggestions, variable->name);
	err = error__new(ERR_NO_VARIABLE, "no variable '%s' in %s", name,
			 place->function ?: "this code");
	if (!lookup->image->debuginfo)
		err = error__hint(err, "only %s are known here; other variables need DWARF",
				  place->marker ? "the marker's arguments" : "parameters");
	if (!suggestions.len && known.len)
		return error__hint(err, "its variables here include %s", known.text);
	return suggestions__hint(&suggestions, err);
}

/* A name that the function declares elsewhere is more likely meant than a global of that name. */
static struct error *lookup__find_outside(struct lookup *lookup, const char *name,
					  struct parameter *ret, Dwarf_Die *die)
{
	SCOPED(vec) struct variable_list declared = {};
	const struct place *place = lookup->place;
	struct variable global, *elsewhere;
	bool found = false;

	if (place->instance)
		TRY(variables__declared(place->instance, &declared));
	elsewhere = variable_list__find(&declared, name);
	if (lookup->image->debuginfo && !(elsewhere && place->role != ROLE_LINE))
		TRY(variables__find_global(lookup->image->debuginfo, place->instance, name, &global,
					   &found));
	/* Without the function's own description, a local of that name cannot be ruled out. */
	if (found && !place->instance && place->body->instance)
		global.is_ambiguous = true;
	if (found) {
		*die = global.die;
		return lookup__locate(lookup, &global, ret);
	}
	*ret = (struct parameter){};
	if (!elsewhere)
		return NULL;
	*ret = (struct parameter){ .name = name,
				   .location = location__missing(UNAVAIL_NOT_IN_SCOPE) };
	return type_table__of(&lookup->image->types, &elsewhere->die, &ret->type);
}

/* Go describes a variable that lives on the heap by a pointer to it, whose name starts with "&". */
static struct variable *lookup__find_on_heap(const struct lookup *lookup, const char *name)
{
	struct variable *plain = variable_list__find(&lookup->visible, name);
	const struct place *place = lookup->place;

	vec__for_each(variable, &lookup->visible) {
		if (*variable->name != '&' || strcmp(variable->name + 1, name) != 0)
			continue;
		/* A parameter moves there as the function starts. */
		if (!plain || (plain->decl_line <= variable->decl_line &&
			       place->role == ROLE_LINE && place->line > variable->decl_line))
			return variable;
	}
	return NULL;
}

static struct error *lookup__locate_on_heap(struct lookup *lookup, struct variable *pointer,
					    struct parameter *ret)
{
	struct value addr = { .reason = UNAVAIL_UNINITIALIZED };

	TRY(lookup__locate(lookup, pointer, ret));
	TRY(type__fill(ret->type));
	if (lookup->place->line > pointer->decl_line || ret->location.kind == LOC_MISSING)
		TRY(location__read(ret->location, 0, 64, lookup->moment.arena, &addr));
	*ret = (struct parameter){ pointer->name + 1, ret->type->target ?: ret->type,
				   location__missing(addr.reason) };
	if (addr.expr)
		ret->location = (struct location){ .kind = LOC_MEMORY, .expr = addr.expr };
	return NULL;
}

struct error *lookup__is_local(struct lookup *lookup, const char *name, bool *ret)
{
	TRY(lookup__list(lookup));
	*ret = variable_list__find(&lookup->visible, name) || lookup__find_on_heap(lookup, name);
	array__for_each(parameter, lookup->place->parameters, lookup->place->nr_parameters)
		*ret |= !strcmp(parameter->name, name);
	return NULL;
}

/* A place's parameters die with the image, and the plan that takes their values does not. */
static struct error *location__keep(struct location *location, struct arena *arena)
{
	struct location_piece *pieces;

	if (location->expr)
		TRY_ALLOC(location->expr = expr__copy(arena, location->expr));
	TRY_ALLOC(location->pieces = pieces = arena__copy(arena, location->pieces,
							  location->nr_pieces, sizeof(*pieces)));
	array__for_each(piece, pieces, location->nr_pieces)
		TRY(location__keep(&piece->location, arena));
	return NULL;
}

struct error *lookup__scopes(struct lookup *lookup, const struct die_list **ret)
{
	*ret = &lookup->scopes;
	return lookup->scopes.len || !lookup->place->instance ?
		       NULL :
		       instance__enclosing(lookup->place->instance, &lookup->scopes);
}

struct error *lookup__find(struct lookup *lookup, const char *name, struct parameter *ret,
			   Dwarf_Die *global)
{
	const struct place *place = lookup->place;
	struct variable *variable;

	array__for_each(parameter, place->parameters, place->nr_parameters) {
		if (strcmp(parameter->name, name) == 0) {
			*ret = *parameter;
			ret->location.is_on_entry = place__leaves_body(place);
			return location__keep(&ret->location, lookup->moment.arena);
		}
	}
	TRY(lookup__list(lookup));
	variable = lookup__find_on_heap(lookup, name);
	if (variable)
		return lookup__locate_on_heap(lookup, variable, ret);
	variable = variable_list__find(&lookup->visible, name);
	if (!variable)
		return lookup__find_outside(lookup, name, ret, global);
	*global = variable->die;
	TRY(lookup__locate(lookup, variable, ret));
	lookup->found_by = ret->location.found_by ?: lookup->found_by;
	return NULL;
}

struct error *lookup__check_reads(struct lookup *lookup, const char *name, struct value *value)
{
	struct variable *variable = name ? variable_list__find(&lookup->visible, name) : NULL;
	bool has_list = variable && variable__has_location_list(variable), may_be_set;
	const struct place *place = lookup->place;
	const struct expr *read = value->expr;

	if (!read || !expr__inputs(read).memory || !place->instance || !place->insn ||
	    place__leaves_body(place) || (place->role == ROLE_ENTRY && !place->instance->caller))
		return NULL;
	if (variable && variable->kind == VARIABLE_LOCAL && !has_list && read->kind == EXPR_LOAD &&
	    read->load.base->kind == EXPR_REG) {
		struct type *type;

		TRY(type_table__of(&lookup->image->types, &variable->die, &type));
		may_be_set = type->kind == TYPE_RECORD || type->kind == TYPE_ARRAY;
		if (!may_be_set)
			TRY(place__may_have_set(place, variable, read->load.size, &may_be_set));
		if (!may_be_set)
			*value = (struct value){ .reason = UNAVAIL_UNINITIALIZED };
	}
	if (!value->expr || place->role == ROLE_EXIT || !body__is_optimised(place->body) ||
	    !(place->has_own_line || place->role == ROLE_ENTRY))
		return NULL;
	TRY(lookup__vicinity(lookup));
	return vicinity__settle_loads(&lookup->vicinity, &lookup->moment, variable,
				      &lookup->settled, value);
}
