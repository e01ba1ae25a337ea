#include "value/type.h"

#include <string.h>

#include "lib/suggest.h"

/* How many anonymous records and bases one search may enter; damaged types can form cycles. */
#define MAX_NESTED_RECORDS 4096
#define MAX_RECORD_DEPTH 64
#define MAX_BASES 1024

struct error *type__fill(struct type *type)
{
	if (!type->source || type->is_filled)
		return NULL;
	TRY(type->source->fill(type->source, type));
	type->is_filled = true;
	return NULL;
}

struct type type__shell(const struct type *type)
{
	struct type shell = *type;

	shell.target = type->kind == TYPE_ARRAY ? type->target : NULL;
	shell.variants = shell.view = NULL;
	shell.type_argument = NULL;
	shell.source = NULL;
	shell.language = NULL;
	shell.own_name = NULL;
	return shell;
}

/* The way from the record that is searched to one inside it. */
struct route {
	uint64_t bit_offset; /* from the last virtual base on the way, or else from the start */
	bool is_lost;	     /* some offset on the way cannot be known */
	struct type_member first_virtual;
	const struct type *last_virtual;
};

struct member_search {
	const char *name;
	struct type_member result;
	struct route route; /* to the record that holds the result */
	unsigned int matches;
	unsigned int records_left;
	struct suggestions suggestions;
};

static struct route route__enter(struct route route, const struct type_member *member)
{
	route.bit_offset += member->bit_offset;
	route.is_lost |= member->is_virtual && !member->vtable_slot;
	if (!member->vtable_slot)
		return route;
	if (!route.last_virtual) {
		route.first_virtual = *member;
		route.first_virtual.bit_offset = route.bit_offset;
	}
	route.last_virtual = member->type;
	route.bit_offset = 0;
	return route;
}

/* An object has one of each virtual base, however many ways lead to it. */
static bool routes__meet(const struct route *a, const struct route *b)
{
	return a->last_virtual && b->last_virtual && a->bit_offset == b->bit_offset &&
	       strcmp(a->last_virtual->name, b->last_virtual->name) == 0;
}

/* A record's own members hide those of its bases. */
static struct error *member_search__in(struct member_search *search, struct type *record,
				       struct route route, unsigned int depth)
{
	if (depth > MAX_RECORD_DEPTH || search->records_left-- == 0)
		return error__new(ERR_CORRUPT, "'%s' contains itself, or too many other records",
				  record->name);
	TRY(type__fill(record));
	array__for_each(member, record->members, record->nr_members) {
		if (!member->name)
			continue;
		if (strcmp(member->name, search->name) == 0) {
			search->matches += !routes__meet(&route, &search->route);
			search->result = *member;
			search->route = route;
			return NULL;
		}
		suggestions__offer(&search->suggestions, member->name);
	}
	array__for_each(member, record->members, record->nr_members) {
		if (!member->name && member->type->kind == TYPE_RECORD)
			TRY(member_search__in(search, member->type, route__enter(route, member),
					      depth + 1));
	}
	return NULL;
}

static bool is_long_form(const char *member, const char *wanted)
{
	const char *tail = strchr(wanted, '_'), *member_tail = strchr(member, '_');

	return strcmp(member, wanted) == 0 ||
	       (tail && member_tail && strcmp(tail, member_tail) == 0);
}

/* Headers often define "sk_state" as a macro for "__sk_common.skc_state". */
static struct error *record__hint_nested(struct type *record, const char *name, struct error *err)
{
	array__for_each(outer, record->members, record->nr_members) {
		if (!outer->name || outer->type->kind != TYPE_RECORD)
			continue;
		error__delete(type__fill(outer->type));
		array__for_each(inner, outer->type->members, outer->type->nr_members) {
			if (inner->name && is_long_form(inner->name, name))
				return error__hint(
					err,
					"did you mean '%s.%s'? Macros are not in the debug information",
					outer->name, inner->name);
		}
	}
	return err;
}

struct error *type__find_member(struct type *record, const char *name, struct type_member *ret)
{
	struct member_search search = {
		.name = name,
		.records_left = MAX_NESTED_RECORDS,
		.suggestions.wanted = name,
	};
	struct error *err;

	TRY(member_search__in(&search, record, (struct route){}, 0));
	if (record->is_opaque)
		return error__new(ERR_NO_MEMBER, "the debug information does not define '%s'",
				  record->name);
	if (search.result.is_virtual || search.route.is_lost)
		return error__new(
			ERR_NO_MEMBER,
			"'%s' has no fixed offset in '%s': it follows an array of variable length",
			name, record->name);
	if (search.matches > 1)
		return error__new(ERR_NO_MEMBER, "several bases of '%s' have a member '%s'",
				  record->name, name);
	if (search.matches == 1) {
		search.result.bit_offset += search.route.bit_offset;
		*ret = search.route.last_virtual ? search.route.first_virtual : search.result;
		return NULL;
	}
	err = error__new(ERR_NO_MEMBER, "'%s' has no member '%s'", record->name, name);
	err = record__hint_nested(record, name, err);
	return err->hint ? err : suggestions__hint(&search.suggestions, err);
}

static struct error *record__list_members(struct type *record, unsigned int depth,
					  unsigned int *records_left, struct string_list *names)
{
	if (depth > MAX_RECORD_DEPTH || (*records_left)-- == 0)
		return error__new(ERR_CORRUPT, "'%s' contains itself, or too many other records",
				  record->name);
	TRY(type__fill(record));
	array__for_each(member, record->members, record->nr_members) {
		if (member->name)
			TRY(vec__push(names, member->name));
		else if (member->type->kind == TYPE_RECORD &&
			 (!member->is_virtual || member->vtable_slot))
			TRY(record__list_members(member->type, depth + 1, records_left, names));
	}
	return NULL;
}

struct error *type__list_members(struct type *type, struct string_list *names)
{
	unsigned int records_left = MAX_NESTED_RECORDS;

	return type->kind == TYPE_RECORD ? record__list_members(type, 0, &records_left, names) :
					   NULL;
}

const char *type__enumerator_name(const struct type *type, uint64_t value)
{
	uint64_t mask = type->size && type->size < 8 ? (1ULL << type->size * 8) - 1 : UINT64_MAX;

	array__for_each(enumerator, type->enumerators, type->nr_enumerators) {
		if (((enumerator->value ^ value) & mask) == 0)
			return enumerator->name;
	}
	return NULL;
}

struct part_walk {
	struct scalar_list *scalars; /* or NULL */
	enum passing passing;
	size_t nr_parts;
};

static struct error *part_walk__visit(struct part_walk *walk, struct type *type, struct scalar at,
				      unsigned int depth)
{
	bool is_array = type->kind == TYPE_ARRAY;

	if (depth > MAX_RECORD_DEPTH || walk->nr_parts++ > MAX_NESTED_RECORDS)
		return error__new(ERR_LIMIT, "'%s' has too many parts", type->name);
	if (type->is_vector || (!is_array && type->kind != TYPE_RECORD)) {
		at.type = type;
		at.bits = at.bits ?: type->size * 8;
		return walk->scalars ? vec__push(walk->scalars, at) : NULL;
	}
	TRY(type__fill(type));
	walk->passing = MAX(walk->passing, type->is_opaque ? PASSED_IN_DOUBT : type->passing);
	at.is_repeated |= type->count > 1;
	for (uint64_t i = 0; is_array && i < MIN(type->count, walk->scalars ? UINT64_MAX : 1);
	     i++) {
		TRY(part_walk__visit(walk, type->target, at, depth + 1));
		at.bit_offset += type->target->size * 8;
	}
	array__for_each(member, type->members, type->nr_members) {
		struct scalar inner = { NULL, at.bit_offset + member->bit_offset, member->bit_size,
					member->bit_size > 0, at.is_repeated };

		TRY(part_walk__visit(walk, member->type, inner, depth + 1));
	}
	return NULL;
}

struct error *type__list_scalars(struct type *type, struct scalar_list *list)
{
	return part_walk__visit(&(struct part_walk){ .scalars = list }, type, (struct scalar){}, 0);
}

struct error *type__passing(struct type *type, enum passing *ret)
{
	struct part_walk walk = {};

	TRY(part_walk__visit(&walk, type, (struct scalar){}, 0));
	*ret = walk.passing;
	return NULL;
}

/* Typedefs, qualifiers and units give one class several types. */
static bool type__same_record(const struct type *a, const struct type *b)
{
	if (a->size != b->size || a->nr_members != b->nr_members)
		return false;
	for (size_t i = 0; i < a->nr_members; i++) {
		const struct type_member *x = &a->members[i], *y = &b->members[i];

		if (strcmp(x->name ?: x->type->name, y->name ?: y->type->name) != 0)
			return false;
	}
	return true;
}

static struct error *type__find_base(struct type *record, const struct type *base,
				     size_t *bases_left, int64_t *offset, bool *found)
{
	array__for_each(member, record->members, record->nr_members) {
		if (!member->is_base || *found)
			continue;
		if (!--*bases_left)
			return error__new(ERR_LIMIT, "'%s' has too many bases", record->name);
		TRY(type__fill(member->type));
		*found = base->nr_members && type__same_record(member->type, base);
		if (!*found)
			TRY(type__find_base(member->type, base, bases_left, offset, found));
		if (*found && member->is_virtual)
			return error__new(
				ERR_NO_MEMBER,
				"'%s' is a virtual base of '%s', which a probe cannot cast along",
				member->type->name, record->name);
		*offset += *found ? (int64_t)(member->bit_offset / 8) : 0;
	}
	return NULL;
}

struct error *type__distance_to_kin(struct type *from, struct type *to, int64_t *ret)
{
	bool found = false;

	*ret = 0;
	if (from->kind != TYPE_RECORD || to->kind != TYPE_RECORD)
		return NULL;
	TRY(type__fill(from)	   ?:
		    type__fill(to) ?:
				     type__find_base(from, to, &(size_t){ MAX_BASES }, ret, &found));
	if (found)
		return NULL;
	TRY(type__find_base(to, from, &(size_t){ MAX_BASES }, ret, &found));
	*ret = -*ret;
	return NULL;
}
