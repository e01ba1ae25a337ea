#include "probe/points/folding.h"

#include "dso/symbols/symtab.h"
#include "dwarf/function.h"
#include "dwarf/index/index.h"
#include "dwarf/type-name.h"
#include "dwarf/variable.h"

/*
 * The other functions that start where @body does. An alias has no description of its own, but a
 * folded function has: gold points it at the code that stays, and lld at nothing.
 */
static struct error *body__find_twins(const struct body *body, struct body_list *twins)
{
	SCOPED(vec) struct symbol_list symbols = {};
	struct image *image = body->image;

	TRY(dso__symbols_starting_at(image->dso, body->entry, &symbols));
	array__for_each(symbol, symbols.items, symbols.len > 1 ? symbols.len : 0) {
		SCOPED(vec) struct copy_list copies = {};

		TRY(index__find_functions(image->debuginfo, symbol->name, &copies));
		vec__for_each(copy, &copies) {
			struct body *twin;

			if (!die_equal(&copy->die, &copy->body))
				continue;
			TRY(image__body_of(image, &copy->body, &twin));
			if ((twin->entry.v == body->entry.v || !body__is_live(twin)) &&
			    strcmp(twin->instance->name, body->instance->name) != 0)
				TRY(vec__push(twins, twin));
		}
	}
	return NULL;
}

static bool point_search__names(const struct point_search *search, const struct body *body)
{
	vec__for_each(copy, &search->copies) {
		if (copy__identity(copy->body, NULL) == copy__identity(body, NULL) &&
		    copy->is_described)
			return true;
	}
	return false;
}

/* How far above the place's line the function is declared. */
static uint32_t place__distance_from(const struct place *place, const struct body *body)
{
	const struct instance *function = body->instance;

	if (function->decl_line > place->line ||
	    !same_source_file(function->decl_file, place->file))
		return UINT32_MAX;
	return place->line - function->decl_line;
}

/* Which of the functions the user asked for. NULL if it was reached by a third name. */
static struct body *point_search__meant(const struct point_search *search,
					const struct place *place, const struct body_list *twins)
{
	struct body *meant = place->body;

	if ((place->instance && place->instance->caller) || point_search__names(search, meant))
		return meant;
	vec__for_each(twin, twins) {
		if (point_search__names(search, *twin))
			return *twin;
		if (place__distance_from(place, *twin) < place__distance_from(place, meant))
			meant = *twin;
	}
	return search->copies.len ? NULL : meant;
}

static struct error *instance__list_variables(struct instance *instance, struct strbuf *out)
{
	SCOPED(vec) struct variable_list variables = {};

	die_spell_type(die_type(&instance->scope.die), out);
	TRY(variables__declared(instance, &variables));
	vec__for_each(variable, &variables) {
		strbuf__printf(out, ",%s ", variable->name);
		die_spell_type(die_type(&variable->die), out);
	}
	return strbuf__check(out);
}

/* Equal code keeps its variables in equal places, but may call them by each other's names. */
static struct error *place__borrow_variables(struct place *place, const struct body *meant)
{
	SCOPED(strbuf) struct strbuf described = {};
	SCOPED(strbuf) struct strbuf wanted = {};

	TRY(instance__list_variables(place->body->instance, &described));
	TRY(instance__list_variables(meant->instance, &wanted));
	place->instance = strcmp(described.text, wanted.text) ? NULL : place->body->instance;
	place->function = meant->instance->name;
	return NULL;
}

static bool place__repeats(const struct place *place, const struct place *earlier,
			   size_t nr_earlier)
{
	array__for_each(other, earlier, nr_earlier) {
		if (other->body != place->body && other->instant.addr.v == place->instant.addr.v &&
		    other->line == place->line)
			return true;
	}
	return false;
}

/* Removes the places of descriptions that lost their code, where another function's stands in. */
static void place_list__drop_replaced(struct place_list *list, const struct hashmap *replaced)
{
	size_t kept = 0;

	vec__for_each(place, list) {
		if (!hashmap__get(replaced, copy__identity(place->body, NULL)))
			list->items[kept++] = *place;
	}
	list->len = kept;
}

struct error *point_search__sort_out_folding(struct point_search *search)
{
	SCOPED(hashmap) struct hashmap replaced = {};
	SCOPED(vec) struct body_list twins = {};
	struct place_list *places = &search->places;
	const struct body *studied = NULL;
	size_t kept = 0;

	if (dso__kind(search->image->dso) != DSO_USER)
		return NULL;
	vec__for_each(place, places) {
		struct body *body = place->body, *meant;

		if (body != studied) {
			twins.len = 0;
			if (body && body->instance && body__is_live(body))
				TRY(body__find_twins(body, &twins));
			studied = body;
		}
		if (body && twins.len) {
			meant = point_search__meant(search, place, &twins);
			if ((meant && meant != body && body__is_live(meant)) ||
			    place__repeats(place, places->items, kept))
				continue;
			if (meant && meant != body)
				TRY(place__borrow_variables(place, meant) ?:
					    hashmap__set(&replaced, copy__identity(meant, NULL),
							 meant));
		}
		places->items[kept++] = *place;
	}
	places->len = kept;
	place_list__drop_replaced(places, &replaced);
	return NULL;
}

/* gcc merges equal functions too, and leaves all but one of them a description without code. */
static struct error *body__list_merged(const struct body *body, struct string_list *names)
{
	SCOPED(vec) struct symbol_list symbols = {};

	TRY(dso__symbols_starting_at(body->image->dso, body->entry, &symbols));
	array__for_each(symbol, symbols.items, symbols.len > 1 ? symbols.len : 0) {
		Dwarf_Die function;
		bool found;

		TRY(die_find_function(&body->instance->unit->die, symbol->name, &function, &found));
		if (found && die_name(&function) &&
		    strcmp(die_name(&function), die_name(&body->instance->scope.die) ?: "") != 0)
			TRY(vec__push(names, die_name(&function)));
	}
	return NULL;
}

/* The functions that have @body's code, its own last. */
static struct error *body__list_sharers(const struct body *body, struct string_list *names)
{
	SCOPED(vec) struct body_list twins = {};

	if (dso__kind(body->image->dso) == DSO_USER)
		TRY(body__find_twins(body, &twins));
	vec__for_each(twin, &twins)
		TRY(vec__push(names, (*twin)->instance->name));
	if (!twins.len)
		TRY(body__list_merged(body, names));
	return names->len ? vec__push(names, body->instance->name) : NULL;
}

static struct error *place__doubt_sharing(struct place *place, const struct string_list *sharers)
{
	const char *other =
		sharers->items[place->function && !strcmp(place->function, sharers->items[0])];
	struct arena *arena = &place->body->image->arena;
	struct doubt doubt = {};

	TRY(doubt__add_at(&doubt, GRADE_AT_MOST, DOUBT_MERGED_FUNCTION,
			  (struct waypoint){ place->instant.addr, place->file, place->line },
			  arena));
	TRY_ALLOC(doubt.detail = arena__printf(
			  arena, "this code is shared with %s, whose calls fire it too", other));
	doubt__add(&doubt, place->doubt);
	place->doubt = doubt;
	return NULL;
}

struct error *place_list__doubt_shared_code(struct place_list *list)
{
	SCOPED(vec) struct string_list sharers = {};
	const struct body *studied = NULL;

	vec__for_each(place, list) {
		if (!place->body || !place->body->instance || !body__is_live(place->body))
			continue;
		if (place->body != studied) {
			sharers.len = 0;
			TRY(body__list_sharers(studied = place->body, &sharers));
		}
		if (sharers.len)
			TRY(place__doubt_sharing(place, &sharers));
	}
	return NULL;
}
