#include "probe/lookup.h"

#include "lib/suggest.h"
#include "probe/overtaking.h"
#include "probe/prologue.h"

/* How many rows after a statement's start its own instructions are looked for. */
#define MAX_ROWS_AHEAD 64

struct lookup lookup__at(const struct place *place, struct arena *arena)
{
	struct image *image = place->body->image;

	return (struct lookup){
		.place = place,
		.image = image,
		.moment = { place->body->instance, place->point, &image->frames, arena },
	};
}

void lookup__cleanup(struct lookup *lookup)
{
	vec__cleanup(&lookup->visible);
}

static bool place__leaves_body(const struct place *place)
{
	return place->role == ROLE_EXIT && (!place->instance || !place->instance->caller);
}

/* Blocks are known by their instructions, so a statement is placed by one of its own. */
static struct error *place__lexical_point(const struct place *place, struct lexical_point *ret)
{
	struct row_span span =
		body__rows(place->body,
			   (struct addr_range){ place->point.addr, { place->point.addr.v + 256 } });

	*ret = (struct lexical_point){
		.instance = place->instance,
		.line = place->has_own_line ? place->line : 0,
		.addr = place->point.addr,
		.addr_is_inside = place->role == ROLE_LINE &&
				  !(place->has_own_line && place->body->has_markers),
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
	struct lexical_point point;

	if (lookup->is_listed || !lookup->place->instance)
		return NULL;
	lookup->is_listed = true;
	TRY(place__lexical_point(lookup->place, &point));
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
		if (set != SET_PARAMETERS || variable->kind == VARIABLE_PARAMETER)
			TRY(vec__push(list, variable->name));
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
					     { MIN(range->end.v, place->point.addr.v) } });

		row_span__for_each(row, span) {
			if (row->line == place->line)
				return false;
		}
	}
	return true;
}

/* At a function's exit, a parameter means the value that it was called with. */
static struct error *lookup__as_on_entry(struct lookup *lookup, struct parameter *parameter)
{
	struct arena *arena = lookup->moment.arena;
	struct value value = { .reason = UNAVAIL_NOT_IN_SCOPE };

	if (parameter->type->size && parameter->type->size <= sizeof(uint64_t))
		TRY(location__read(parameter->location, 0, parameter->type->size * 8, arena,
				   &value));
	parameter->location = location__missing(value.reason);
	if (!value.expr)
		return NULL;
	parameter->location.kind = LOC_VALUE;
	TRY_ALLOC(parameter->location.expr = expr__entry(arena, value.expr));
	return NULL;
}

static struct error *lookup__locate_at_exit(struct lookup *lookup, struct variable *variable,
					    struct parameter *ret)
{
	struct moment entry = lookup->moment;
	struct body *body = lookup->place->body;

	if (variable->kind != VARIABLE_PARAMETER) {
		ret->location = location__missing(UNAVAIL_NOT_IN_SCOPE);
		return NULL;
	}
	entry.point = (struct code_point){ body->entry, 0, 0 };
	TRY(prologue__locate(body, &entry, variable, ret->type->size, &ret->location));
	return lookup__as_on_entry(lookup, ret);
}

static struct error *lookup__locate_in_code(struct lookup *lookup, struct variable *variable,
					    struct parameter *ret)
{
	bool is_stale;

	TRY(place__overtakes(lookup->place, &lookup->moment, variable, &is_stale));
	if (!is_stale)
		return prologue__locate(lookup->place->body, &lookup->moment, variable,
					ret->type->size, &ret->location);
	ret->location = location__missing(UNAVAIL_REORDERED);
	return NULL;
}

static struct error *lookup__locate(struct lookup *lookup, struct variable *variable,
				    struct parameter *ret)
{
	const struct place *place = lookup->place;

	*ret = (struct parameter){ .name = variable->name };
	TRY(type_table__of(&lookup->image->types, &variable->die, &ret->type));
	if (variable->is_ambiguous)
		ret->location = location__missing(UNAVAIL_AMBIGUOUS);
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

static struct error *lookup__not_found(struct lookup *lookup, const char *name,
				       const struct variable_list *declared)
{
	SCOPED(vec) struct variable_list globals = {};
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
	vec__for_each(variable, declared) {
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
					  struct parameter *ret)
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
	if (found)
		return lookup__locate(lookup, &global, ret);
	if (!elsewhere)
		return lookup__not_found(lookup, name, &declared);
	*ret = (struct parameter){ .name = name,
				   .location = location__missing(UNAVAIL_NOT_IN_SCOPE) };
	return type_table__of(&lookup->image->types, &elsewhere->die, &ret->type);
}

struct error *lookup__is_local(struct lookup *lookup, const char *name, bool *ret)
{
	TRY(lookup__list(lookup));
	*ret = variable_list__find(&lookup->visible, name) != NULL;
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

struct error *lookup__find(struct lookup *lookup, const char *name, struct parameter *ret)
{
	const struct place *place = lookup->place;
	struct variable *variable;

	array__for_each(parameter, place->parameters, place->nr_parameters) {
		if (strcmp(parameter->name, name) == 0) {
			*ret = *parameter;
			TRY(location__keep(&ret->location, lookup->moment.arena));
			return place__leaves_body(place) ? lookup__as_on_entry(lookup, ret) : NULL;
		}
	}
	TRY(lookup__list(lookup));
	variable = variable_list__find(&lookup->visible, name);
	return variable ? lookup__locate(lookup, variable, ret) :
			  lookup__find_outside(lookup, name, ret);
}

/* Whether it is returned in a general register, as C returns small records of whole numbers. */
static struct error *type__is_integral(struct type *type, unsigned int depth, bool *ret)
{
	*ret = type->kind != TYPE_FLOAT && type->size <= sizeof(uint64_t) && depth < 8;
	if (*ret && (type->kind == TYPE_RECORD || type->kind == TYPE_ARRAY))
		TRY(type__fill(type));
	if (*ret && type->kind == TYPE_ARRAY)
		return type__is_integral(type->target, depth + 1, ret);
	array__for_each(member, type->members, type->nr_members) {
		if (*ret)
			TRY(type__is_integral(member->type, depth + 1, ret));
	}
	return NULL;
}

struct error *lookup__result(struct lookup *lookup, struct parameter *ret)
{
	const struct place *place = lookup->place;
	bool in_register = true;

	*ret = (struct parameter){ .name = "$retval", .type = place->result };
	if (place->instance && place->instance->unit->language != DW_LANG_Mips_Assembler)
		TRY(type_table__of(&lookup->image->types, &place->instance->scope.die, &ret->type));
	/* Go describes its results as parameters. */
	if (place->instance && place->instance->unit->language == DW_LANG_Go)
		ret->type = NULL;
	if (ret->type && ret->type->kind == TYPE_VOID)
		return error__new(ERR_NO_VARIABLE, "%s returns no value", place->function);
	if (ret->type)
		TRY(type__is_integral(ret->type, 0, &in_register));
	if (ret->type && ret->type->kind == TYPE_RECORD && place->instance &&
	    !unit__is_c(place->instance->unit))
		in_register = false;
	if (!place->has_retval || !in_register) {
		ret->location = location__missing(ret->type && ret->type->kind == TYPE_FLOAT ?
							  UNAVAIL_VECTOR_REGISTER :
							  UNAVAIL_NO_RETVAL);
		return NULL;
	}
	ret->location.kind = LOC_VALUE;
	TRY_ALLOC(ret->location.expr = expr__reg(lookup->moment.arena,
						 dso__arch(lookup->image->dso)->return_reg));
	return NULL;
}
